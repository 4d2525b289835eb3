#include "backend/cuda/plan/tiles.h"

#include <math.h>
#include <stdlib.h>

#include "backend/type_info.h"
#include "kernels/cuda/grouped/tiling.h"
#include "kernels/custom.h"

enum {
    /* The blocks that a large GPU holds at once. The back end splits the work by the true number. */
    TYPICAL_BLOCKS = 256,
    /* Along a run this long, batches are full and a warp's loads are adjacent. */
    LONG_RUN = 512,
    SECTOR_ITEMS = 8,
    LINE_BYTES = 128
};

typedef struct search {
    const sp_grouped *grouped;
    int batch;
    bool items_are_adjacent; /* else the results are */
    int64_t across;          /* results that are evenly spaced in the input, whatever the output */
    sp_route *best;
    double best_time;
} search;

static double batch_fill(int64_t extent, int batch) {
    return (double)extent / (double)(sp_ceil_div(extent, batch) * batch);
}

/* A short innermost dimension is better spread over adjacent threads, with the batch along another. */
static int choose_batch_dim(const search *self) {
    const sp_layout *reduced = &self->grouped->reduced;
    if (reduced->dims[0].extent >= LONG_RUN)
        return 0;
    int best = 0;
    double best_fill =
        batch_fill(reduced->dims[0].extent, self->batch) * (self->items_are_adjacent ? 0.7 : 1);
    for (int dim = 1; dim < reduced->ndim; dim++) {
        double fill = batch_fill(reduced->dims[dim].extent, self->batch);
        if (fill > best_fill) {
            best = dim;
            best_fill = fill;
        }
    }
    return best;
}

static void count_batches(const search *self, sp_route *route) {
    const sp_grouped *grouped = self->grouped;
    const int64_t extent = grouped->reduced.dims[route->batch_dim].extent;
    route->interleave = route->batch_dim == 0 ? route->lanes : 1;
    route->batches = 0;
    if (extent == 0)
        return;
    const int64_t runs = sp_ceil_div(extent, self->batch * route->interleave);
    if (grouped->reduced.ndim > 1) {
        /* Threads that one run has no use for go on to the next. */
        route->interleave = sp_ceil_div(extent, self->batch * runs);
        if (route->interleave > SECTOR_ITEMS)
            route->interleave = sp_ceil_div(route->interleave, SECTOR_ITEMS) * SECTOR_ITEMS;
    }
    route->batches = grouped->reduced_count / extent * route->interleave *
                     sp_ceil_div(extent, self->batch * route->interleave);
}

/* How much longer a step takes because its loads are scattered. */
static double scatter_penalty(const search *self, const sp_route *route) {
    const int64_t across = self->across;
    const bool spans_rows = self->items_are_adjacent || route->columns >= across;
    int64_t adjacent = (int64_t)route->columns * (spans_rows ? route->lanes : 1);
    if (!spans_rows && route->lanes == 1)
        adjacent = across;
    /* Measured, for 1, 2, 4, 8 and 16 adjacent threads. The L1 cache serves one line a cycle. */
    static const double penalties[] = {4.5, 2, 1.15, 1.08, 1.03};
    const double penalty =
        adjacent < SP_WARP_THREADS ? penalties[63 - __builtin_clzll((uint64_t)adjacent)] : 1;
    /* A piece that is not whole cache lines shares some with others, which are read at other times. */
    const sp_custom *custom = self->grouped->custom;
    const int64_t piece = adjacent * (custom ? custom->item.size : sp_types[self->grouped->item].size);
    const bool is_whole_lines =
        piece % LINE_BYTES == 0 && self->grouped->reduced.dims[0].stride % LINE_BYTES == 0;
    const double piece_bytes = (double)piece;
    if (self->items_are_adjacent && route->batch_dim > 0 &&
        route->lanes % self->grouped->reduced.dims[0].extent != 0)
        return penalty * (1 + (32 / piece_bytes));
    return spans_rows || is_whole_lines ? penalty : penalty * (1 + (12 / piece_bytes));
}

/* Measured. A bundle or an exact sum waits for its arithmetic more than for the memory, and its partial
 * results are large. */
typedef struct weights {
    double scatter, merge, grid_merge;
} weights;

static weights weights_of(sp_fold fold) {
    if (fold == SP_FOLD_Exact)
        return (weights){.scatter = 0.15, .merge = 2, .grid_merge = 3};
    if (fold == SP_FOLD_Stats || fold == SP_FOLD_All)
        return (weights){.scatter = 0.25, .merge = 1.5, .grid_merge = 3};
    return (weights){.scatter = 1, .merge = 1, .grid_merge = 1};
}

static void consider(search *self, int columns, int lanes) {
    sp_route route = *self->best;
    route.columns = columns;
    route.lanes = lanes;
    count_batches(self, &route);
    const double tiles = (double)sp_ceil_div(self->grouped->kept_count, sp_tile_results(&route));
    const double waves = tiles / TYPICAL_BLOCKS;
    const weights weight = weights_of(route.fold);
    const double step = 1 + (weight.scatter * (scatter_penalty(self, &route) - 1));
    const double steps = (double)sp_ceil_div(route.batches, lanes) * step;
    const double merge = weight.merge * sp_merge_steps(&route);
    /* A last wave costs little, because its blocks have the memory to themselves. An only one costs more. */
    const double whole = (waves + (waves < 1.5 ? 0.5 : 0.1)) * (steps + merge);
    /* Each of a tile's results merges with its other parts through the memory. */
    const double grid_merge = SP_SPLIT_STEPS + (0.35 * weight.grid_merge * log2(sp_tile_results(&route)));
    const double split = (waves * steps) + ((waves + 1) * merge) + grid_merge;
    if (fmin(whole, split) < self->best_time) {
        self->best_time = fmin(whole, split);
        *self->best = route;
    }
}

static void consider_columns(search *self, int64_t columns) {
    if (columns > SP_BLOCK_THREADS)
        return;
    const int most_lanes = SP_BLOCK_THREADS / (int)columns;
    for (int lanes = 1; lanes < most_lanes; lanes *= 2)
        consider(self, (int)columns, lanes);
    consider(self, (int)columns, most_lanes);
    const int64_t run = self->grouped->reduced.dims[0].extent;
    for (int64_t lanes = run; self->best->batch_dim > 0 && lanes <= most_lanes; lanes += run)
        consider(self, (int)columns, (int)lanes);
}

static sp_dim innermost_results(const sp_layout *kept) {
    sp_dim across = kept->dims[0];
    for (int d = 1; d < kept->ndim && kept->dims[d].stride == across.stride * across.extent; d++)
        across.extent *= kept->dims[d].extent;
    return across;
}

void sp_tiles_choose(const sp_grouped *grouped, sp_route *route) {
    route->family = SP_FAMILY_TILES;
    route->columns = 1;
    route->lanes = SP_BLOCK_THREADS;
    if (grouped->grouping == SP_BY_LIST)
        return;

    const sp_dim across = innermost_results(&grouped->kept);
    const int64_t item_stride = llabs(grouped->reduced.dims[0].stride);
    search self = {.grouped = grouped,
                   .batch = sp_batch_items(route->value),
                   .items_are_adjacent =
                       across.stride == 0 || (item_stride != 0 && item_stride < across.stride),
                   .across = across.extent,
                   .best = route,
                   .best_time = INFINITY};
    route->batch_dim = grouped->reduced_count > 0 ? choose_batch_dim(&self) : 0;
    if (self.items_are_adjacent) {
        consider_columns(&self, 1);
        return;
    }
    for (int columns = SP_WARP_THREADS; columns < across.extent && columns <= SP_BLOCK_THREADS; columns *= 2)
        consider_columns(&self, columns);
    consider_columns(&self, across.extent);
    for (int parts = 2; parts <= 3 && across.extent / parts >= SP_WARP_THREADS; parts++)
        consider_columns(&self, sp_ceil_div(across.extent, parts));
}
