/* One call on its way to the GPU: its plan, its kernels' common arguments and its scratch memory.
 * The stream's context must be current. */
#ifndef SP_BACKEND_CUDA_GROUPED_LAUNCHER_H
#define SP_BACKEND_CUDA_GROUPED_LAUNCHER_H

#include "backend/cuda/launch.h"
#include "kernels/counts.h"
#include "kernels/cuda/grouped/arguments.h"

typedef struct sp_launcher {
    const streampol_stream *stream; /* NULL: the launcher queues nothing, and only counts `lent_bytes` */
    const sp_gpu *gpu;
    const sp_grouped *plan;
    const sp_route *route;
    size_t partial_bytes; /* of all its passes */
    sp_grouped_args args; /* with the line's `fault` from the start, and its `word` once that is allocated */
    CUdeviceptr lent;     /* the caller's scratch memory, or 0 to allocate from the pool */
    size_t lent_bytes;    /* in use */
    CUdeviceptr allocations[4];
    int num_allocations;
} sp_launcher;

/* Scratch memory until sp_launcher_end, whose first `zeroed_bytes` are cleared. */
streampol_status sp_launcher_allocate(sp_launcher *launcher, size_t bytes, size_t zeroed_bytes,
                                      void **memory);

/* The same, for the nodes on `boundaries` between workers, in each of `width` results, and for the word of
 * its fault line if it still needs one. */
streampol_status sp_launcher_allocate_merge(sp_launcher *launcher, int64_t boundaries, int64_t width);

/* Launches the kernel of the plan's route. `more` is its second argument. */
streampol_status sp_launcher_launch(sp_launcher *launcher, int64_t blocks, int64_t layers, void *more);

/* Launches one of the kernels around that one. */
static inline streampol_status sp_launcher_launch_named(const sp_launcher *launcher, sp_kernel_name name,
                                                        sp_launch_shape shape, void **arguments) {
    return launcher->stream ? sp_launch_named(launcher->stream, name, shape, arguments) : STREAMPOL_OK;
}

/* The blocks of the route's kernel that the GPU holds at once. */
int64_t sp_launcher_resident_blocks(const sp_launcher *launcher);

/* Frees the scratch memory. Returns `status`, or its own failure if that is STREAMPOL_OK. */
streampol_status sp_launcher_end(sp_launcher *launcher, streampol_status status);

#endif
