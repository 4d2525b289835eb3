// streampol_reduce_into beside cub::DeviceReduce::Sum, from C, as JSON.
//
// Both run on one stream of the caller's, in turns. CUB gets its temporary storage ahead of time. Each
// call reads a part of the pool that has long left the cache, and each pair of results is compared.
#include "cub_rig.cuh"

namespace {

constexpr int smallest_log2 = 10;
constexpr int largest_log2 = 30;

template <class T>
__global__ void fill_with_noise(T *items, size_t count) {
    for (size_t i = (size_t(blockIdx.x) * blockDim.x) + threadIdx.x; i < count;
         i += size_t(gridDim.x) * blockDim.x) {
        items[i] = T(noise(i));
    }
}

template <class T>
void measure(const Rig &rig, const char *type, int log2_items) {
    const size_t count = size_t(1) << log2_items;
    T *pool = static_cast<T *>(rig.pool);
    T *results = static_cast<T *>(rig.results);
    T sums[2];
    our_sum(rig, pool, count, results);
    cub_sum(rig, pool, count, results + 1);
    check(cudaMemcpyAsync(sums, results, sizeof sums, cudaMemcpyDeviceToHost, rig.stream));
    check(cudaStreamSynchronize(rig.stream));
    if (!(std::abs(sums[0] - sums[1]) <= 1e-4 * sums[1]))
        fail("the two sums differ");

    Turns<T> turns(rig, log2_items);
    std::vector<double> ours, cubs, ours_alone, cubs_alone;
    for (int round = 0; round < rounds; round++) {
        ours.push_back(turns.queued(our_sum<T>));
        cubs.push_back(turns.queued(cub_sum<T>));
        ours_alone.push_back(turns.alone(our_sum<T>));
        cubs_alone.push_back(turns.alone(cub_sum<T>));
    }
    std::printf(R"({"type": "%s", "log2_items": %d, "streampol_us": %.3f, "cub_us": %.3f, )"
                R"("streampol_waited_us": %.3f, "cub_waited_us": %.3f})",
                type, log2_items, median(ours), median(cubs), median(ours_alone), median(cubs_alone));
}

template <class T>
void sweep(const Rig &rig, const char *type) {
    fill_with_noise<<<1024, 256, 0, rig.stream>>>(static_cast<T *>(rig.pool), rig.pool_bytes / sizeof(T));
    for (int log2_items = smallest_log2;
         log2_items <= largest_log2 && sizeof(T) << log2_items <= rig.pool_bytes; log2_items++) {
        std::printf("%s\n", log2_items > smallest_log2 ? "," : "");
        measure<T>(rig, type, log2_items);
    }
}

} // namespace

int main() {
    Rig rig = open_rig(sizeof(double) << largest_log2);

    // The process has a context, and streampol has not yet opened the driver.
    const double first_call = microseconds_until_done(rig, [&] {
        check(streampol_stream_wrap({STREAMPOL_DEVICE_CUDA, 0}, rig.stream, &rig.wrapped));
        our_sum(rig, static_cast<float *>(rig.pool), 1 << 20, static_cast<float *>(rig.results));
    });
    std::printf(R"({"cub_version": "%d.%d.%d", "first_call_ms": %.2f, "rows": [)", CUB_MAJOR_VERSION,
                CUB_MINOR_VERSION, CUB_SUBMINOR_VERSION, first_call / 1000);
    sweep<float>(rig, "float32");
    std::printf(",");
    sweep<double>(rig, "float64");
    std::printf("\n]}\n");
    streampol_stream_release(rig.wrapped);
}
