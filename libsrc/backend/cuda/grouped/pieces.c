/* Launches kernels/cuda/grouped/pieces.cuh. */
#include "backend/cuda/grouped/families.h"

/* A worker with fewer full rounds than this spends more time on finding its share than on folding it. */
enum { FEWEST_ROUNDS = 2 };

streampol_status sp_queue_pieces(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const int batch = sp_batch_items(plan->route.value);
    sp_pieces_args pieces = {.offsets = plan->labels,
                             .segments = plan->groups,
                             .column_tiles = sp_ceil_div(plan->kept_count, plan->route.columns)};
    /* Bounds may overlap, so their rows have no limit. */
    const int64_t most_cost =
        plan->grouping == SP_BY_BOUNDS ? INT32_MAX : plan->reduced_count + (plan->groups * batch);
    const int64_t wanted = sp_ceil_div(most_cost, (int64_t)FEWEST_ROUNDS * plan->route.lanes * batch);
    const int64_t warps = sp_launcher_resident_blocks(launcher) * SP_BLOCK_WARPS;
    /* Where one wave would have few workers, rounding their number down would leave much of it idle. */
    const int64_t waves = warps / pieces.column_tiles < 8 ? sp_launcher_most_waves(launcher) : 1;
    pieces.workers = sp_larger(sp_smaller(waves * warps / pieces.column_tiles, wanted), 1);

    if (plan->grouping == SP_BY_KEYS)
        SP_TRY(sp_queue_sort(launcher, &pieces));
    if (plan->grouping == SP_BY_BOUNDS)
        SP_TRY(sp_queue_bounds(launcher, &pieces));
    SP_TRY(sp_launcher_allocate_merge(launcher, pieces.workers, plan->kept_count));
    return sp_launcher_launch(launcher, sp_ceil_div(pieces.workers * pieces.column_tiles, SP_BLOCK_WARPS), 1,
                              &pieces);
}
