#include "ops/reduce/layout.h"

#include <stdlib.h>

/* A broadcast dimension goes outermost: the inner ones then read memory in runs. */
static uint64_t depth(int64_t stride) {
    return stride == 0 ? UINT64_MAX : (uint64_t)llabs(stride);
}

static void insert_by_depth(sp_layout *layout, sp_dim dim) {
    int at = layout->ndim++;
    for (; at > 0 && depth(layout->dims[at - 1].stride) > depth(dim.stride); at--)
        layout->dims[at] = layout->dims[at - 1];
    layout->dims[at] = dim;
}

static bool continues(sp_dim inner, sp_dim outer) {
    return outer.stride == inner.stride * inner.extent &&
           outer.index_stride == inner.index_stride * inner.extent;
}

static void merge_neighbours(sp_layout *layout) {
    int last = 0;
    for (int next = 1; next < layout->ndim; next++) {
        if (continues(layout->dims[last], layout->dims[next]))
            layout->dims[last].extent *= layout->dims[next].extent;
        else
            layout->dims[++last] = layout->dims[next];
    }
    layout->ndim = last + 1;
}

int64_t sp_layout_plan(const sp_view *view, uint32_t axes, bool indexed, sp_layout *layout) {
    int64_t start = 0;
    int64_t index_stride = indexed;
    bool is_empty = false;
    for (int axis = 0; axis < view->ndim; axis++)
        is_empty |= (axes >> axis) & 1 && view->shape[axis] == 0;
    layout->ndim = 0;
    for (int axis = view->ndim - 1; axis >= 0 && !is_empty; axis--) {
        // NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): a view has at most 32 dimensions
        if (!((axes >> axis) & 1) || view->shape[axis] == 1)
            continue;
        sp_dim dim = {view->shape[axis], view->strides[axis], index_stride};
        index_stride *= dim.extent;
        insert_by_depth(layout, dim);
    }
    /* The items of one axis keep their order, on which the bits of their result depend. */
    for (sp_dim *dim = layout->dims; !indexed && layout->ndim > 1 && dim < layout->dims + layout->ndim;
         dim++) {
        if (dim->stride < 0) {
            start += dim->stride * (dim->extent - 1);
            dim->stride = -dim->stride;
        }
    }
    if (layout->ndim == 0)
        insert_by_depth(layout, (sp_dim){!is_empty, view->item_size, indexed});
    merge_neighbours(layout);
    return start;
}

/* Returns how many there are. Of two equal strides, the later axis comes first, as in C order. */
static int sort_kept_axes(const sp_view *in, uint32_t axes, int *sorted) {
    int count = 0;
    for (int axis = in->ndim - 1; axis >= 0; axis--) {
        if (!((axes >> axis) & 1) || in->shape[axis] == 1)
            continue;
        int at = count++;
        for (; at > 0 && depth(in->strides[sorted[at - 1]]) > depth(in->strides[axis]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = axis;
    }
    return count;
}

/* Whether the last kept dimension goes on where the one before it ends, in every operand. */
static bool last_kept_continues(const sp_grouped *grouped) {
    const int last = grouped->kept.ndim - 1;
    if (last == 0 || !continues(grouped->kept.dims[last - 1], grouped->kept.dims[last]))
        return false;
    for (int i = 0; i < grouped->num_outputs; i++) {
        const int64_t *strides = grouped->outputs[i].strides;
        if (strides[last] != strides[last - 1] * grouped->kept.dims[last - 1].extent)
            return false;
    }
    return true;
}

int64_t sp_layout_plan_kept(const sp_call *call, uint32_t axes, sp_grouped *grouped) {
    sp_layout *kept = &grouped->kept;
    int sorted[STREAMPOL_MAX_DIMS];
    const int count = sort_kept_axes(&call->in, axes, sorted);
    int64_t start = 0;
    kept->ndim = 0;
    for (int next = 0; next < count; next++) {
        const int axis = sorted[next];
        const sp_dim dim = {call->in.shape[axis], llabs(call->in.strides[axis]), 0};
        const bool flips = call->in.strides[axis] < 0;
        start -= flips ? dim.stride * (dim.extent - 1) : 0;
        for (int i = 0; i < grouped->num_outputs; i++) {
            sp_output *output = &grouped->outputs[i];
            const int64_t stride = call->results[i].out.strides[axis];
            output->strides[kept->ndim] = flips ? -stride : stride;
            if (flips && stride != 0)
                output->finish.out = (char *)output->finish.out + (stride * (dim.extent - 1));
        }
        kept->dims[kept->ndim++] = dim;
        if (last_kept_continues(grouped))
            kept->dims[--kept->ndim - 1].extent *= dim.extent;
    }
    if (kept->ndim == 0) {
        kept->dims[kept->ndim++] = (sp_dim){1, 0, 0};
        for (int i = 0; i < grouped->num_outputs; i++)
            grouped->outputs[i].strides[0] = 0;
    }
    grouped->kept_count = sp_layout_count(kept);
    return start;
}

int64_t sp_layout_count(const sp_layout *layout) {
    int64_t count = 1;
    for (int i = 0; i < layout->ndim; i++)
        count *= layout->dims[i].extent;
    return count;
}
