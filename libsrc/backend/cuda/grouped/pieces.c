/* Launches kernels/cuda/grouped/pieces.cuh. */
#include "backend/cuda/grouped/families.h"
#include "backend/cuda/plan/passes.h"
#include "backend/type_info.h"

enum {
    /* A worker with fewer full rounds than this spends more time on finding its share than on folding it. */
    FEWEST_ROUNDS = 2,
    /* A worker's share has this many chunks or up to twice as many, and may be off by one. */
    CHUNKS_IN_A_SHARE = 4,
    /* A chunk's items take at least this many times the memory of its partial result. */
    ITEMS_OVER_PARTIALS = 16
};

static void choose_chunks(const sp_launcher *launcher, int64_t most_cost, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    const sp_route *route = launcher->route;
    const int step_bits = sp_ceil_log2((int64_t)route->lanes * sp_leaf_items(route->value));
    const int64_t item_size = plan->custom ? plan->custom->item.size : sp_types[plan->item].size;
    const int64_t fewest_rows =
        sp_ceil_div(ITEMS_OVER_PARTIALS * (int64_t)launcher->partial_bytes, item_size);
    const int least =
        sp_ceil_log2(sp_larger(fewest_rows, 2 * (int64_t)SP_TILE_LEAVES * sp_leaf_items(route->value)));
    /* Its input may have no end, so the kernel lengthens the chunks once it has seen the offsets. */
    if (plan->custom) {
        pieces->chunk_bits = least;
        pieces->most_boundaries = (pieces->workers * 2 * CHUNKS_IN_A_SHARE) + 1;
        return;
    }
    const int balanced = sp_ceil_log2((most_cost / pieces->workers / CHUNKS_IN_A_SHARE) + 1) - 1;
    pieces->chunk_bits =
        sp_smaller(sp_larger(balanced, least), step_bits + sp_route_most_levels(plan, route));
    const bool may_cut = plan->reduced_count > INT64_C(1) << pieces->chunk_bits;
    pieces->most_boundaries = may_cut ? (most_cost >> pieces->chunk_bits) + 1 : 0;
}

streampol_status sp_find_pieces(sp_launcher *launcher, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    *pieces = (sp_pieces_args){.offsets = plan->labels, .segments = plan->groups};
    sp_set_operands(launcher, &pieces->operands);
    if (plan->sorted) {
        pieces->offsets = (sp_labels){plan->sorted, sizeof *pieces->order, SP_TYPE_U32};
        pieces->order = (const uint32_t *)plan->sorted + plan->groups + 2;
        return STREAMPOL_OK;
    }
    if (plan->grouping == SP_BY_KEYS)
        return sp_queue_sort(launcher, pieces);
    return plan->grouping == SP_BY_BOUNDS ? sp_queue_bounds(launcher, pieces) : STREAMPOL_OK;
}

streampol_status sp_launch_pieces(sp_launcher *launcher, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    const int leaf_items = sp_leaf_items(launcher->route->value);
    pieces->column_tiles = sp_ceil_div(plan->kept_count, launcher->route->columns);
    /* Bounds may overlap, so their rows have no limit. */
    const int64_t most_cost =
        plan->grouping == SP_BY_BOUNDS ? INT32_MAX : plan->reduced_count + (plan->groups * leaf_items);
    const int64_t wanted =
        sp_ceil_div(most_cost, (int64_t)FEWEST_ROUNDS * launcher->route->lanes * leaf_items);
    const int64_t warps = sp_launcher_resident_blocks(launcher) * SP_GROUPED_WARPS;
    /* Where one wave would have few workers, rounding their number down would leave much of it idle. */
    const int64_t waves = warps / pieces->column_tiles < 8 ? 4 : 1;
    pieces->workers = sp_larger(sp_smaller(waves * warps / pieces->column_tiles, wanted), 1);

    choose_chunks(launcher, most_cost, pieces);
    SP_TRY(sp_launcher_allocate_merge(launcher, pieces->most_boundaries, plan->kept_count));
    if (!pieces->left_over)
        SP_TRY(sp_queue_index_check(launcher));
    return sp_launcher_launch(launcher, sp_ceil_div(pieces->workers * pieces->column_tiles, SP_GROUPED_WARPS),
                              1, pieces);
}

streampol_status sp_queue_pieces(sp_launcher *launcher) {
    sp_pieces_args pieces;
    SP_TRY(sp_find_pieces(launcher, &pieces));
    return sp_launch_pieces(launcher, &pieces);
}
