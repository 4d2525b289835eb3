/* Launches kernels/cuda/grouped/tiles.cuh. */
#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"

enum {
    /* A block with fewer steps than this is too short to be worth starting for one tile. */
    STEPS_OF_A_LONG_TILE = 8,
    MOST_LAYERS = UINT16_MAX
};

streampol_status sp_queue_tiles(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const sp_route *route = launcher->route;
    const int part_warps = SP_GROUPED_WARPS / route->parts;
    const int64_t all_steps = sp_larger(sp_ceil_div(route->leaves, route->lanes), 1);
    const int64_t splits = sp_ceil_div(all_steps, (int64_t)route->parts << route->levels);
    if (splits > INT32_MAX / 2)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a result has more items than a GPU can take");
    sp_tiles_args tiles = {.leaves = route->leaves,
                           .lane_bits = sp_ceil_log2(route->lanes),
                           .levels = route->levels,
                           .is_short = route->is_short,
                           .parts_in_block = route->parts,
                           .splits = (int32_t)splits,
                           .part_threads = part_warps * SP_WARP_THREADS,
                           .tile_results = part_warps * route->columns,
                           .part_multiplier = (uint32_t)sp_ceil_div(256, part_warps)};
    sp_set_operands(launcher, &tiles.operands);
    if (plan->grouping == SP_BY_LIST) {
        SP_TRY(sp_queue_list_table(launcher, &tiles));
    } else {
        tiles.is_one_run = plan->reduced.ndim == 1;
        launcher->args.source.first_digit = (uint32_t)plan->kept.ndim;
        sp_digits_of_leaves(plan->reduced.dims, plan->reduced.ndim, route->leaf_dim,
                            sp_leaf_items(route->value), launcher->args.digits + plan->kept.ndim,
                            &launcher->args.source);
    }
    SP_TRY(sp_launcher_allocate_merge(launcher, splits - 1, plan->kept_count));
    const int64_t steps = sp_smaller(all_steps, INT64_C(1) << route->levels);
    const bool has_block_for_each = splits > 1 || steps >= STEPS_OF_A_LONG_TILE;
    const int64_t blocks = sp_smaller(sp_ceil_div(plan->kept_count, tiles.tile_results),
                                      has_block_for_each ? INT32_MAX : sp_launcher_resident_blocks(launcher));
    return sp_launcher_launch(launcher, blocks, sp_smaller(splits, MOST_LAYERS), &tiles);
}
