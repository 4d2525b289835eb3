// What the programs that time streampol beside CUB share.
#ifndef BENCHMARKS_CUB_RIG_CUH
#define BENCHMARKS_CUB_RIG_CUH

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cub/device/device_reduce.cuh>
#include <cub/version.cuh>

#include "streampol.h"

inline constexpr int rounds = 9;
inline constexpr size_t cub_storage_bytes = size_t(1) << 24;

[[noreturn]] inline void fail(const char *reason) {
    std::fprintf(stderr, "%s\n", reason);
    std::exit(1);
}

inline void check(cudaError_t error) {
    if (error != cudaSuccess)
        fail(cudaGetErrorString(error));
}

inline void check(streampol_status status) {
    if (status != STREAMPOL_OK)
        fail(streampol_last_error());
}

// Uniform in [0, 1).
__device__ inline double noise(uint64_t number) {
    uint64_t mixed = (number + 1) * 0xd1342543de82ef95U;
    mixed = (mixed ^ (mixed >> 32)) * 0xd1342543de82ef95U;
    return double(mixed >> 11) * 0x1p-53;
}

struct Rig {
    cudaStream_t stream;
    streampol_stream *wrapped;
    void *pool, *results, *cub_storage;
    size_t pool_bytes;
};

template <class T, uint64_t Flags = 0>
void our_sum(const Rig &rig, T *items, int64_t count, T *result) {
    const streampol_device gpu = {STREAMPOL_DEVICE_CUDA, 0};
    const streampol_dtype dtype = {STREAMPOL_DTYPE_FLOAT, 8 * sizeof(T), 1};
    const streampol_array in = {items, gpu, 1, dtype, &count, nullptr, 0};
    const streampol_array out = {result, gpu, 0, dtype, nullptr, nullptr, 0};
    const streampol_reduce_options options = {sizeof options, Flags};
    check(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, Flags ? &options : nullptr, rig.wrapped));
}

template <class T>
void cub_sum(const Rig &rig, T *items, int64_t count, T *result) {
    size_t bytes = cub_storage_bytes;
    check(cub::DeviceReduce::Sum(rig.cub_storage, bytes, items, result, int(count), rig.stream));
}

template <class Call>
double microseconds_until_done(const Rig &rig, Call call) {
    const auto start = std::chrono::steady_clock::now();
    call();
    check(cudaStreamSynchronize(rig.stream));
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// All but `wrapped`. The pool is smaller where memory is short.
inline Rig open_rig(size_t wanted_bytes) {
    Rig rig = {};
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes));
    for (rig.pool_bytes = wanted_bytes; rig.pool_bytes > free_bytes / 4 * 3;)
        rig.pool_bytes /= 2;
    check(cudaMalloc(&rig.pool, rig.pool_bytes));
    check(cudaMalloc(&rig.results, 2 * sizeof(double)));
    check(cudaMalloc(&rig.cub_storage, cub_storage_bytes));
    check(cudaStreamCreateWithFlags(&rig.stream, cudaStreamNonBlocking));
    return rig;
}

// Times sums of one size, each on the next part of the pool.
template <class T>
struct Turns {
    const Rig &rig;
    size_t count, parts, turn;

    Turns(const Rig &rig, int log2_items)
        : rig(rig), count(size_t(1) << log2_items), parts(rig.pool_bytes / sizeof(T) / count),
          turn((parts / 2) + (size_t(log2_items) * 977)) {}

    // Microseconds for each call.
    template <class Sum>
    double time(Sum sum, int calls) {
        const auto queue = [&] {
            for (int i = 0; i < calls; i++)
                sum(rig, static_cast<T *>(rig.pool) + (turn++ % parts * count), count,
                    static_cast<T *>(rig.results));
        };
        return microseconds_until_done(rig, queue) / calls;
    }
    // The first call after a long queue is slow, whoever makes it.
    template <class Sum>
    double alone(Sum sum) {
        time(sum, 1);
        return time(sum, 1);
    }
    template <class Sum>
    double queued(Sum sum) {
        return time(sum, int(std::clamp<size_t>((size_t(1) << 32) / sizeof(T) / count, 4, 500)));
    }
};

#endif
