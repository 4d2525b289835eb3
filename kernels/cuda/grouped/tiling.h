/* How the kernels for axes and segments divide their work. The planner, the back end and the kernels
 * all go by this, so it needs no CUDA header. */
#ifndef SP_KERNELS_CUDA_GROUPED_TILING_H
#define SP_KERNELS_CUDA_GROUPED_TILING_H

#include "kernels/cuda/launch.h"
#include "kernels/grouped.h"

enum {
    SP_WARP_THREADS = 32,
    SP_GROUPED_THREADS = 256,
    /* A warp that took more steps at a time would leave the GPU unevenly loaded at the end. */
    SP_MOST_GROUPED_LEVELS = 8,
    SP_GROUPED_WARPS = SP_GROUPED_THREADS / SP_WARP_THREADS,
    /* With more lanes to a row, direct loads touch few enough cache lines. */
    SP_MOST_PACKED_LANES = 8
};

/* Several folds of these types take two leaves at a time in the kernel for tiles. */
#define SP_HAS_FULL_PASSES(value) ((value) == SP_TYPE_I32 || (value) == SP_TYPE_F32 || (value) == SP_TYPE_F64)

/* The blocks that a multiprocessor holds, by the registers that a kernel needs. */
#define SP_OWN_BLOCKS(fold) ((fold) == SP_FOLD_Moments || (fold) == SP_FOLD_LogSumExp ? 3 : 4)
#define SP_OPERANDS_BLOCKS 3
#define SP_WEIGHTED_BLOCKS 2
#define SP_ANY_BLOCKS(is_tiles, value) ((is_tiles) && SP_HAS_FULL_PASSES(value) ? 2 : 3)

static inline int sp_blocks_of_route(const sp_grouped *grouped, const sp_route *route) {
    int first = 0;
    while (!(route->outputs >> first & 1))
        first++;
    if (grouped->outputs[first].fold > SP_FOLD_Custom)
        return SP_WEIGHTED_BLOCKS;
    if (route->is_for_any)
        return SP_ANY_BLOCKS(route->family == SP_FAMILY_TILES, route->value);
    if (route->has_operands && !route->exact)
        return SP_OPERANDS_BLOCKS;
    return SP_OWN_BLOCKS(grouped->outputs[first].fold);
}

/* Of `items` in runs of `run`. */
static inline int64_t sp_leaves_of(int64_t items, int64_t run, int leaf_items) {
    return run > 0 ? items / run * sp_ceil_div(run, leaf_items) : 0;
}

/* For an array of a list: the innermost dimension, unless that would leave most slots empty. */
static inline int sp_leaf_dim_of_part(const sp_part *part, const sp_dim *dims, int leaf_items) {
    int longest = 0;
    for (int d = 1; d < part->ndim && dims[0].extent < 2 * (int64_t)leaf_items; d++)
        longest = dims[d].extent > dims[longest].extent ? d : longest;
    return longest;
}

/* With empty ones to fill its last step, so that a warp reads one array at a time. */
static inline int64_t sp_leaves_of_part(const sp_part *part, const sp_dim *dims, int leaf_items) {
    const int64_t run = dims[sp_leaf_dim_of_part(part, dims, leaf_items)].extent;
    return sp_ceil_div(sp_leaves_of(part->count, run, leaf_items), SP_WARP_THREADS) * SP_WARP_THREADS;
}

#endif
