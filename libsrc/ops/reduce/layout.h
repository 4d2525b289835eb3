/* Orders and merges the dimensions of a call, so that its kernels see as few as possible. */
#ifndef SP_OPS_REDUCE_LAYOUT_H
#define SP_OPS_REDUCE_LAYOUT_H

#include "call/view.h"

/* An array that is walked beside the input. */
typedef struct sp_follower {
    const int64_t *of_axes; /* its strides */
    int64_t *of_dims;       /* gets those along the layout's dimensions */
    void **first;           /* moves to where the layout starts */
} sp_follower;

typedef enum sp_walk_order {
    SP_WALK_KEPT,    /* by rising stride, and each dimension upwards in memory */
    SP_WALK_REDUCED, /* the same, but one dimension alone keeps its direction, on which the bits depend */
    SP_WALK_INDEXED, /* by rising stride, with index strides */
    SP_WALK_C_ORDER  /* with index strides, such that an item's position is its index */
} sp_walk_order;

/* Lays out the axes that have a bit in `axes`. Returns the bytes from the view's first item to the layout's.
 */
int64_t sp_layout_plan(const sp_view *view, uint32_t axes, sp_walk_order order, const sp_follower *followers,
                       int num_followers, sp_layout *layout);

/* The same for all of an array, by itself. */
static inline int64_t sp_layout_plan_whole(const sp_view *view, bool indexed, sp_layout *layout) {
    return sp_layout_plan(view, UINT32_MAX, indexed ? SP_WALK_INDEXED : SP_WALK_REDUCED, NULL, 0, layout);
}

int64_t sp_layout_count(const sp_layout *layout);

#endif
