#include "ops/reduce/layout.h"

#include <stdlib.h>

/* A broadcast dimension goes outermost: the inner ones then read memory in runs. */
static uint64_t depth(int64_t stride) {
    return stride == 0 ? UINT64_MAX : (uint64_t)llabs(stride);
}

/* Sets a dimension and its axis for each that has several items. Of two equal strides, the later axis comes
 * first, as in C order. False if an axis has no items. */
static bool sort_axes(const sp_view *view, uint32_t axes, sp_walk_order order, sp_layout *layout,
                      int *sorted) {
    int64_t index_stride = order >= SP_WALK_INDEXED;
    layout->ndim = 0;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a view has at most 32 dimensions
        if (!((axes >> axis) & 1) || view->shape[axis] == 1)
            continue;
        const sp_dim dim = {view->shape[axis], view->strides[axis], index_stride};
        if (dim.extent == 0)
            return false;
        index_stride = (int64_t)((uint64_t)index_stride * (uint64_t)dim.extent);
        int at = layout->ndim++;
        for (; at > 0 && order != SP_WALK_C_ORDER && depth(layout->dims[at - 1].stride) > depth(dim.stride);
             at--) {
            layout->dims[at] = layout->dims[at - 1];
            sorted[at] = sorted[at - 1];
        }
        layout->dims[at] = dim;
        sorted[at] = axis;
    }
    return true;
}

/* Whether a dimension goes on where the one before it ends, in every array. */
static bool continues(const sp_layout *layout, int outer, const sp_follower *followers, int num_followers) {
    const sp_dim inner = layout->dims[outer - 1];
    bool does = layout->dims[outer].stride == inner.stride * inner.extent &&
                layout->dims[outer].index_stride == inner.index_stride * inner.extent;
    for (const sp_follower *each = followers; does && num_followers-- > 0; each++)
        does = each->of_dims[outer] == each->of_dims[outer - 1] * inner.extent;
    return does;
}

int64_t sp_layout_plan(const sp_view *view, uint32_t axes, sp_walk_order order, const sp_follower *followers,
                       int num_followers, sp_layout *layout) {
    int sorted[STREAMPOL_MAX_DIMS];
    const bool has_items = sort_axes(view, axes, order, layout, sorted);
    const int count = has_items ? layout->ndim : 0;
    const bool may_flip = order == SP_WALK_KEPT || (order == SP_WALK_REDUCED && count > 1);
    int64_t start = 0;
    int ndim = 0;
    for (int next = 0; next < count; next++) {
        sp_dim dim = layout->dims[next];
        const bool flips = may_flip && dim.stride < 0;
        start += flips ? dim.stride * (dim.extent - 1) : 0;
        dim.stride = flips ? -dim.stride : dim.stride;
        for (int i = 0; i < num_followers; i++) {
            const int64_t stride = followers[i].of_axes[sorted[next]];
            followers[i].of_dims[ndim] = flips ? -stride : stride;
            if (flips && stride != 0)
                *followers[i].first = (char *)*followers[i].first + (stride * (dim.extent - 1));
        }
        layout->dims[ndim] = dim;
        if (ndim > 0 && continues(layout, ndim, followers, num_followers))
            layout->dims[ndim - 1].extent *= dim.extent;
        else
            ndim++;
    }
    if (ndim == 0) {
        layout->dims[ndim++] =
            (sp_dim){has_items, order == SP_WALK_KEPT ? 0 : view->item_size, order >= SP_WALK_INDEXED};
        for (int i = 0; i < num_followers; i++)
            followers[i].of_dims[0] = 0;
    }
    layout->ndim = ndim;
    return start;
}

int64_t sp_layout_count(const sp_layout *layout) {
    int64_t count = 1;
    for (int i = 0; i < layout->ndim; i++)
        count *= layout->dims[i].extent;
    return count;
}
