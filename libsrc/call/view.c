#include "call/view.h"

#include <inttypes.h>

#include "backend/device.h"
#include "base/error.h"

static streampol_status read_shape(const streampol_array *array, const char *role, sp_view *view) {
    if (array->ndim < 0 || array->ndim > STREAMPOL_MAX_DIMS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has %d dimensions, and the limit is %d", role, array->ndim,
                       STREAMPOL_MAX_DIMS);
    if (array->ndim > 0 && !array->shape)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has %d dimensions but no shape", role, array->ndim);
    view->ndim = array->ndim;
    view->count = 1;
    bool is_empty = false;
    bool too_many = false;
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t extent = array->shape[axis];
        if (extent < 0)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has extent %" PRId64 " on axis %d", role, extent, axis);
        view->shape[axis] = extent;
        is_empty |= extent == 0;
        too_many |= __builtin_mul_overflow(view->count, extent, &view->count);
    }
    if (!is_empty && (too_many || view->count > SP_LARGEST_SPAN))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has more than 2^61 items", role);
    return STREAMPOL_OK;
}

static streampol_status read_strides(const streampol_array *array, const char *role, sp_view *view) {
    uint64_t size = (uint64_t)view->item_size;
    uint64_t packed = 1;
    int64_t span = 0;
    for (int axis = view->ndim - 1; axis >= 0; axis--) {
        view->strides[axis] = 0;
        if (view->count == 0 || view->shape[axis] == 1)
            continue;
        /* Modulo 2^64: some producers turn a negative byte stride into a huge positive item stride. */
        int64_t stride = (int64_t)((array->strides ? (uint64_t)array->strides[axis] : packed) * size);
        packed *= (uint64_t)view->shape[axis];
        int64_t reach;
        if (__builtin_mul_overflow(stride, (stride < 0 ? -1 : 1) * (view->shape[axis] - 1), &reach) ||
            reach > SP_LARGEST_SPAN - span)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has strides that reach past any memory", role);
        span += reach;
        view->strides[axis] = stride;
    }
    return STREAMPOL_OK;
}

/* All but the type. */
static streampol_status read_place(const streampol_array *array, const char *role, sp_view *view) {
    if (sp_device_resolve(array->device, &view->device) != STREAMPOL_OK)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s is on an unusable device: %s", role,
                       streampol_last_error());
    SP_TRY(read_shape(array, role, view));
    SP_TRY(read_strides(array, role, view));
    view->first = NULL;
    if (view->count == 0)
        return STREAMPOL_OK;
    if (!array->data)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s has items but its data pointer is NULL", role);
    view->first = (char *)array->data + array->byte_offset;
    const sp_type_info *type = &sp_types[view->type];
    if (((uintptr_t)view->first & (type->alignment - 1U)) != 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s is misaligned: %s needs a multiple of %d, and it is at %p",
                       role, type->name, type->alignment, (void *)view->first);
    return STREAMPOL_OK;
}

streampol_status sp_view_read(const streampol_array *array, const char *role, sp_view *view) {
    SP_TRY(sp_type_from_dtype(array->dtype, role, &view->type));
    view->item_size = sp_types[view->type].size;
    return read_place(array, role, view);
}

streampol_status sp_view_read_any(const streampol_array *array, const char *role, sp_view *view) {
    if (!sp_dtype_is_struct(array->dtype)) {
        SP_TRY(sp_view_read(array, role, view));
        if (SP_IS_FLOAT8(view->type))
            return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s is %s, which a custom op does not support", role,
                           sp_types[view->type].name);
        return STREAMPOL_OK;
    }
    if (array->dtype.lanes == 0 || array->dtype.lanes > STREAMPOL_MAX_STRUCT_BYTES)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s has structs of %d bytes, and a struct may have 1 to %d",
                       role, array->dtype.lanes, STREAMPOL_MAX_STRUCT_BYTES);
    view->type = SP_TYPE_STRUCT;
    view->item_size = array->dtype.lanes;
    return read_place(array, role, view);
}

sp_custom_type sp_view_custom_type(const sp_view *view) {
    /* Every stride is a multiple of the size. */
    const uintptr_t bits = (uintptr_t)view->first | (uintptr_t)view->item_size | 16;
    return (sp_custom_type){view->type, view->item_size, (int32_t)(bits & -bits)};
}

streampol_status sp_view_read_integers(const streampol_array *array, const char *role, sp_view *view) {
    SP_TRY(sp_view_read(array, role, view));
    if (sp_types[view->type].kind != SP_KIND_INTEGER)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s must be integers, not %s", role, sp_types[view->type].name);
    if (view->ndim != 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must have one dimension, not %d", role, view->ndim);
    return STREAMPOL_OK;
}

streampol_status sp_view_require_device(const sp_view *in, const sp_view *other, const char *role) {
    if (sp_device_equal(in->device, other->device))
        return STREAMPOL_OK;
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "the input is on device %s but %s is on device %s",
                   sp_device_label(in->device).text, role, sp_device_label(other->device).text);
}

streampol_status sp_view_require_adjacent(const sp_view *view, sp_type type, const char *role) {
    if (view->type != type)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s must be %s, not %s", role, sp_types[type].name,
                       sp_types[view->type].name);
    if (view->count > 1 && view->strides[0] != view->item_size)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the items of %s must be adjacent", role);
    return STREAMPOL_OK;
}

static bool is_c_contiguous(const sp_view *view) {
    int64_t packed = view->item_size;
    for (int axis = view->ndim - 1; axis >= 0 && view->count > 0; axis--) {
        if (view->shape[axis] > 1 && view->strides[axis] != packed)
            return false;
        packed *= view->shape[axis];
    }
    return true;
}

streampol_status sp_view_keep_first(sp_view *view, int64_t num_items) {
    if (num_items < 0 || num_items > view->count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_items is %" PRId64 ", but the input has %" PRId64 " items",
                       num_items, view->count);
    if (view->ndim != 1) {
        if (!is_c_contiguous(view))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_items needs a one-dimensional or C-contiguous input");
        view->ndim = 1;
        view->strides[0] = view->item_size;
    }
    view->shape[0] = view->count = num_items;
    if (num_items <= 1)
        view->strides[0] = 0;
    return STREAMPOL_OK;
}
