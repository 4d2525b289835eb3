/* Launches kernels/cuda/grouped/tiles.cuh. */
#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"

enum {
    /* A block with fewer steps than this is too short to be worth starting for one tile. */
    STEPS_OF_A_LONG_TILE = 8
};

static double time_of(const sp_launcher *launcher, int64_t tiles, int64_t steps, int64_t splits) {
    const int64_t resident = sp_launcher_resident_blocks(launcher);
    const int64_t full_waves = tiles * splits / resident;
    const double rest = (double)(tiles * splits % resident) / (double)resident;
    /* Few blocks have the memory to themselves, but no step is quicker than its latency. */
    const double last_wave = rest > 0 ? 0.4 + (0.6 * rest) : 0;
    const double block = (double)sp_ceil_div(steps, splits) + sp_merge_steps(&launcher->plan->route);
    return (((double)full_waves + last_wave) * block) + (splits > 1 ? SP_SPLIT_STEPS : 0);
}

/* The blocks that share each tile. Like the bits of the result, it depends on the work and the GPU's model.
 */
static int64_t choose_splits(const sp_launcher *launcher, int64_t tiles, int64_t steps) {
    int64_t best = 1;
    for (int waves = 1; waves <= sp_launcher_most_waves(launcher); waves++) {
        const int64_t splits = sp_smaller(waves * sp_launcher_resident_blocks(launcher) / tiles, steps);
        if (splits > best && time_of(launcher, tiles, steps, splits) < time_of(launcher, tiles, steps, best))
            best = splits;
    }
    return best;
}

/* A thread's batches are evenly spaced if they differ only in their last digit. */
static void plan_steps(const sp_grouped_args *args, int64_t batches_in_step, sp_tiles_args *tiles) {
    const sp_digit *digit = args->digits + args->source.first_digit;
    int64_t steps = batches_in_step;
    for (int d = 0; d < args->source.num_digits - 1; d++, digit++) {
        if (steps % digit->extent != 0)
            return;
        steps /= digit->extent;
    }
    const int64_t even_steps = sp_ceil_div(tiles->batches, batches_in_step);
    if (even_steps == 1 || even_steps > INT32_MAX)
        return;
    tiles->even_steps = (int32_t)even_steps;
    tiles->step =
        (sp_dim){steps * digit->position_stride, steps * digit->stride, steps * digit->index_stride};
}

streampol_status sp_queue_tiles(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const sp_route *route = &plan->route;
    sp_tiles_args tiles = {.tiles = sp_ceil_div(plan->kept_count, sp_tile_results(route)), .even_steps = 1};
    if (plan->grouping == SP_BY_LIST) {
        SP_TRY(sp_queue_list_table(launcher, &tiles));
    } else {
        const sp_batching batching = {route->batch_dim, route->interleave, sp_batch_items(route->value)};
        launcher->args.source.first_digit = (uint32_t)plan->kept.ndim;
        tiles.batches = sp_digits_of_batches(plan->reduced.dims, plan->reduced.ndim, batching,
                                             launcher->args.digits + plan->kept.ndim, &launcher->args.source);
    }
    const int64_t steps = sp_ceil_div(tiles.batches, route->lanes);
    const int64_t splits = choose_splits(launcher, tiles.tiles, steps);
    SP_TRY(sp_launcher_allocate_merge(launcher, splits, plan->kept_count));
    const bool has_block_for_each = splits > 1 || steps >= STEPS_OF_A_LONG_TILE;
    const int64_t blocks =
        sp_smaller(tiles.tiles, has_block_for_each ? INT32_MAX : sp_launcher_resident_blocks(launcher));
    if (plan->grouping != SP_BY_LIST && tiles.batches > 0)
        plan_steps(&launcher->args, splits * route->lanes, &tiles);
    return sp_launcher_launch(launcher, blocks, splits, &tiles);
}
