#include "call/shape.h"

#include <inttypes.h>
#include <string.h>

#include "backend/custom_op.h"
#include "base/error.h"
#include "base/writer.h"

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

static streampol_status read_groups(const sp_call *call, sp_shape *shape) {
    shape->reduced_axes = 1;
    if (call->in.ndim == 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s divide axis 0, and the input has no axis",
                       sp_call_labels_name(call));
    if (call->grouping == SP_BY_OFFSETS) {
        if (call->labels.count == 0)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "there are no offsets: n segments have n + 1");
        shape->groups = call->labels.count - 1;
        return STREAMPOL_OK;
    }
    if (call->grouping == SP_BY_KEYS && call->labels.count != call->in.shape[0])
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "there are %" PRId64 " keys for the input's %" PRId64 " rows",
                       call->labels.count, call->in.shape[0]);
    return STREAMPOL_OK;
}

streampol_status sp_shape_read(const sp_call *call, sp_shape *shape) {
    *shape = (sp_shape){.groups = 1, .has_no_items = call->grouping == SP_BY_LIST && call->in.count == 0};
    return sp_call_has_labels(call) ? read_groups(call, shape) : read_axes(call, shape);
}

int sp_shape_of_result(const sp_call *call, const sp_shape *shape, bool keeps_dims, int64_t *extents) {
    int ndim = 0;
    for (int axis = 0; axis < call->in.ndim; axis++)
        if (!is_reduced(shape, axis) || keeps_dims || sp_call_has_labels(call))
            extents[ndim++] = is_reduced(shape, axis) ? shape->groups : call->in.shape[axis];
    return ndim;
}

static streampol_status take_groups_from_output(const sp_call *call, sp_shape *shape) {
    const sp_view *first_out = &call->results[0].out;
    if (first_out->ndim == 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output has the wrong shape: it needs a row for each %s",
                       call->grouping == SP_BY_KEYS ? "key" : "segment");
    shape->groups = first_out->shape[0];
    return STREAMPOL_OK;
}

static streampol_status refuse_shape(const sp_call *call, int result, const int64_t *wanted, int ndim) {
    const sp_view *out = &call->results[result].out;
    char message[SP_ERROR_CAPACITY];
    sp_writer text = {.end = message, .room = sizeof message};
    sp_write(&text, "%s has the wrong shape: ", sp_call_role(call, result).text);
    sp_write_shape(&text, out->shape, out->ndim);
    sp_write(&text, ", where the result has ");
    sp_write_shape(&text, wanted, ndim);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s", message);
}

static bool has_shape(const sp_view *view, const int64_t *shape, int ndim) {
    return view->ndim == ndim && memcmp(view->shape, shape, (size_t)ndim * sizeof *shape) == 0;
}

static void insert_reduced_axes(const sp_shape *shape, int ndim, sp_view *out) {
    int from = out->ndim;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        from -= !is_reduced(shape, axis);
        out->shape[axis] = is_reduced(shape, axis) ? 1 : out->shape[from];
        out->strides[axis] = is_reduced(shape, axis) ? 0 : out->strides[from];
    }
    out->ndim = ndim;
}

static streampol_status check_outputs(sp_call *call, const sp_shape *shape) {
    const sp_view *in = &call->in;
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
        if (ndim == 0 || has_shape(out, full, in->ndim))
            continue;
        if (!has_shape(out, squeezed, ndim))
            return refuse_shape(call, i, squeezed, ndim);
        insert_reduced_axes(shape, in->ndim, out);
    }
    return STREAMPOL_OK;
}

static bool has_labels_to_check(const sp_call *call, const sp_shape *shape) {
    if (call->grouping == SP_BY_BOUNDS)
        return shape->groups > 0;
    return sp_call_has_labels(call) && call->labels.count > 0;
}

streampol_status sp_shape_check(sp_call *call, sp_shape *shape) {
    SP_TRY(sp_shape_read(call, shape));
    if (sp_shape_needs_groups(call))
        SP_TRY(take_groups_from_output(call, shape));
    SP_TRY(check_outputs(call, shape));
    for (int axis = 0; axis < call->in.ndim; axis++)
        shape->has_no_items |= is_reduced(shape, axis) && call->in.shape[axis] == 0;
    const int64_t results = call->results[0].out.count;
    /* The kernels for whole arrays cannot report a bad index. */
    shape->has_one_result =
        results == 1 && !sp_call_has_labels(call) && !(call->custom && call->custom->checks_indices);
    shape->has_no_work = results == 0 && !has_labels_to_check(call, shape);
    /* Its plan is for one column, with NULL for the outputs, and a back end only checks the labels. */
    for (int axis = 1; axis < call->in.ndim && results == 0 && !shape->has_no_work; axis++)
        call->in.shape[axis] = 1;
    return STREAMPOL_OK;
}
