/* Launches kernels/cuda/custom/bounds.cuh. */
#include "backend/cuda/grouped/families.h"

/* One block takes this many segments in less time than a second launch. */
enum { FEWEST_BLOCK_SEGMENTS = 4 * SP_BLOCK_THREADS };

streampol_status sp_queue_bounds(sp_launcher *launcher, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    const int64_t segments = plan->groups;
    const int64_t most_blocks = sp_smaller(sp_launcher_resident_blocks(launcher), SP_BLOCK_THREADS);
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
    SP_TRY(sp_launcher_allocate(launcher, (2 + shape.blocks + (2 * (size_t)segments)) * sizeof *memory,
                                sizeof *memory, (void **)&memory));
    launcher->args.fault.word = (uint32_t *)memory;
    if (!launcher->stream)
        return STREAMPOL_OK;
    args.totals = memory + 1;
    const sp_kernel kernel = plan->custom->kernels->bounds;
    if (shape.blocks > 1)
        SP_TRY(sp_launch(launcher->stream, kernel, shape, (void *[]){&launcher->args, &args}));
    args.offsets = args.totals + shape.blocks;
    args.shifts = args.offsets + segments + 1;
    SP_TRY(sp_launch(launcher->stream, kernel, shape, (void *[]){&launcher->args, &args}));

    pieces->offsets = (sp_labels){args.offsets, sizeof *args.offsets, SP_TYPE_I64};
    pieces->shifts = args.shifts;
    launcher->args.source.extent = INT64_MAX / 4; /* the rows as the offsets count them */
    return STREAMPOL_OK;
}
