/* One call on its way to the GPU: its plan, its kernels' common arguments and its scratch memory.
 * The stream's context must be current. */
#ifndef SP_BACKEND_CUDA_GROUPED_JOB_H
#define SP_BACKEND_CUDA_GROUPED_JOB_H

#include "backend/cuda/launch.h"
#include "kernels/counts.h"
#include "kernels/cuda/grouped/arguments.h"

typedef struct sp_job {
    const streampol_stream *stream; /* NULL: the job queues nothing, and only counts `lent_bytes` */
    const sp_gpu *gpu;
    const sp_grouped *plan;
    sp_grouped_args args; /* with the line's `fault` from the start, and its `word` once that is allocated */
    CUdeviceptr lent;     /* the caller's scratch memory, or 0 to allocate from the pool */
    size_t lent_bytes;    /* in use */
    CUdeviceptr allocations[2];
    int num_allocations;
} sp_job;

/* Scratch memory until sp_job_end, whose first `zeroed_bytes` are cleared. */
streampol_status sp_job_allocate(sp_job *job, size_t bytes, size_t zeroed_bytes, void **memory);

/* The same, for the job's meeting of `workers` over each of `width` results, and for the word of its
 * fault line if it still needs one. */
streampol_status sp_job_call_meeting(sp_job *job, int64_t workers, int64_t width);

/* Launches the kernel of the plan's route. `more` is its second argument. */
streampol_status sp_job_launch(sp_job *job, int64_t blocks, int64_t layers, void *more);

/* Launches one of the kernels around that one. */
static inline streampol_status sp_job_launch_named(const sp_job *job, sp_kernel_name name,
                                                   sp_launch_shape shape, void **arguments) {
    return job->stream ? sp_launch_named(job->stream, name, shape, arguments) : STREAMPOL_OK;
}

/* The blocks of the route's kernel that the GPU holds at once. */
int64_t sp_job_resident_blocks(const sp_job *job);

static inline size_t sp_job_partial_bytes(const sp_job *job) {
    if (job->plan->custom)
        return (size_t)SP_CUSTOM_PARTIAL_BYTES(job->plan->custom->value.size);
    return SP_GROUPED_PARTIAL_BYTES(job->plan->route.fold, job->plan->route.value);
}

/* The waves of blocks that may meet. Large partial results get one, to bound the scratch memory. */
static inline int sp_job_most_waves(const sp_job *job) {
    return sp_job_partial_bytes(job) > SP_PLAIN_PARTIAL_BYTES ? 1 : 4;
}

/* Frees the scratch memory. Returns `status`, or its own failure if that is STREAMPOL_OK. */
streampol_status sp_job_end(sp_job *job, streampol_status status);

#endif
