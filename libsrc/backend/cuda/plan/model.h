/* How long the kernel for tiles takes. Times are in steps: in one, a warp loads 2 KiB at the memory's speed.
 */
#ifndef SP_BACKEND_CUDA_PLAN_MODEL_H
#define SP_BACKEND_CUDA_PLAN_MODEL_H

#include "kernels/cuda/grouped/tiling.h"

typedef struct sp_model {
    const sp_grouped *grouped;
    const sp_route *route;
    int leaf_items;
    int64_t item_size;
    sp_dim across; /* results that are evenly spaced in the input, whatever the output */
    double weight; /* of the merges, by the size of the states */
    double folds;  /* their time for a leaf, beyond a sum's */
} sp_model;

/* The time that each would take by itself, summed over the warps. */
typedef struct sp_bounds {
    double memory, issue, cache;
    double step; /* the part of `issue` for one step */
} sp_bounds;

static inline double sp_fill_of(int64_t count, int64_t size) {
    return (double)count / (double)(sp_ceil_div(count, size) * size);
}

/* The route is read again in each of the calls below. */
sp_model sp_model_of(const sp_grouped *grouped, const sp_route *route);

/* Whether a result's items are closer to each other than to the next result's. */
bool sp_model_items_are_adjacent(const sp_model *self);

/* With teams of 2^lane_bits lanes, once the route has its leaves. */
sp_bounds sp_model_bounds(const sp_model *self, int lane_bits);
sp_bounds sp_model_bounds_of_list(const sp_model *self);

/* With no regard to how evenly the GPU is loaded. */
double sp_model_time(sp_bounds all);

/* Of the launch, once the route has its lanes. */
double sp_model_time_in_chunks(const sp_model *self, sp_bounds all, int levels, int64_t parts);

#endif
