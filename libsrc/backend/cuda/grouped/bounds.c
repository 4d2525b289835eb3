/* Launches kernels/cuda/custom/bounds.cuh. */
#include "backend/cuda/grouped/families.h"

/* One block takes this many segments in less time than a second launch. */
enum { FEWEST_BLOCK_SEGMENTS = 4 * SP_BLOCK_THREADS };

streampol_status sp_queue_bounds(sp_job *job, sp_pieces_args *pieces) {
    const sp_grouped *plan = job->plan;
    const int64_t segments = plan->groups;
    const int64_t most_blocks = sp_smaller(sp_job_resident_blocks(job), SP_BLOCK_THREADS);
    sp_bounds_args args = {.segments = segments,
                           .block_segments =
                               sp_larger(sp_ceil_div(segments, most_blocks), FEWEST_BLOCK_SEGMENTS),
                           .rows = plan->reduced_count};
    const sp_launch_shape shape = {.blocks = (unsigned)sp_ceil_div(segments, args.block_segments),
                                   .threads = SP_BLOCK_THREADS};
    if (segments > INT64_MAX / 32)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "no GPU has the memory for that many segments");

    /* First the fault line's word. Then the totals, the offsets and the shifts. */
    int64_t *memory;
    SP_TRY(sp_job_allocate(job, (2 + shape.blocks + (2 * (size_t)segments)) * sizeof *memory, sizeof *memory,
                           (void **)&memory));
    job->args.fault.word = (uint32_t *)memory;
    if (!job->stream)
        return STREAMPOL_OK;
    args.totals = memory + 1;
    const sp_kernel kernel = plan->custom->kernels->bounds;
    if (shape.blocks > 1)
        SP_TRY(sp_launch(job->stream, kernel, shape, (void *[]){&job->args, &args}));
    args.offsets = args.totals + shape.blocks;
    args.shifts = args.offsets + segments + 1;
    SP_TRY(sp_launch(job->stream, kernel, shape, (void *[]){&job->args, &args}));

    pieces->offsets = (sp_labels){args.offsets, sizeof *args.offsets, SP_TYPE_I64};
    pieces->shifts = args.shifts;
    job->args.source.extent = INT64_MAX / 4; /* the rows as the offsets count them */
    return STREAMPOL_OK;
}
