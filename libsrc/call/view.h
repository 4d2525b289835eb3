/* A caller's array, checked: no later step can overflow on its shape or its addresses. */
#ifndef SP_CALL_VIEW_H
#define SP_CALL_VIEW_H

#include "call/types.h"
#include "kernels/custom.h"
#include "kernels/grouped.h"

/* Leaves room to add two spans or counts. No address space is this large. */
#define SP_LARGEST_SPAN (INT64_C(1) << 61)

typedef struct sp_view {
    char *first; /* the item at index 0 */
    streampol_device device;
    sp_type type;
    int32_t item_size;
    int32_t ndim;
    int64_t count;
    int64_t shape[STREAMPOL_MAX_DIMS];
    int64_t strides[STREAMPOL_MAX_DIMS]; /* in bytes; 0 where the extent is 1 or the array is empty */
} sp_view;

/* `role` names the operand in an error, as in "the input". */
streampol_status sp_view_read(const streampol_array *array, const char *role, sp_view *view);

/* The same for an operand of a custom op, whose items may be structs. */
streampol_status sp_view_read_any(const streampol_array *array, const char *role, sp_view *view);

/* The same for a one-dimensional array of integers. */
streampol_status sp_view_read_integers(const streampol_array *array, const char *role, sp_view *view);

streampol_status sp_view_require_device(const sp_view *in, const sp_view *other, const char *role);

/* Of a one-dimensional view. */
streampol_status sp_view_require_adjacent(const sp_view *view, sp_type type, const char *role);

static inline sp_labels sp_view_as_labels(const sp_view *view) {
    return (sp_labels){view->first, view->strides[0], view->type};
}

/* The type of the items of streampol_groups' `sorted_keys`. */
static inline sp_type sp_sorted_keys_type(streampol_device device) {
    return device.device_type == STREAMPOL_DEVICE_CPU ? SP_TYPE_I64 : SP_TYPE_I32;
}

sp_custom_type sp_view_custom_type(const sp_view *view);

/* Narrows a one-dimensional or C-contiguous view to its first items. */
streampol_status sp_view_keep_first(sp_view *view, int64_t num_items);

#endif
