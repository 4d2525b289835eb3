#include "kernels/host/grouped/labels.h"

#include <string.h>

#include "kernels/host/cursor.h"

enum { CACHE_LINE = 64, ROWS_AHEAD = 16 };

static int64_t saturated(uint64_t label) {
    return label > INT64_MAX ? INT64_MAX : (int64_t)label;
}

int64_t sp_label_at(const sp_labels *labels, int64_t position) {
    const void *at = (const char *)labels->first + (position * labels->stride);
    switch (labels->type) {
    case SP_TYPE_I8: return *(const int8_t *)at;
    case SP_TYPE_I16: return *(const int16_t *)at;
    case SP_TYPE_I32: return *(const int32_t *)at;
    case SP_TYPE_I64: return *(const int64_t *)at;
    case SP_TYPE_U8: return *(const uint8_t *)at;
    case SP_TYPE_U16: return *(const uint16_t *)at;
    case SP_TYPE_U32: return *(const uint32_t *)at;
    default: return saturated(*(const uint64_t *)at);
    }
}

const int64_t *sp_labels_read(const sp_host_target *target, const sp_labels *labels, int64_t first,
                              int64_t count, sp_label_buffer *buffer) {
    const void *from = (const char *)labels->first + (first * labels->stride);
    if (labels->stride != sp_size_of(labels->type)) {
        const sp_dim row = {count, labels->stride, 0};
        target->gather(buffer->gathered, from, (size_t)sp_size_of(labels->type), &row, 1, 0);
        from = buffer->gathered;
    }
    if (labels->type == SP_TYPE_I64)
        return from;
    if (labels->type == SP_TYPE_U64) {
        for (int64_t i = 0; i < count; i++)
            buffer->wide[i] = saturated(((const uint64_t *)from)[i]);
    } else {
        sp_convert(target, buffer->wide, SP_TYPE_I64, from, labels->type, (size_t)count);
    }
    return buffer->wide;
}

/* These two gather sign bits, which any vector unit can do. */

bool sp_keys_fit(const int64_t *keys, int64_t count, int64_t groups) {
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; i++)
        signs |= ((uint64_t)groups - 1 - (uint64_t)keys[i]) & ~(uint64_t)keys[i];
    return signs >> 63 == 0;
}

static bool offsets_fit(const int64_t *offsets, int64_t count, int64_t before, int64_t rows) {
    if (offsets[0] < before || offsets[count - 1] > rows)
        return false;
    uint64_t signs = 0;
    for (int64_t i = 1; i < count; i++)
        signs |= (uint64_t)offsets[i] | ((uint64_t)offsets[i] - (uint64_t)offsets[i - 1]);
    return signs >> 63 == 0;
}

static bool labels_fit(const sp_grouped *plan, const int64_t *labels, int64_t count, int64_t before) {
    return plan->grouping == SP_BY_KEYS ? sp_keys_fit(labels, count, plan->groups)
                                        : offsets_fit(labels, count, before, plan->reduced_count);
}

int64_t sp_find_bad_label(const sp_host_target *target, const sp_grouped *plan) {
    const int64_t all = plan->grouping == SP_BY_KEYS ? plan->reduced_count : plan->groups + 1;
    sp_label_buffer buffer;
    int64_t before = 0;
    for (int64_t first = 0; first < all; first += SP_LABELS_AT_ONCE) {
        const int64_t count = sp_smaller(SP_LABELS_AT_ONCE, all - first);
        const int64_t *labels = sp_labels_read(target, &plan->labels, first, count, &buffer);
        if (!labels_fit(plan, labels, count, before)) {
            int64_t good = 0;
            while (good < count - 1 && labels_fit(plan, labels + good, 1, before))
                before = labels[good++];
            return first + good;
        }
        before = labels[count - 1];
    }
    return -1;
}

int64_t sp_find_bad_index(const sp_host_target *target, const sp_grouped *plan) {
    sp_label_buffer buffer;
    for (int64_t first = 0; first < plan->reduced_count; first += SP_LABELS_AT_ONCE) {
        const int64_t count = sp_smaller(SP_LABELS_AT_ONCE, plan->reduced_count - first);
        const int64_t *rows = sp_labels_read(target, &plan->index, first, count, &buffer);
        uint64_t signs = 0;
        for (int64_t i = 0; i < count; i++)
            signs |= (uint64_t)rows[i] | ((uint64_t)plan->source_rows - 1 - (uint64_t)rows[i]);
        for (int64_t i = 0; signs >> 63 && i < count; i++)
            if (rows[i] < 0 || rows[i] >= plan->source_rows)
                return first + i;
    }
    return -1;
}

static bool find_starts(const sp_host_target *target, const sp_grouped *plan, int64_t *bounds) {
    const int64_t end = plan->reduced_count;
    sp_label_buffer buffer;
    /* A key's count goes two places on. Its start is then one place on, and grows into its end there. */
    memset(bounds, 0, ((size_t)plan->groups + 2) * sizeof *bounds);
    for (int64_t row = 0; row < end; row += SP_LABELS_AT_ONCE) {
        const int64_t count = sp_smaller(SP_LABELS_AT_ONCE, end - row);
        const int64_t *keys = sp_labels_read(target, &plan->labels, row, count, &buffer);
        if (!sp_keys_fit(keys, count, plan->groups))
            return false;
        for (int64_t i = 0; i < count; i++) {
            sp_fetch_next_block(keys + i, sizeof *keys);
            if (keys[i] >= 0)
                bounds[keys[i] + 2]++;
        }
    }
    for (int64_t key = 1; key < plan->groups; key++)
        bounds[key + 1] += bounds[key];
    return true;
}

/* A Groups has counted the keys already. */
static bool copy_starts(const sp_grouped *plan, int64_t *bounds) {
    const int64_t *known = plan->sorted;
    bounds[0] = 0;
    memcpy(bounds + 1, known, ((size_t)plan->groups + 1) * sizeof *bounds);
    return known[0] >= 0;
}

/* Where a sort puts its rows. */
typedef struct piles {
    int64_t *ends; /* of each key's so far */
    int64_t room;
    char *items, *mask; /* the second may be NULL */
} piles;

/* Some rows. With no `items`, they are their own numbers. */
typedef struct hand {
    const int64_t *keys;
    int64_t first_row, count;
    const char *items, *mask;
    int64_t stride, mask_stride;
} hand;

/* A processor follows a few dozen streams of writes by itself, and there is one for each key. So each write
 * sends for its pile's next cache line. False if the keys are not those that were counted. */
__attribute__((always_inline)) static inline bool deal(piles to, hand from, size_t size, bool has_items,
                                                       bool has_mask) {
    for (int64_t i = 0; i < from.count; i++) {
        const int64_t key = from.keys[i];
        const int64_t row = from.first_row + i;
        sp_fetch_next_block(from.keys + i, sizeof key);
        if (has_items)
            sp_fetch_next_block(from.items + (row * from.stride), from.stride);
        const int64_t later = from.keys[sp_smaller(i + ROWS_AHEAD, from.count - 1)];
        if (later >= 0)
            __builtin_prefetch(to.items + ((size_t)to.ends[later] * size), 1, 3);
        if (key < 0)
            continue;
        const int64_t place = to.ends[key]++;
        if (place >= to.room)
            return false;
        char *at = to.items + ((size_t)place * size);
        __builtin_prefetch((const void *)((uintptr_t)at + CACHE_LINE), 1, 2);
        memcpy(at, has_items ? from.items + (row * from.stride) : (const char *)&row, size);
        if (has_mask) {
            __builtin_prefetch((const void *)((uintptr_t)to.mask + (uintptr_t)place + CACHE_LINE), 1, 2);
            to.mask[place] = from.mask[row * from.mask_stride];
        }
    }
    return true;
}

static bool deal_any(piles to, hand from, int64_t size) {
    if (!from.items)
        return deal(to, from, sizeof(int64_t), false, false);
    switch (size) {
    case 1: return deal(to, from, 1, true, to.mask);
    case 2: return deal(to, from, 2, true, to.mask);
    case 4: return deal(to, from, 4, true, to.mask);
    case 8: return deal(to, from, 8, true, to.mask);
    default: return deal(to, from, 16, true, to.mask);
    }
}

bool sp_sort_by_key(const sp_host_target *target, const sp_grouped *plan, sp_sorted what, int64_t *bounds,
                    void *sorted) {
    if (!(plan->sorted ? copy_starts(plan, bounds) : find_starts(target, plan, bounds)))
        return false;
    const int64_t size = sp_size_of(plan->item);
    const int64_t rows = plan->reduced_count;
    const sp_companion *where = &plan->companions[SP_WHERE];
    const piles to = {bounds + 1, rows, sorted,
                      what == SP_SORTED_ITEMS_AND_MASK ? (char *)sorted + (rows * size) : NULL};
    hand from = {.items = what == SP_SORTED_ROWS ? NULL : plan->in,
                 .mask = where->first,
                 .stride = plan->reduced.dims[0].stride,
                 .mask_stride = to.mask ? where->reduced[0] : 0};
    sp_label_buffer buffer;
    for (; from.first_row < rows; from.first_row += from.count) {
        from.count = sp_smaller(SP_LABELS_AT_ONCE, rows - from.first_row);
        from.keys = sp_labels_read(target, &plan->labels, from.first_row, from.count, &buffer);
        if (!sp_keys_fit(from.keys, from.count, plan->groups) || !deal_any(to, from, size))
            return false;
    }
    return !plan->sorted || memcmp(bounds, plan->sorted, ((size_t)plan->groups + 1) * sizeof *bounds) == 0;
}
