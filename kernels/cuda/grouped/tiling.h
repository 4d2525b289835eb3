/* How the kernels for axes and segments divide their work. The planner, the back end and the kernels
 * all go by this, so it needs no CUDA header.
 *
 * Times are in steps. In one, each thread of a full GPU loads and folds a batch: 2 us on an H200. */
#ifndef SP_KERNELS_CUDA_GROUPED_TILING_H
#define SP_KERNELS_CUDA_GROUPED_TILING_H

#include "kernels/cuda/launch.h"
#include "kernels/grouped.h"

enum {
    SP_WARP_THREADS = 32,
    SP_BLOCK_WARPS = SP_BLOCK_THREADS / SP_WARP_THREADS,
    /* With more lanes to a row, direct loads touch few enough cache lines. */
    SP_MOST_PACKED_LANES = 8,
    /* To split one result between blocks takes scratch memory, a clear, and a merge at the end. */
    SP_SPLIT_STEPS = 4
};

/* The items that a thread loads at once, by the size of the type that it folds them in. */
#define SP_BATCH_ITEMS(value_size) ((int)(SP_BATCH_BYTES / (value_size)))

/* The same by the type of a route. */
static inline int sp_batch_items(sp_type value) {
    if (value == SP_TYPE_F32 || value == SP_TYPE_I32)
        return SP_BATCH_ITEMS(4);
    return value == SP_TYPE_C128 ? SP_BATCH_ITEMS(16) : SP_BATCH_ITEMS(8);
}

static inline int64_t sp_ceil_div(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

/* The results that one block of the tiles kernel works on at a time. */
static inline int sp_tile_results(const sp_route *route) {
    return route->columns * (SP_BLOCK_THREADS / (route->columns * route->lanes));
}

/* Whether all the lanes of a result are in one warp, which then needs no barrier. */
static inline bool sp_merges_in_warp(const sp_route *route) {
    return route->lanes == 1 || SP_WARP_THREADS % (route->columns * route->lanes) == 0;
}

/* The time to merge a tile's lanes and write its results. */
static inline double sp_merge_steps(const sp_route *route) {
    const int levels = 31 - __builtin_clz((2U * (unsigned)route->lanes) - 1);
    return sp_merges_in_warp(route) ? 0.1 + (0.04 * levels) : 0.4 + (0.08 * levels);
}

#endif
