#include "backend/cuda/plan/model.h"

#include <math.h>
#include <stdlib.h>

#include "backend/cuda/plan/passes.h"
#include "backend/type_info.h"
#include "kernels/counts.h"
#include "kernels/custom.h"

enum { TYPICAL_MULTIPROCESSORS = 132, LINE_BYTES = 128, CROWDED_PITCH = 512 };

/* Fitted on an H200, so that the best choice wins among those timed for the cases of gpu_sweep.py. */
static const struct {
    /* The instructions of a step: in the loop for short results, in the general one for one run and for
     * several, and in those for full leaves, with what it takes to enter them. */
    double short_step, run_step, runs_step, full_step, pair_step, entry;
    /* What a step takes beyond that without vectors, and for other folds than a sum. */
    double scalar_loads, light_fold, moments, heavy_fold, pass;
    /* To start and finish a result, or a chunk of one, and to merge two lanes, two warps and two blocks. */
    double short_finish, finish, finish_for_folds, chunk, lane_merge, warp_merge, block_merge;
    /* The L1 cache's time for a line, and the share of that for a vector. */
    double line, vector_share;
    /* The bytes that the memory wastes for a piece of a row or of several columns, and its share for long
     * chunks. */
    double row_piece, long_row_piece, crowded_piece, column_piece, long_chunks;
    /* A block on an idle GPU: its wait in each step, the shares of its instructions and merges, and its
     * start. */
    double latency, step_share, merge_share, start;
    /* The shares of a wave that the GPU stands idle: in a partial one, after the last, and after an only one.
     */
    double partial_wave, last_wave, only_wave;
    /* To split a result between blocks takes scratch memory and a launch that clears it, and a level of
     * merges. */
    double split, split_level;
} cost = {.short_step = 0.49,
          .run_step = 0.39,
          .runs_step = 0.86,
          .full_step = 0.097,
          .pair_step = 0.12,
          .entry = 0.82,
          .scalar_loads = 0.053,
          .light_fold = 0.098,
          .moments = 0.44,
          .heavy_fold = 0.5,
          .pass = 0.15,
          .short_finish = 0.96,
          .finish = 0.78,
          .finish_for_folds = 1.5,
          .chunk = 0.51,
          .lane_merge = 0.059,
          .warp_merge = 0.048,
          .block_merge = 0.36,
          .line = 0.0084,
          .vector_share = 0.58,
          .row_piece = 11,
          .long_row_piece = 40,
          .crowded_piece = 23,
          .column_piece = 4.4,
          .long_chunks = 0.08,
          .latency = 0.19,
          .step_share = 0.81,
          .merge_share = 0.83,
          .start = 1.4,
          .partial_wave = 0.79,
          .last_wave = 0.15,
          .only_wave = 0.026,
          .split = 0.93,
          .split_level = 0.64};

static double larger(double a, double b) {
    return a > b ? a : b;
}

static double resident_blocks(const sp_model *self) {
    return TYPICAL_MULTIPROCESSORS * sp_blocks_of_route(self->grouped, self->route);
}

bool sp_model_items_are_adjacent(const sp_model *self) {
    const int64_t stride = llabs(self->grouped->reduced.dims[0].stride);
    return self->across.stride == 0 || (stride != 0 && stride < self->across.stride);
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

static double folds_time(uint32_t folds, const sp_route *route) {
    double time = 0;
    for (; folds != 0; folds &= folds - 1) {
        const int fold = __builtin_ctz(folds);
        time += route->is_for_any ? cost.pass : 0;
        if (fold == SP_FOLD_LogSumExp || fold == SP_FOLD_Prod)
            time += cost.heavy_fold;
        else if (fold == SP_FOLD_Moments || route->exact)
            time += cost.moments;
        else if (fold == SP_FOLD_ArgMin || fold == SP_FOLD_ArgMax || route->has_twins)
            time += cost.light_fold;
    }
    return time;
}

/* They overlap, though not fully. */
double sp_model_time(sp_bounds all) {
    return sqrt((all.memory * all.memory) + (all.issue * all.issue) + (all.cache * all.cache));
}

/* The mean over a team's steps, by the loop of the kernel that takes each. */
static double step_time(const sp_model *self, int64_t lanes) {
    const sp_route *route = self->route;
    if (route->is_short)
        return cost.short_step;
    const sp_layout *reduced = &self->grouped->reduced;
    const double general = reduced->ndim > 1 ? cost.runs_step : cost.run_step;
    const int64_t items = reduced->dims[0].extent;
    const int64_t full_steps = items / (self->leaf_items * lanes);
    if (route->leaf_dim != 0 || full_steps == 0 || self->grouped->custom || route->exact)
        return general;
    const bool has_pairs =
        self->item_size <= 2 && reduced->dims[0].stride == self->item_size && full_steps > 1;
    const double steps = (double)sp_ceil_div(items, self->leaf_items * lanes);
    return (cost.entry + ((double)full_steps * (has_pairs ? cost.pair_step : cost.full_step)) +
            ((steps - (double)full_steps) * general)) /
           steps;
}

/* The memory is slower for short pieces, whose neighbours are read at other times. */
static double scatter_of(const sp_model *self, int64_t lanes) {
    const sp_dim run = self->grouped->reduced.dims[0];
    const int64_t results = sp_smaller(SP_WARP_THREADS / lanes, self->across.extent);
    if (!sp_model_items_are_adjacent(self))
        return results == self->across.extent ? 0 : cost.column_piece / (double)(results * self->item_size);
    const int64_t lane_items = self->route->leaf_dim == 0 ? self->leaf_items : 1;
    int64_t items =
        lanes * (lane_items > 1 && lanes < SP_TILE_LEAVES ? lane_items / SP_LEAF_GROUPS : lane_items);
    if (lanes * lane_items >= run.extent)
        items = run.extent * (self->across.stride == run.extent * run.stride ? results : 1);
    const int64_t piece = sp_larger(items, 1) * self->item_size;
    /* Pieces that are a large power of two apart crowd the same parts of it. */
    const bool are_crowded = piece < LINE_BYTES && results > 1 && self->across.stride % CROWDED_PITCH == 0;
    if (!self->route->is_short && self->grouped->reduced.ndim == 1)
        return cost.long_row_piece / (double)piece;
    return (are_crowded ? cost.crowded_piece : cost.row_piece) / (double)piece;
}

sp_bounds sp_model_bounds(const sp_model *self, int lane_bits) {
    const sp_grouped *grouped = self->grouped;
    const sp_route *route = self->route;
    const sp_dim run = grouped->reduced.dims[0];
    const int64_t lanes = 1 << lane_bits, results = SP_WARP_THREADS >> lane_bits;
    const int64_t group = route->leaf_dim == 0 ? self->leaf_items / SP_LEAF_GROUPS : 1;
    const int64_t run_lanes =
        sp_smaller(lanes, group > 1 ? sp_ceil_div(run.extent, self->leaf_items) : run.extent);
    const sp_dim along = {sp_larger(run_lanes, 1), llabs(run.stride) * group, 0};
    const sp_dim across = {sp_smaller(results, self->across.extent), self->across.stride, 0};
    const int64_t others = (grouped->reduced.ndim > 1 ? lanes / along.extent : 1) *
                           (sp_smaller(results, grouped->kept_count) / across.extent);
    /* The address must not count, since the bits of a custom op or of several axes depend on the choice. */
    const bool has_vectors = route->leaf_dim == 0 && run.stride == self->item_size &&
                             run.extent % group == 0 && self->across.stride % (group * self->item_size) == 0;
    const double lines = lines_of(along, across) * (double)others *
                         (has_vectors ? SP_LEAF_GROUPS * cost.vector_share : self->leaf_items) *
                         sp_fill_of(sp_larger(grouped->reduced_count, 1), lanes * self->leaf_items);

    const double bytes =
        (double)grouped->kept_count * (double)grouped->reduced_count * (double)self->item_size;

    const double warps = (double)sp_ceil_div(grouped->kept_count, results);
    const double steps = (double)sp_ceil_div(route->leaves, lanes);
    const double step = step_time(self, lanes) + self->folds + (has_vectors ? 0 : cost.scalar_loads);
    const double finish = (route->is_short ? cost.short_finish : cost.finish) +
                          (self->folds * cost.finish_for_folds) +
                          (self->weight * cost.lane_merge * lane_bits);
    return (sp_bounds){.memory = bytes / (SP_WARP_THREADS * SP_LEAF_BYTES) * (1 + scatter_of(self, lanes)),
                       .issue = warps * ((steps * step) + finish),
                       .cache = warps * steps * lines * cost.line,
                       .step = step};
}

double sp_model_time_in_chunks(const sp_model *self, sp_bounds all, int levels, int64_t parts) {
    const sp_route *route = self->route;
    const int64_t steps = sp_larger(sp_ceil_div(route->leaves, route->lanes), 1);
    const int64_t splits = sp_ceil_div(steps, parts << levels);
    const double blocks = (double)splits * (double)sp_ceil_div(self->grouped->kept_count,
                                                               route->columns * (SP_GROUPED_WARPS / parts));
    const double own_steps = (double)sp_smaller(steps, INT64_C(1) << levels);
    const double merges =
        self->weight * ((cost.warp_merge * sp_ceil_log2(parts)) + (splits > 1 ? cost.block_merge : 0));
    if (parts > 1 || splits > 1)
        all.issue += blocks * SP_GROUPED_WARPS * (cost.chunk + merges);
    /* Long chunks start a large power of two apart, where the warps crowd the same parts of the memory. */
    if (route->lanes == SP_WARP_THREADS && own_steps >= 64)
        all.memory *= 1 + cost.long_chunks;
    const double total = sp_model_time(all) / (resident_blocks(self) * SP_GROUPED_WARPS);

    /* A block's time on an idle GPU. The GPU drains while the last ones run. */
    const double block = (own_steps * (cost.latency + (cost.step_share * all.step))) + cost.start +
                         (cost.merge_share * merges);
    const double waves = blocks / resident_blocks(self);
    const double waiting =
        (larger(waves, 1) + (waves > 1 ? cost.partial_wave * (ceil(waves) - waves) : 0)) * block;
    const double tail = waves > 1 ? cost.last_wave * total / waves : cost.only_wave * total;
    return sqrt((total * total) + (waiting * waiting)) + tail +
           (splits > 1 ? cost.split + (cost.split_level * sp_ceil_log2(splits)) : 0);
}

sp_bounds sp_model_bounds_of_list(const sp_model *self) {
    const double steps = (double)self->route->leaves / SP_WARP_THREADS;
    const double step = cost.full_step + self->folds;
    return (sp_bounds){.memory = steps * (double)(self->leaf_items * self->item_size) / SP_LEAF_BYTES,
                       .issue = steps * step,
                       .step = step};
}

static sp_dim innermost_results(const sp_layout *kept) {
    sp_dim across = kept->dims[0];
    for (int d = 1; d < kept->ndim && kept->dims[d].stride == across.stride * across.extent; d++)
        across.extent *= kept->dims[d].extent;
    return across;
}

sp_model sp_model_of(const sp_grouped *grouped, const sp_route *route) {
    return (sp_model){.grouped = grouped,
                      .route = route,
                      .leaf_items = sp_leaf_items(route->value),
                      .item_size =
                          grouped->custom ? grouped->custom->item.size : sp_types[grouped->item].size,
                      .across = innermost_results(&grouped->kept),
                      .weight = 0.5 + ((double)sp_route_partial_bytes(grouped, route) / 32),
                      .folds = folds_time(sp_route_folds(grouped, route), route)};
}
