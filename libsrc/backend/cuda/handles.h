/* The CUstreams that the library makes. None is destroyed, because a framework's allocator keeps the handles
 * that it has seen, and memory for each. So a stream that ends passes its handle on to a later one. */
#ifndef SP_BACKEND_CUDA_HANDLES_H
#define SP_BACKEND_CUDA_HANDLES_H

#include "backend/cuda/gpu.h"

typedef struct sp_handle {
    CUstream stream;
    uint64_t driver_id;
    _Atomic uint64_t earlier_uses; /* the streams that have had it, which keeps their ids apart */
    int32_t priority;
    struct sp_handle *next, *next_spare;
} sp_handle;

/* A spare, or else a new one. The GPU's context must be current. */
streampol_status sp_handle_take(const sp_gpu *gpu, int32_t priority, sp_handle **handle);

/* Work on it may still be running. */
void sp_handle_give_back(const sp_gpu *gpu, sp_handle *handle);

/* `earlier_uses` for a stream that may be a caller's own, and then 0. */
uint64_t sp_handle_count_uses(const sp_gpu *gpu, uint64_t driver_id);

/* False also where the driver refuses, as for the legacy stream while a blocking one captures. */
static inline bool sp_cuda_is_uncaptured(CUstream stream) {
    CUstreamCaptureStatus status;
    return sp_cu.StreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

#endif
