#include "kernels/host/grouped/labels.h"

#include <string.h>

#include "kernels/host/cursor.h"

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
        for (int64_t i = 0; i < count; i++)
            if (keys[i] >= 0)
                bounds[keys[i] + 2]++;
    }
    for (int64_t key = 1; key < plan->groups; key++)
        bounds[key + 1] += bounds[key];
    return true;
}

static inline void deal(char *sorted, int64_t *ends, const int64_t *keys, int64_t count, const char *from,
                        int64_t stride, size_t size) {
    for (int64_t i = 0; i < count; i++)
        if (keys[i] >= 0)
            memcpy(sorted + ((size_t)ends[keys[i]]++ * size), from + (i * stride), size);
}

bool sp_sort_by_key(const sp_host_target *target, const sp_grouped *plan, sp_sorted what, int64_t *bounds,
                    void *sorted) {
    if (!find_starts(target, plan, bounds))
        return false;
    const int64_t stride = plan->reduced.dims[0].stride;
    sp_label_buffer buffer;
    for (int64_t row = 0; row < plan->reduced_count; row += SP_LABELS_AT_ONCE) {
        const int64_t count = sp_smaller(SP_LABELS_AT_ONCE, plan->reduced_count - row);
        const int64_t *keys = sp_labels_read(target, &plan->labels, row, count, &buffer);
        if (what == SP_SORTED_ROWS) {
            for (int64_t i = 0; i < count; i++)
                if (keys[i] >= 0)
                    ((int64_t *)sorted)[bounds[keys[i] + 1]++] = row + i;
            continue;
        }
        const char *from = (const char *)plan->in + (row * stride);
        switch (sp_size_of(plan->item)) {
        case 1: deal(sorted, bounds + 1, keys, count, from, stride, 1); break;
        case 2: deal(sorted, bounds + 1, keys, count, from, stride, 2); break;
        case 4: deal(sorted, bounds + 1, keys, count, from, stride, 4); break;
        case 8: deal(sorted, bounds + 1, keys, count, from, stride, 8); break;
        default: deal(sorted, bounds + 1, keys, count, from, stride, 16);
        }
    }
    return true;
}
