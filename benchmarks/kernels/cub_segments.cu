// cub::DeviceSegmentedReduce::Sum of float32 behind a C function, which gpu_shapes.py loads.
#include <cstdint>

#include <cub/device/device_segmented_reduce.cuh>

// With no `storage`, it only sets `storage_bytes`. Returns a cudaError_t.
extern "C" int cub_segmented_sum(void *storage, size_t *storage_bytes, const float *items, float *sums,
                                 int64_t segments, const int32_t *offsets, cudaStream_t stream) {
    return cub::DeviceSegmentedReduce::Sum(storage, *storage_bytes, items, sums, segments, offsets,
                                           offsets + 1, stream);
}
