/* A GPU and its primary context, and the way into that context and back to the caller's. */
#ifndef SP_BACKEND_CUDA_GPU_H
#define SP_BACKEND_CUDA_GPU_H

#include "backend/cuda/driver.h"

/* Constant once opened, and kept for the life of the process. */
typedef struct sp_gpu {
    CUcontext context;
    unsigned long long context_id; /* a reset keeps the handle, but changes this */
    int32_t id;
    int multiprocessors;
    int most_shared_bytes; /* of one block */
    int has_pools;
    int architecture; /* 90 for sm_90 */
} sp_gpu;

/* Reads a GPU's facts without making its context, which takes time and memory. */
streampol_status sp_gpu_describe(int32_t id, streampol_device_info *info);

streampol_status sp_gpu_open(int32_t id, const sp_gpu **gpu);

/* The driver does not check a handle from before a reset, and may crash on one. */
streampol_status sp_gpu_refuse_if_reset(const sp_gpu *gpu);

typedef struct sp_visit {
    bool pushed;
    CUstreamCaptureMode callers_mode;
} sp_visit;

/* Makes the GPU's context current. It also relaxes this thread's capture mode: otherwise a graph
 * capture anywhere in the process would forbid our allocations and queries, and be ruined by them.
 * It fails after a reset of the GPU, so our handles and pinned memory are safe to use only inside. */
streampol_status sp_gpu_enter(const sp_gpu *gpu, sp_visit *visit);

/* Undoes sp_gpu_enter. */
void sp_gpu_end_visit(sp_visit *visit);

/* The same, for a function to end with. Inline, so that analysers see which status comes back. */
static inline streampol_status sp_gpu_leave(sp_visit *visit, streampol_status status) {
    sp_gpu_end_visit(visit);
    return status;
}

#endif
