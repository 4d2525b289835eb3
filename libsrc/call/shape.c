#include "call/shape.h"

#include <inttypes.h>
#include <string.h>

#include "backend/custom_op.h"
#include "base/error.h"
#include "base/writer.h"
#include "call/broadcast.h"
#include "call/count_keys.h"

static bool is_reduced(const sp_shape *shape, int axis) {
    return (shape->reduced_axes >> axis) & 1;
}

static streampol_status read_axes(const sp_call *call, sp_shape *shape) {
    const int ndim = call->in.ndim;
    shape->reduced_axes = call->options.axes ? 0 : UINT32_MAX;
    for (size_t i = 0; call->options.axes && i < call->options.num_axes; i++) {
        int32_t given = call->options.axes[i];
        if (given < -ndim || given >= ndim)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "axis %d is out of range for an input of %d dimensions",
                           given, ndim);
        int axis = given < 0 ? given + ndim : given;
        if (is_reduced(shape, axis))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "axis %d is named twice", axis);
        shape->reduced_axes |= 1U << axis;
    }
    return STREAMPOL_OK;
}

static streampol_status take_rows(const sp_call *call, sp_shape *shape) {
    sp_view *items = &shape->items;
    items->shape[shape->axis] = items->count = call->index.count;
    for (int axis = 0; axis < items->ndim; axis++)
        if (axis != shape->axis && (__builtin_mul_overflow(items->count, items->shape[axis], &items->count) ||
                                    items->count > SP_LARGEST_SPAN))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "the index takes more than 2^61 items");
    return STREAMPOL_OK;
}

static streampol_status read_keys(const sp_call *call, sp_shape *shape) {
    const int64_t rows = shape->items.shape[shape->axis];
    if (call->labels.count != rows)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "there are %" PRId64 " keys for the %s %" PRId64 " rows",
                       call->labels.count, call->options.index ? "index's" : "input's", rows);
    if (!call->options.sorted_keys)
        return STREAMPOL_OK;
    const int64_t groups = call->sorted_keys.count - rows - 2;
    if (groups < 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "sorted_keys is too short to be that of %" PRId64 " keys",
                       rows);
    if (call->options.num_keys && shape->groups != groups)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "num_keys is %" PRId64 ", but the keys were sorted into %" PRId64 " groups",
                       shape->groups, groups);
    shape->groups = groups;
    return STREAMPOL_OK;
}

static streampol_status read_groups(const sp_call *call, sp_shape *shape) {
    if (call->in.ndim == 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s divide axis 0, and the input has no axis",
                       sp_call_labels_name(call));
    shape->axis = __builtin_ctz(shape->reduced_axes);
    shape->reduced_axes = 1U << shape->axis;
    if (call->options.index)
        SP_TRY(take_rows(call, shape));
    if (call->grouping == SP_BY_OFFSETS) {
        if (call->labels.count == 0)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "there are no offsets: n segments have n + 1");
        shape->groups = call->labels.count - 1;
        return STREAMPOL_OK;
    }
    shape->groups = call->options.num_keys ? *call->options.num_keys : SP_OPEN_GROUPS;
    return call->grouping == SP_BY_KEYS ? read_keys(call, shape) : STREAMPOL_OK;
}

/* The fields of an array's first `ndim` axes alone, which is a fraction of a view. */
static void copy_view(const sp_view *from, sp_view *to) {
    memcpy(to, from, offsetof(sp_view, shape));
    for (int axis = 0; axis < from->ndim; axis++) {
        to->shape[axis] = from->shape[axis];
        to->strides[axis] = from->strides[axis];
    }
}

streampol_status sp_shape_read(sp_call *call, sp_shape *shape) {
    shape->axis = 0;
    shape->groups = 1;
    copy_view(&call->in, &shape->items);
    SP_TRY(read_axes(call, shape));
    if (sp_call_has_labels(call))
        SP_TRY(read_groups(call, shape));
    if (sp_call_has_axis_of_q(call) && call->in.ndim == STREAMPOL_MAX_DIMS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an input of %d dimensions leaves none for a sequence of q",
                       STREAMPOL_MAX_DIMS);
    if (call->options.where)
        SP_TRY(sp_broadcast_where(&call->where, &shape->items));
    if (!call->options.weights)
        return STREAMPOL_OK;
    if (sp_call_has_labels(call))
        return sp_broadcast_weights(&call->weights, &shape->items, &(int32_t){shape->axis}, 1);
    return sp_broadcast_weights(&call->weights, &shape->items, call->options.axes, call->options.num_axes);
}

int sp_shape_of_result(const sp_call *call, const sp_shape *shape, bool keeps_dims, int64_t *extents) {
    if (sp_call_is_each(call)) {
        extents[0] = (int64_t)call->num_ins;
        return 1;
    }
    int ndim = 0;
    for (int axis = 0; axis < call->in.ndim; axis++) {
        if (!is_reduced(shape, axis) || sp_call_is_softmax(call))
            extents[ndim++] = call->in.shape[axis];
        else if (keeps_dims || sp_call_has_labels(call))
            extents[ndim++] = shape->groups;
    }
    return ndim;
}

static streampol_status take_groups_from_output(const sp_call *call, sp_shape *shape) {
    const sp_view *first_out = &call->results[0].out;
    if (first_out->ndim <= shape->axis)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output has the wrong shape: it needs a row for each %s",
                       call->grouping == SP_BY_KEYS ? "key" : "segment");
    shape->groups = first_out->shape[shape->axis];
    return STREAMPOL_OK;
}

static streampol_status refuse_shape(const sp_call *call, int result, const int64_t *wanted, int ndim) {
    const sp_view *out = &call->results[result].out;
    char message[SP_ERROR_CAPACITY];
    sp_writer text = {.end = message, .room = sizeof message};
    sp_write(&text, "%s has the wrong shape: ", sp_call_role(call, result).text);
    sp_write_shape(&text, out->shape, out->ndim);
    sp_write(&text, "%s, where the result has ", sp_call_has_axis_of_q(call) ? " for each q" : "");
    sp_write_shape(&text, wanted, ndim);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s", message);
}

static bool has_shape(const sp_view *view, const int64_t *shape, int ndim) {
    // NOLINTNEXTLINE(clang-analyzer-unix.cstring.UninitializedRead): both have `ndim` extents
    return view->ndim == ndim && memcmp(view->shape, shape, (size_t)ndim * sizeof *shape) == 0;
}

static void insert_reduced_axes(const sp_shape *shape, int ndim, sp_view *out) {
    int from = out->ndim;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        from -= !is_reduced(shape, axis);
        // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): `out` has each axis that is not reduced
        out->shape[axis] = is_reduced(shape, axis) ? 1 : out->shape[from];
        out->strides[axis] = is_reduced(shape, axis) ? 0 : out->strides[from];
    }
    out->ndim = ndim;
}

static streampol_status check_outputs(sp_call *call, const sp_shape *shape) {
    const int full_ndim = sp_call_is_each(call) ? 1 : call->in.ndim;
    int64_t full[STREAMPOL_MAX_DIMS];
    int64_t squeezed[STREAMPOL_MAX_DIMS];
    const int ndim = sp_shape_of_result(call, shape, false, squeezed);
    if (ndim > 0)
        (void)sp_shape_of_result(call, shape, true, full);
    for (int i = 0; i < call->num_results; i++) {
        sp_view *out = &call->results[i].out;
        if (ndim == 0 && out->count != 1)
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "%s has the wrong shape: %" PRId64 " items, where a whole-array result is one",
                           sp_call_role(call, i).text, out->count);
        if (ndim == 0 || has_shape(out, full, full_ndim))
            continue;
        if (!has_shape(out, squeezed, ndim))
            return refuse_shape(call, i, squeezed, ndim);
        insert_reduced_axes(shape, full_ndim, out);
    }
    return STREAMPOL_OK;
}

static bool has_labels_to_check(const sp_call *call, const sp_shape *shape) {
    if (call->grouping == SP_BY_BOUNDS)
        return shape->groups > 0;
    return sp_call_has_labels(call) && call->labels.count > 0;
}

streampol_status sp_shape_count_groups(const sp_call *call, sp_shape *shape) {
    if (call->grouping == SP_BY_BOUNDS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "an op that has bounds needs num_keys, for its number of segments");
    if (call->in.device.device_type != STREAMPOL_DEVICE_CPU)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "on a GPU, keys need num_keys: finding the largest key would wait for the GPU. "
                       "Groups.from_ids, or streampol_number_ids in C, numbers sparse ids");
    const int64_t row_items = call->labels.count > 0 ? shape->items.count / call->labels.count : 1;
    return sp_count_keys(call->options.keys, row_items, NULL, &shape->groups);
}

static streampol_status match_outputs(sp_call *call, sp_shape *shape) {
    if (shape->groups == SP_OPEN_GROUPS)
        SP_TRY((sp_call_is_softmax(call) ? sp_shape_count_groups : take_groups_from_output)(call, shape));
    return check_outputs(call, shape);
}

/* Checks the results of one q, and then puts the axis of q after the others. */
static streampol_status match_output_of_quantiles(sp_call *call, sp_shape *shape) {
    sp_view *out = &call->results[0].out;
    if (out->ndim == 0 || out->shape[0] != call->q.count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the output has the wrong shape: its first axis must have the length of q, %" PRId64,
                       call->q.count);
    const int64_t stride = out->strides[0];
    const int64_t count = out->count;
    out->ndim--;
    memmove(out->shape, out->shape + 1, (size_t)out->ndim * sizeof *out->shape);
    memmove(out->strides, out->strides + 1, (size_t)out->ndim * sizeof *out->strides);
    out->count = count > 0 ? count / call->q.count : call->q.count == 0;
    SP_TRY(match_outputs(call, shape));
    out->count = count;
    out->shape[out->ndim] = call->q.count;
    out->strides[out->ndim++] = stride;
    return STREAMPOL_OK;
}

streampol_status sp_shape_check(sp_call *call, sp_shape *shape) {
    SP_TRY(sp_shape_read(call, shape));
    SP_TRY((sp_call_has_axis_of_q(call) ? match_output_of_quantiles : match_outputs)(call, shape));
    sp_view *items = &shape->items;
    shape->has_no_items = call->grouping == SP_BY_LIST && items->count == 0;
    for (int axis = 0; axis < items->ndim; axis++)
        shape->has_no_items |= is_reduced(shape, axis) && items->shape[axis] == 0;
    const int64_t results = call->results[0].out.count;
    /* The kernels for whole arrays cannot report a bad index. */
    shape->has_one_result =
        results == 1 && !sp_call_has_labels(call) && !(call->custom && call->custom->checks_indices);
    shape->has_no_work = results == 0 && !has_labels_to_check(call, shape);
    /* Its plan is for one column, with NULL for the outputs, and a back end only checks the labels. */
    for (int axis = 0; axis < items->ndim && results == 0 && !shape->has_no_work; axis++)
        items->shape[axis] = axis == shape->axis ? items->shape[axis] : 1;
    return STREAMPOL_OK;
}
