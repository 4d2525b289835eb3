#include "kernels/host/cursor.h"

#include "kernels/host/cast.h"
#include "kernels/matrix.h"

int64_t sp_index_at(const sp_layout *layout, int64_t position) {
    int64_t index = 0;
    int32_t d = 0;
    for (; d < layout->ndim - 1; d++) {
        index += position % layout->dims[d].extent * layout->dims[d].index_stride;
        position /= layout->dims[d].extent;
    }
    return index + (position * layout->dims[d].index_stride);
}

void sp_cursor_gather(sp_cursor *at, const sp_layout *layout, const sp_host_target *target, const char *in,
                      size_t item_size, int64_t count, void *to) {
    for (char *next = to; count > 0;) {
        const char *from = in + at->offset;
        sp_dim row = layout->dims[0];
        int64_t rows = 1;
        if (layout->ndim > 1 && at->steps[0] == 0 && count >= row.extent) {
            rows = sp_smaller(count / row.extent, layout->dims[1].extent - at->steps[1]);
            target->gather(next, from, item_size, &row, (size_t)rows, layout->dims[1].stride);
            sp_cursor_advance(at, layout, 1, rows);
        } else {
            row.extent = sp_smaller(count, row.extent - at->steps[0]);
            target->gather(next, from, item_size, &row, 1, 0);
            sp_cursor_advance(at, layout, 0, row.extent);
        }
        next += (size_t)(rows * row.extent) * item_size;
        count -= rows * row.extent;
    }
}

void sp_convert(const sp_host_target *target, void *to, sp_type value, const void *from, sp_type item,
                size_t count) {
    if (value == SP_TYPE_C128 && item < SP_TYPE_C64) {
        double *parts = to;
        sp_convert(target, parts, SP_TYPE_F64, from, item, count);
        for (size_t i = count; i-- > 0;) {
            parts[2 * i] = parts[i];
            parts[(2 * i) + 1] = 0;
        }
    } else if (SP_IS_FLOAT8(item) || (value == SP_TYPE_F32 && item < SP_TYPE_F16)) {
        sp_host_widen_small(to, value, from, item, count);
    } else {
        /* An unsigned item that int64 holds has the same bits as a uint64. */
        const bool is_unsigned = item == SP_TYPE_B8 || sp_widest_of(item) == SP_TYPE_U64;
        target->widen(to, value == SP_TYPE_I64 && is_unsigned ? SP_TYPE_U64 : value, from, item, count);
    }
}
