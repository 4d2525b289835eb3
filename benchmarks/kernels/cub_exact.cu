// Our exact sum, rounding included, beside CUB's plain and reproducible sums, from C, as JSON.
#include "cub_rig.cuh"

#if !__has_include(<cuda/execution.determinism.h>)
int main() {
    fail("this needs a newer CUB than the toolkit's: pip install nvidia-cuda-cccl");
}
#else
#include <cuda/execution.determinism.h>
#include <cuda/execution.require.h>
#include <cuda/memory_resource>

namespace {

// CUB's reproducible mode allocates for each call, unless it is handed a resource that has memory ready.
struct ReadyMemory {
    void *memory;

    void *allocate_sync(size_t bytes, size_t /*alignment*/) const {
        if (bytes > cub_storage_bytes)
            fail("CUB wants more temporary storage");
        return memory;
    }
    void *allocate(cuda::stream_ref /*stream*/, size_t bytes, size_t alignment) const {
        return allocate_sync(bytes, alignment);
    }
    void deallocate_sync(void * /*memory*/, size_t /*bytes*/, size_t /*alignment*/) const {}
    void deallocate(cuda::stream_ref /*stream*/, void * /*memory*/, size_t /*bytes*/,
                    size_t /*alignment*/) const {}
    bool operator==(const ReadyMemory &other) const { return memory == other.memory; }
    bool operator!=(const ReadyMemory &other) const { return memory != other.memory; }
};

template <class T>
void reproducible_sum(const Rig &rig, T *items, int64_t count, T *result) {
    const cuda::std::execution::env environment{
        cuda::execution::require(cuda::execution::determinism::gpu_to_gpu),
        cuda::std::execution::prop{cuda::get_stream, cuda::stream_ref(rig.stream)},
        cuda::std::execution::prop{cuda::mr::get_memory_resource, ReadyMemory{rig.cub_storage}}};
    check(cub::DeviceReduce::Sum(items, result, int(count), environment));
}

// Either sign, with exponents that are uniform within +-spread.
template <class T>
__global__ void fill_with_spread(T *items, size_t count, int spread) {
    for (size_t i = (size_t(blockIdx.x) * blockDim.x) + threadIdx.x; i < count;
         i += size_t(gridDim.x) * blockDim.x) {
        const double significand = (noise(3 * i) < 0.5 ? -1 : 1) * (1 + noise((3 * i) + 1));
        items[i] = T(ldexp(significand, int(noise((3 * i) + 2) * ((2 * spread) + 1)) - spread));
    }
}

template <class T>
void measure(const Rig &rig, const char *type, int spread, int log2_items) {
    constexpr auto exact_sum = our_sum<T, STREAMPOL_REDUCE_EXACT>;
    T *results = static_cast<T *>(rig.results);
    T sums[2];
    exact_sum(rig, static_cast<T *>(rig.pool), int64_t(1) << log2_items, results);
    reproducible_sum(rig, static_cast<T *>(rig.pool), int64_t(1) << log2_items, results + 1);
    check(cudaMemcpyAsync(sums, results, sizeof sums, cudaMemcpyDeviceToHost, rig.stream));
    check(cudaStreamSynchronize(rig.stream));
    if (!(std::abs(sums[0] - sums[1]) <= std::ldexp(1e-3, spread + (log2_items / 2))))
        fail("the two sums differ");

    Turns<T> turns(rig, log2_items);
    std::vector<double> exact, plain, reproducible;
    for (int round = 0; round < rounds; round++) {
        exact.push_back(turns.queued(exact_sum));
        plain.push_back(turns.queued(cub_sum<T>));
        reproducible.push_back(turns.queued(reproducible_sum<T>));
    }
    std::printf(R"({"type": "%s", "spread": %d, "log2_items": %d, "exact_us": %.3f, "cub_us": %.3f, )"
                R"("gpu_to_gpu_us": %.3f})"
                "\n",
                type, spread, log2_items, median(exact), median(plain), median(reproducible));
}

template <class T>
void sweep(const Rig &rig, const char *type, int spread, bool has_small_sizes) {
    fill_with_spread<<<1024, 256, 0, rig.stream>>>(static_cast<T *>(rig.pool), rig.pool_bytes / sizeof(T),
                                                   spread);
    for (int log2_items = 14; log2_items <= 20 && has_small_sizes; log2_items += 2)
        measure<T>(rig, type, spread, log2_items);
    measure<T>(rig, type, spread, sizeof(T) == 4 ? 28 : 27);
}

} // namespace

int main() {
    Rig rig = open_rig(size_t(1) << 31);
    if (rig.pool_bytes < size_t(1) << 30)
        fail("the GPU has no room for 1 GiB");
    check(streampol_stream_wrap({STREAMPOL_DEVICE_CUDA, 0}, rig.stream, &rig.wrapped));
    sweep<float>(rig, "float32", 0, false);
    sweep<float>(rig, "float32", 25, true);
    sweep<float>(rig, "float32", 110, false);
    sweep<double>(rig, "float64", 25, true);
    sweep<double>(rig, "float64", 300, false);
    streampol_stream_release(rig.wrapped);
}
#endif
