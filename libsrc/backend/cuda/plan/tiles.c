/* Picks the lanes and the chunks that the model finds quickest. Any choice gives the same bits. */
#include "backend/cuda/plan/tiles.h"

#include <math.h>

#include "backend/cuda/plan/model.h"
#include "backend/cuda/plan/passes.h"
#include "kernels/counts.h"

/* Along a run this long, leaves are full and a warp's loads are adjacent. */
enum { LONG_RUN = 512 };
/* A bound on the partial results of the blocks that share a result: a share of its items, and a little more.
 */
enum { ITEMS_OVER_PARTIALS = 16, SMALL_SCRATCH_BYTES = 1 << 20 };

/* A short innermost dimension is better spread over adjacent lanes, with the leaves along another. */
static int choose_leaf_dim(const sp_model *self) {
    const sp_layout *reduced = &self->grouped->reduced;
    if (reduced->ndim == 1 || reduced->dims[0].extent >= LONG_RUN)
        return 0;
    int best = 0;
    const bool is_short = reduced->dims[0].extent < 2 * (int64_t)self->leaf_items;
    double best_fill = sp_fill_of(reduced->dims[0].extent, self->leaf_items) *
                       (sp_model_items_are_adjacent(self) && is_short ? 0.7 : 1);
    for (int dim = 1; dim < reduced->ndim; dim++) {
        const double fill = sp_fill_of(reduced->dims[dim].extent, self->leaf_items) * 0.9;
        if (fill > best_fill) {
            best = dim;
            best_fill = fill;
        }
    }
    return best;
}

static void choose_chunks(const sp_model *self, sp_bounds all, sp_route *route) {
    const int64_t steps = sp_larger(sp_ceil_div(route->leaves, route->lanes), 1);
    const int most_levels = (int)sp_smaller(sp_route_most_levels(self->grouped, route), sp_ceil_log2(steps));
    const double bytes = (double)self->grouped->reduced_count * (double)self->item_size;
    const double room =
        (bytes / ITEMS_OVER_PARTIALS) + ((double)SMALL_SCRATCH_BYTES / (double)self->grouped->kept_count);
    const int64_t most_splits =
        1 + (int64_t)fmin(room / (double)sp_route_partial_bytes(self->grouped, route), INT32_MAX);
    double best = -1;
    for (int levels = most_levels; levels >= 0; levels--) {
        /* Where blocks share a result, each must have a subtree. */
        const int64_t chunks = sp_ceil_div(steps, INT64_C(1) << levels);
        for (int64_t parts = sp_smaller(chunks, SP_GROUPED_WARPS); parts > 0;
             parts = (INT64_C(1) << sp_ceil_log2(parts)) / 2) {
            if (best >= 0 && sp_ceil_div(chunks, parts) > most_splits)
                break;
            const double time = sp_model_time_in_chunks(self, all, levels, parts);
            if (best < 0 || time < best) {
                best = time;
                route->levels = levels;
                route->parts = (int32_t)parts;
            }
        }
    }
}

static int64_t leaves_of_list(const sp_grouped *grouped, int leaf_items) {
    int64_t leaves = 0;
    for (const sp_part *part = grouped->parts; part < grouped->parts + grouped->num_parts; part++)
        leaves += sp_leaves_of_part(part, grouped->part_dims + part->first_dim, leaf_items);
    return leaves;
}

bool sp_tiles_are_short(const sp_grouped *grouped, const sp_route *route) {
    const int64_t items = grouped->reduced_count;
    return grouped->grouping == SP_BY_AXES && grouped->reduced.ndim == 1 && items > 0 &&
           items <= (int64_t)SP_TILE_LEAVES * sp_leaf_items(route->value) && !grouped->custom &&
           !route->exact && !route->is_for_any && !route->has_operands;
}

void sp_tiles_choose(const sp_grouped *grouped, sp_route *route) {
    const sp_model self = sp_model_of(grouped, route);
    route->family = SP_FAMILY_TILES;
    route->is_short = sp_tiles_are_short(grouped, route);
    int lane_bits = sp_ceil_log2(SP_WARP_THREADS);
    sp_bounds best = {0};
    if (grouped->grouping == SP_BY_LIST) {
        route->leaves = leaves_of_list(grouped, self.leaf_items);
        best = sp_model_bounds_of_list(&self);
    } else {
        route->leaf_dim = choose_leaf_dim(&self);
        route->leaves = sp_leaves_of(grouped->reduced_count, grouped->reduced.dims[route->leaf_dim].extent,
                                     self.leaf_items);
        double least = INFINITY;
        for (int bits = (int)sp_smaller(lane_bits, sp_ceil_log2(route->leaves)); bits >= 0; bits--) {
            const sp_bounds with_bits = sp_model_bounds(&self, bits);
            if (sp_model_time(with_bits) < least) {
                least = sp_model_time(with_bits);
                best = with_bits;
                lane_bits = bits;
            }
        }
    }
    // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a logarithm of a count is not negative
    route->lanes = 1 << lane_bits;
    route->columns = SP_WARP_THREADS >> lane_bits;
    if (route->is_short) {
        route->parts = 1;
        route->levels = sp_ceil_log2(sp_ceil_div(route->leaves, route->lanes));
    } else {
        choose_chunks(&self, best, route);
    }
}
