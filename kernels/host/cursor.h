/* A place among the items of a layout, and the ways to get items from there to adjacent places. */
#ifndef SP_KERNELS_HOST_CURSOR_H
#define SP_KERNELS_HOST_CURSOR_H

#include "kernels/host/kernels.h"

typedef struct sp_cursor {
    int64_t offset; /* in bytes */
    int64_t steps[STREAMPOL_MAX_DIMS];
} sp_cursor;

/* `position` counts the items with the first dimension running fastest. */
static inline void sp_cursor_seek(sp_cursor *at, const sp_layout *layout, int64_t position) {
    at->offset = 0;
    int32_t d = 0;
    for (; d < layout->ndim - 1; d++) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a layout that is read has items
        at->steps[d] = position % layout->dims[d].extent;
        at->offset += at->steps[d] * layout->dims[d].stride;
        position /= layout->dims[d].extent;
    }
    at->steps[d] = position;
    at->offset += position * layout->dims[d].stride;
}

/* Takes `steps` steps along dimension `d`, at most to its end. */
static inline void sp_cursor_advance(sp_cursor *at, const sp_layout *layout, int32_t d, int64_t steps) {
    for (; d < layout->ndim; d++, steps = 1) {
        const sp_dim *dim = &layout->dims[d];
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the seek has set it
        if (at->steps[d] + steps < dim->extent) {
            at->steps[d] += steps;
            at->offset += steps * dim->stride;
            return;
        }
        at->offset -= at->steps[d] * dim->stride;
        at->steps[d] = 0;
    }
}

static inline int64_t sp_offset_at(const sp_layout *layout, int64_t position) {
    sp_cursor at;
    sp_cursor_seek(&at, layout, position);
    return at.offset;
}

int64_t sp_index_at(const sp_layout *layout, int64_t position);

/* Copies the next `count` items, and moves past them. */
void sp_cursor_gather(sp_cursor *at, const sp_layout *layout, const sp_host_target *target, const char *in,
                      size_t item_size, int64_t count, void *to);

/* The target's `widen`, for items of a lower kind than `value` too. */
void sp_convert(const sp_host_target *target, void *to, sp_type value, const void *from, sp_type item,
                size_t count);

#endif
