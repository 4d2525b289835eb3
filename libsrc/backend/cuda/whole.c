#include "backend/cuda/whole.h"

#include "backend/cuda/division.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/scratch.h"
#include "backend/cuda/stream.h"

static int64_t most_blocks(const sp_gpu *gpu, const sp_reduction *reduction) {
    if (reduction->exact)
        return (int64_t)gpu->multiprocessors * SP_EXACT_BLOCKS_PER_MULTIPROCESSOR;
    int64_t resident = (int64_t)gpu->multiprocessors * SP_BLOCKS_PER_MULTIPROCESSOR;
    int64_t room =
        SP_SCRATCH_PARTIAL_BYTES / (reduction->custom ? SP_CUSTOM_PARTIAL_BYTES(reduction->custom->value.size)
                                                      : SP_PARTIAL_BYTES(reduction->fold, reduction->value));
    return resident < room ? resident : room;
}

/* The blocks depend only on the work and the model of the GPU, and so do the bits of the result. */
static sp_launch_shape shape_for(const sp_gpu *gpu, const sp_reduction *reduction, bool direct) {
    const int64_t threads = reduction->exact ? SP_EXACT_BLOCK_THREADS : SP_BLOCK_THREADS;
    int64_t items_per_block =
        threads * (direct ? SP_BATCH_BYTES / reduction->layout.dims[0].stride : SP_GENERAL_BATCH_ITEMS);
    int64_t wanted = (reduction->count + items_per_block - 1) / items_per_block;
    int64_t most = most_blocks(gpu, reduction);
    /* An overlapped grid is placed wherever there is room first. That loads the multiprocessors unevenly,
     * which a long kernel pays for with a quarter of its speed. */
    if (wanted > most)
        return (sp_launch_shape){.blocks = (unsigned)most, .threads = (unsigned)threads};
    return (sp_launch_shape){
        .blocks = wanted > 0 ? (unsigned)wanted : 1, .threads = (unsigned)threads, .may_overlap = true};
}

static void plan_division(const sp_layout *layout, sp_walk *walk) {
    walk->ndim = layout->ndim;
    for (int i = 0; i < layout->ndim; i++) {
        const sp_division division = sp_division_by(layout->dims[i].extent);
        walk->dims[i] = layout->dims[i];
        walk->shifts[i] = division.shift;
        walk->multipliers[i] = division.multiplier;
    }
}

static streampol_status reduce(const streampol_stream *stream, const sp_reduction *reduction) {
    const sp_gpu *gpu = sp_gpu_of(stream);
    const bool direct = sp_kernel_is_direct(reduction);
    bool is_capturing;
    sp_kernel kernel;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    SP_TRY(sp_kernel_for_reduction(gpu, reduction, direct, &kernel));

    sp_launch_shape shape = shape_for(gpu, reduction, direct);
    /* A graph keeps plain edges, which every tool that edits graphs understands. */
    shape.may_overlap &= !is_capturing;
    sp_whole_args args = {.in = reduction->in,
                          .count = reduction->count,
                          .finish = reduction->finish,
                          .item = (uint8_t)reduction->item,
                          .skip_nan = reduction->skip_nan};
    sp_walk walk;
    if (!direct)
        plan_division(&reduction->layout, &walk);

    sp_scratch_slot *loan = NULL;
    if (shape.blocks > 1 && is_capturing) {
        SP_TRY(sp_scratch_for_graph(gpu, stream->handle, &args.scratch));
    } else if (shape.blocks > 1) {
        uint64_t stream_id;
        SP_TRY(sp_cuda_stream_driver_id(stream, &stream_id));
        SP_TRY(sp_scratch_for_stream(gpu, stream->handle, stream_id, &args.scratch, &loan));
    }
    void *values = reduction->custom ? (void *)&reduction->custom->values : NULL;
    streampol_status status =
        sp_launch(stream, kernel, shape, (void *[]){&args, direct ? values : &walk, values});
    if (status != STREAMPOL_OK && loan)
        sp_scratch_cancel(loan);
    return status;
}

streampol_status sp_cuda_reduce(streampol_stream *stream, const sp_reduction *reduction) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, reduce(stream, reduction));
}
