#include "call/broadcast.h"

#include "base/error.h"
#include "base/writer.h"

/* The operand's axes are `axes` of the items, or with NULL the last ones. False if an extent does not fit. */
static bool spread(sp_view *operand, const sp_view *items, const int32_t *axes) {
    sp_view wide = *operand;
    wide.ndim = items->ndim;
    for (int axis = 0; axis < items->ndim; axis++) {
        wide.shape[axis] = 1;
        wide.strides[axis] = 0;
    }
    for (int own = 0; own < operand->ndim; own++) {
        const int given = axes ? axes[own] : own - operand->ndim;
        const int axis = given < 0 ? given + items->ndim : given;
        if (operand->shape[own] != items->shape[axis] && (axes || operand->shape[own] != 1))
            return false;
        wide.shape[axis] = operand->shape[own];
        wide.strides[axis] = operand->strides[own];
    }
    *operand = wide;
    return true;
}

static streampol_status refuse(const char *subject, const sp_view *operand, const sp_view *items,
                               const char *rule) {
    char message[SP_ERROR_CAPACITY];
    sp_writer text = {.end = message, .room = sizeof message};
    sp_write(&text, "%s the shape ", subject);
    sp_write_shape(&text, operand->shape, operand->ndim);
    sp_write(&text, ", and the items have ");
    sp_write_shape(&text, items->shape, items->ndim);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s: %s", message, rule);
}

streampol_status sp_broadcast_where(sp_view *where, const sp_view *items) {
    if (where->ndim <= items->ndim && spread(where, items, NULL))
        return STREAMPOL_OK;
    return refuse("`where` has", where, items,
                  "it must broadcast to theirs, so a mask of rows needs an extent of 1 for the other axes");
}

streampol_status sp_broadcast_weights(sp_view *weights, const sp_view *items, const int32_t *axes,
                                      size_t num_axes) {
    if (weights->ndim == items->ndim
            ? spread(weights, items, NULL)
            : axes && (size_t)weights->ndim == num_axes && spread(weights, items, axes))
        return STREAMPOL_OK;
    return refuse(
        "the weights have", weights, items,
        "weights need the same axes, of which some may have extent 1, or just those that `axis`, keys or "
        "offsets reduce");
}
