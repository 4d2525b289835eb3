/* Times are in steps. In one, each warp of a full GPU loads 2 KiB at the memory's speed: 2.5 us on an H100.
 */
#include "backend/cuda/plan/tiles.h"

#include <stdlib.h>

#include "backend/cuda/plan/passes.h"
#include "backend/type_info.h"
#include "kernels/counts.h"
#include "kernels/cuda/grouped/tiling.h"
#include "kernels/custom.h"

enum {
    TYPICAL_MULTIPROCESSORS = 132,
    /* Along a run this long, leaves are full and a warp's loads are adjacent. */
    LONG_RUN = 512,
    LINE_BYTES = 128,
    /* The L1 cache serves a line in each cycle, and this many in a step. */
    LINES_IN_A_STEP = 190
};

/* Measured. The instructions of a step; of starting and finishing a result; and of a merge between lanes. */
static const double issue_steps = 0.35, finish_steps = 0.38, merge_steps = 0.04;
/* A step on an idle GPU, a merge between warps, and one through memory. */
static const double latency_steps = 0.4, barrier_steps = 0.1, ticket_steps = 0.5;
/* To split a result between blocks takes scratch memory and a launch that clears it. */
static const double split_steps = 2.5;

typedef struct search {
    const sp_grouped *grouped;
    const sp_route *route;
    int leaf_items;
    int64_t item_size;
    sp_dim across; /* results that are evenly spaced in the input, whatever the output */
    double weight; /* of the merges, by the size of the states */
} search;

static double larger(double a, double b) {
    return a > b ? a : b;
}

static double resident_blocks(const search *self) {
    return TYPICAL_MULTIPROCESSORS * sp_blocks_of_route(self->grouped, self->route);
}

static bool items_are_adjacent(const search *self) {
    const int64_t stride = llabs(self->grouped->reduced.dims[0].stride);
    return self->across.stride == 0 || (stride != 0 && stride < self->across.stride);
}

static double fill_of(int64_t count, int64_t size) {
    return (double)count / (double)(sp_ceil_div(count, size) * size);
}

/* A short innermost dimension is better spread over adjacent lanes, with the leaves along another. */
static int choose_leaf_dim(const search *self) {
    const sp_layout *reduced = &self->grouped->reduced;
    if (reduced->ndim == 1 || reduced->dims[0].extent >= LONG_RUN)
        return 0;
    int best = 0;
    const bool is_short = reduced->dims[0].extent < 2 * (int64_t)self->leaf_items;
    double best_fill =
        fill_of(reduced->dims[0].extent, self->leaf_items) * (items_are_adjacent(self) && is_short ? 0.7 : 1);
    for (int dim = 1; dim < reduced->ndim; dim++) {
        const double fill = fill_of(reduced->dims[dim].extent, self->leaf_items) * 0.9;
        if (fill > best_fill) {
            best = dim;
            best_fill = fill;
        }
    }
    return best;
}

/* The cache lines that a load touches, if its lanes are spread along two dimensions. */
static double lines_of(sp_dim a, sp_dim b) {
    const sp_dim inner = a.stride < b.stride ? a : b;
    const sp_dim outer = a.stride < b.stride ? b : a;
    const double piece =
        larger((double)(inner.extent * sp_smaller(inner.stride, LINE_BYTES)) / LINE_BYTES, 1);
    const double apart = piece * (double)outer.extent;
    const double together = piece + ((double)(outer.extent - 1) * (double)outer.stride / LINE_BYTES);
    return apart < together ? apart : together;
}

/* Of all the results, with no regard to how evenly the GPU is loaded. */
static double time_with(const search *self, int lane_bits) {
    const sp_grouped *grouped = self->grouped;
    const sp_dim run = grouped->reduced.dims[0];
    const int64_t lanes = 1 << lane_bits, results = SP_WARP_THREADS >> lane_bits;
    const int64_t group = self->route->leaf_dim == 0 ? self->leaf_items / SP_LEAF_GROUPS : 1;
    const int64_t run_lanes =
        sp_smaller(lanes, group > 1 ? sp_ceil_div(run.extent, self->leaf_items) : run.extent);
    const sp_dim along = {sp_larger(run_lanes, 1), llabs(run.stride) * group, 0};
    const sp_dim across = {sp_smaller(results, self->across.extent), self->across.stride, 0};
    const int64_t others = (grouped->reduced.ndim > 1 ? lanes / along.extent : 1) *
                           (sp_smaller(results, grouped->kept_count) / across.extent);
    const bool has_vectors =
        self->route->leaf_dim == 0 && run.stride == self->item_size && run.extent % group == 0;
    const double cache = lines_of(along, across) * (double)others *
                         fill_of(sp_larger(grouped->reduced_count, 1), lanes * self->leaf_items) *
                         (has_vectors ? SP_LEAF_GROUPS : self->leaf_items) / LINES_IN_A_STEP;

    /* The memory is slower for short pieces, whose neighbours are read at other times. */
    const bool is_whole = items_are_adjacent(self) ? lanes >= sp_smaller(self->route->leaves, SP_TILE_LEAVES)
                                                   : results >= self->across.extent;
    const int64_t piece = self->item_size * (items_are_adjacent(self) ? lanes * group : results);
    const double bytes =
        (double)grouped->kept_count * (double)grouped->reduced_count * (double)self->item_size;
    const double memory =
        bytes / (SP_WARP_THREADS * SP_LEAF_BYTES) * (is_whole ? 1 : 1 + (10.0 / (double)piece));

    const double warps = (double)sp_ceil_div(grouped->kept_count, results);
    const double steps = (double)sp_ceil_div(self->route->leaves, lanes);
    const double issue =
        warps * ((steps * issue_steps) + finish_steps + (self->weight * merge_steps * lane_bits));
    return larger(larger(memory, issue), warps * steps * cache) + (0.3 * (issue + (warps * steps * cache)));
}

/* `total` is the time if the GPU were evenly loaded. */
static double time_in_chunks(const search *self, double total, int levels, int64_t parts) {
    const sp_route *route = self->route;
    const int64_t steps = sp_larger(sp_ceil_div(route->leaves, route->lanes), 1);
    const int64_t splits = sp_ceil_div(steps, parts << levels);
    const int64_t tiles = sp_ceil_div(self->grouped->kept_count, route->columns * (SP_GROUPED_WARPS / parts));
    const double own_steps = (double)sp_smaller(steps, INT64_C(1) << levels);
    const double merges =
        self->weight * ((barrier_steps * sp_ceil_log2(parts)) + (splits > 1 ? ticket_steps : 0));
    const double block = (own_steps * latency_steps) + finish_steps + merges;
    const double waves = (double)tiles * (double)splits / resident_blocks(self);
    const double waiting = larger(waves, 1) * block;
    /* The GPU drains while the last blocks run. Even those of an only wave do not end together. */
    const double tail = waves > 1 ? 0.4 * larger(block, total / waves) : 0.06 * total;
    const double join = splits > 1 ? split_steps + (0.3 * sp_ceil_log2(splits)) : 0;
    return larger(total, waiting) + (0.15 * waiting) + tail + join;
}

static void choose_chunks(const search *self, double total, sp_route *route) {
    const int64_t steps = sp_larger(sp_ceil_div(route->leaves, route->lanes), 1);
    const int most_levels = (int)sp_smaller(sp_route_most_levels(self->grouped, route), sp_ceil_log2(steps));
    double best = -1;
    for (int levels = most_levels; levels >= 0; levels--) {
        /* Where blocks share a result, each must have a subtree. */
        const int64_t chunks = sp_ceil_div(steps, INT64_C(1) << levels);
        for (int64_t parts = sp_smaller(chunks, SP_GROUPED_WARPS); parts > 0;
             parts = (INT64_C(1) << sp_ceil_log2(parts)) / 2) {
            const double time = time_in_chunks(self, total, levels, parts);
            if (best < 0 || time < best) {
                best = time;
                route->levels = levels;
                route->parts = (int32_t)parts;
            }
        }
    }
}

static sp_dim innermost_results(const sp_layout *kept) {
    sp_dim across = kept->dims[0];
    for (int d = 1; d < kept->ndim && kept->dims[d].stride == across.stride * across.extent; d++)
        across.extent *= kept->dims[d].extent;
    return across;
}

static int64_t leaves_of_list(const sp_grouped *grouped, int leaf_items) {
    int64_t leaves = 0;
    for (const sp_part *part = grouped->parts; part < grouped->parts + grouped->num_parts; part++)
        leaves += sp_leaves_of_part(part, grouped->part_dims + part->first_dim, leaf_items);
    return leaves;
}

void sp_tiles_choose(const sp_grouped *grouped, sp_route *route) {
    const search self = {.grouped = grouped,
                         .route = route,
                         .leaf_items = sp_leaf_items(route->value),
                         .item_size =
                             grouped->custom ? grouped->custom->item.size : sp_types[grouped->item].size,
                         .across = innermost_results(&grouped->kept),
                         .weight = 0.5 + ((double)sp_route_partial_bytes(grouped, route) / 32)};
    route->family = SP_FAMILY_TILES;
    int lane_bits = sp_ceil_log2(SP_WARP_THREADS);
    double time = 0;
    if (grouped->grouping == SP_BY_LIST) {
        route->leaves = leaves_of_list(grouped, self.leaf_items);
        time = (double)route->leaves / SP_WARP_THREADS;
    } else {
        route->leaf_dim = choose_leaf_dim(&self);
        route->leaves = sp_leaves_of(grouped->reduced_count, grouped->reduced.dims[route->leaf_dim].extent,
                                     self.leaf_items);
        for (int bits = (int)sp_smaller(lane_bits, sp_ceil_log2(route->leaves)); bits >= 0; bits--) {
            const double its_time = time_with(&self, bits);
            if (time == 0 || its_time < time) {
                time = its_time;
                lane_bits = bits;
            }
        }
    }
    if (getenv("X_LANES"))
        lane_bits = atoi(getenv("X_LANES")); // TEMP
    route->lanes = 1 << lane_bits;
    route->columns = SP_WARP_THREADS >> lane_bits;
    choose_chunks(&self, time / (resident_blocks(&self) * SP_GROUPED_WARPS), route);
    route->is_short = grouped->grouping == SP_BY_AXES && grouped->reduced.ndim == 1 && !grouped->custom &&
                      !route->exact && !route->is_for_any && route->leaves > 0 &&
                      route->leaves <= SP_TILE_LEAVES && !getenv("X_LONG"); // TEMP
    if (route->is_short) {
        route->parts = 1;
        route->levels = sp_ceil_log2(sp_ceil_div(route->leaves, route->lanes));
        return;
    }
    if (getenv("X_LEVELS"))
        route->levels = atoi(getenv("X_LEVELS")); // TEMP
    if (getenv("X_PARTS"))
        route->parts = atoi(getenv("X_PARTS")); // TEMP
}
