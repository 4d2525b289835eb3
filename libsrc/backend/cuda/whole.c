#include "backend/cuda/whole.h"

#include "backend/cuda/division.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/scratch.h"
#include "backend/cuda/stream.h"
#include "kernels/counts.h"
#include "kernels/matrix.h"

/* Units of fewer steps than 2^this spend so long on their merges that a block takes only one. */
enum { SHORT_UNIT_LEVELS = 3 };

static int64_t resident_blocks(const sp_gpu *gpu, const sp_reduction *reduction) {
    return (int64_t)gpu->multiprocessors *
           (reduction->exact ? SP_EXACT_BLOCKS_PER_MULTIPROCESSOR : SP_BLOCKS_PER_MULTIPROCESSOR);
}

/* Those whose partial results fit the scratch memory, and which one block can merge. */
static int64_t most_blocks(const sp_reduction *reduction) {
    const int64_t room =
        SP_SCRATCH_PARTIAL_BYTES / (reduction->custom
                                        ? SP_CUSTOM_PARTIAL_BYTES(reduction->custom->value.size)
                                        : SP_PARTIAL_BYTES(reduction->fold, sp_widest_of(reduction->value)));
    return reduction->exact ? INT32_MAX : sp_smaller(room, SP_BLOCK_THREADS);
}

static int64_t items_in_a_step(const sp_reduction *reduction, sp_whole_family family) {
    if (family == SP_WHOLE_DIRECT)
        return SP_LEAF_BYTES / reduction->layout.dims[0].stride;
    return family == SP_WHOLE_LINE ? sp_leaf_items(sp_kernel_type(reduction->value)) : SP_GENERAL_BATCH_ITEMS;
}

/* Sets the units and the levels of a kernel in ordered.cuh, and returns its blocks. */
static int64_t cut_into_units(const sp_reduction *reduction, int64_t steps, int64_t resident,
                              sp_whole_args *args) {
    const int64_t most = sp_most_ordered_units(reduction->fold, sp_kernel_type(reduction->value));
    for (; steps > (args->levels < SHORT_UNIT_LEVELS ? sp_smaller(resident, most) : most); args->levels++)
        steps = (steps + 1) / 2;
    args->units = (uint32_t)steps;
    return sp_ceil_div(steps, sp_smaller(sp_ceil_div(steps, resident), SP_MOST_BLOCK_UNITS));
}

static sp_launch_shape shape_for(const sp_gpu *gpu, const sp_reduction *reduction, sp_whole_family family,
                                 sp_whole_args *args) {
    const int64_t threads = reduction->exact ? SP_EXACT_BLOCK_THREADS : SP_BLOCK_THREADS;
    const int64_t steps =
        sp_larger(sp_ceil_div(reduction->count, threads * items_in_a_step(reduction, family)), 1);
    const int64_t resident = resident_blocks(gpu, reduction);
    const bool has_subtrees =
        family == SP_WHOLE_LINE || (family == SP_WHOLE_DIRECT && !reduction->custom && !reduction->exact &&
                                    SP_IS_ORDERED(reduction->fold, sp_kernel_type(reduction->value)));
    int64_t blocks = sp_smaller(steps, sp_smaller(resident, most_blocks(reduction)));
    args->units = (uint32_t)blocks;
    if (has_subtrees)
        blocks = cut_into_units(reduction, steps, resident, args);
    /* An overlapped grid is placed wherever there is room first. That loads the multiprocessors unevenly,
     * which a long kernel pays for with a quarter of its speed. */
    return (sp_launch_shape){
        .blocks = (unsigned)blocks, .threads = (unsigned)threads, .may_overlap = steps <= resident};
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
    const sp_whole_family family = sp_whole_family_of(reduction);
    const bool walks = family == SP_WHOLE_GENERAL;
    bool is_capturing;
    sp_kernel kernel;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    SP_TRY(sp_kernel_for_reduction(gpu, reduction, family, &kernel));

    sp_whole_args args = {.in = reduction->in,
                          .count = reduction->count,
                          .stride = reduction->layout.dims[0].stride,
                          .finish = reduction->finish,
                          .item = (uint8_t)reduction->item,
                          .skip_nan = reduction->skip_nan};
    sp_launch_shape shape = shape_for(gpu, reduction, family, &args);
    /* A graph keeps plain edges, which every tool that edits graphs understands. */
    shape.may_overlap &= !is_capturing;
    sp_walk walk;
    if (walks)
        plan_division(&reduction->layout, &walk);

    sp_scratch_slot *loan = NULL;
    if (args.units > 1 && is_capturing) {
        SP_TRY(sp_scratch_for_graph(gpu, stream->handle, &args.scratch));
    } else if (args.units > 1) {
        uint64_t stream_id;
        SP_TRY(sp_cuda_stream_driver_id(stream, &stream_id));
        SP_TRY(sp_scratch_for_stream(gpu, stream->handle, stream_id, &args.scratch, &loan));
    }
    void *values = reduction->custom ? (void *)&reduction->custom->values : NULL;
    streampol_status status =
        sp_launch(stream, kernel, shape, (void *[]){&args, walks ? &walk : values, values});
    if (status != STREAMPOL_OK && loan)
        sp_scratch_cancel(loan);
    return status;
}

streampol_status sp_cuda_reduce(streampol_stream *stream, const sp_reduction *reduction) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, reduce(stream, reduction));
}
