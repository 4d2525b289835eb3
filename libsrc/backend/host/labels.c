#include "backend/host/labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "kernels/spoil.h"

typedef struct number {
    char text[24];
} number;

static number label_text(const sp_labels *labels, int64_t position) {
    number label;
    if (labels->type == SP_TYPE_U64)
        (void)snprintf(label.text, sizeof label.text, "%" PRIu64,
                       *(const uint64_t *)((const char *)labels->first + (position * labels->stride)));
    else
        (void)snprintf(label.text, sizeof label.text, "%" PRId64, sp_label_at(labels, position));
    return label;
}

streampol_status sp_host_check_labels(const sp_host_target *target, const sp_grouped *plan) {
    const int64_t bad = sp_find_bad_label(target, plan);
    if (bad < 0)
        return STREAMPOL_OK;
    const number label = label_text(&plan->labels, bad);
    if (plan->grouping == SP_BY_KEYS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "keys[%" PRId64 "] is %s, a key past the output's %" PRId64 " rows", bad, label.text,
                       plan->groups);
    const int64_t offset = sp_label_at(&plan->labels, bad);
    if (offset < 0 || offset > plan->reduced_count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "offsets[%" PRId64 "] is %s, outside the input's %" PRId64 " rows", bad, label.text,
                       plan->reduced_count);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "offsets[%" PRId64 "] is %s, after %s: offsets must not decrease",
                   bad, label.text, label_text(&plan->labels, bad - 1).text);
}

streampol_status sp_host_check_index(const sp_host_target *target, const sp_grouped *plan) {
    const int64_t bad = plan->index.first ? sp_find_bad_index(target, plan) : -1;
    if (bad < 0)
        return STREAMPOL_OK;
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "index[%" PRId64 "] is %s, outside the input's %" PRId64 " rows",
                   bad, label_text(&plan->index, bad).text, plan->source_rows);
}

/* After a sort has met a bad key. */
static streampol_status refuse_keys(const sp_host_target *target, const sp_grouped *plan) {
    SP_TRY(sp_host_check_labels(target, plan));
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "the keys have changed since their sort began");
}

/* A sort writes all of its fresh memory, at as many places as there are keys. With small pages, their faults
 * and the misses of the TLB take longer than the sort. */
static void ask_for_huge_pages(void *memory, size_t bytes) {
    const size_t huge = 2 << 20;
    const size_t skipped = -(uintptr_t)memory % huge;
    if (bytes >= skipped + (2 * huge))
        (void)madvise((char *)memory + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
}

streampol_status sp_host_sort_keys(const sp_host_target *target, const sp_grouped *plan, sp_sorted what,
                                   const int64_t **bounds) {
    if (plan->sorted && what == SP_SORTED_ROWS) {
        *bounds = plan->sorted;
        return **bounds < 0 ? refuse_keys(target, plan) : STREAMPOL_OK;
    }
    const int64_t size = what == SP_SORTED_ROWS ? (int64_t)sizeof(int64_t)
                                                : sp_size_of(plan->item) + (what == SP_SORTED_ITEMS_AND_MASK);
    size_t bytes;
    size_t bounds_bytes;
    const bool is_too_large =
        __builtin_mul_overflow(plan->reduced_count, size, &bytes) ||
        __builtin_mul_overflow((uint64_t)plan->groups + 2, sizeof **bounds, &bounds_bytes) ||
        __builtin_add_overflow(bytes, bounds_bytes, &bytes);
    int64_t *made = is_too_large ? NULL : malloc(bytes);
    if (!made)
        return SP_FAIL_MEMORY("sorting the keys");
    ask_for_huge_pages(made, bytes);
    if (!sp_sort_by_key(target, plan, what, made, made + plan->groups + 2)) {
        free(made);
        return refuse_keys(target, plan);
    }
    *bounds = made;
    return STREAMPOL_OK;
}

void sp_host_free_sort(const sp_grouped *plan, const int64_t *bounds) {
    if (bounds != plan->sorted)
        free((void *)bounds);
}

streampol_status sp_host_keep_sort(const sp_host_target *target, const sp_grouped *plan) {
    const sp_sorting *to = &plan->sorting;
    int64_t *bounds = to->sorted;
    int64_t *rows = bounds + plan->groups + 2;
    if (!sp_sort_by_key(target, plan, SP_SORTED_ROWS, bounds, rows)) {
        bounds[0] = -1;
        return refuse_keys(target, plan);
    }
    sp_labels row_ids = to->row_ids;
    row_ids.type =
        row_ids.type == SP_TYPE_U64 ? SP_TYPE_I64 : row_ids.type; /* the same bits, with none saturated */
    int64_t *counts = plan->outputs[0].finish.out;
    for (int64_t key = 0; key < plan->groups; key++) {
        counts[key] = bounds[key + 1] - bounds[key];
        int64_t id[] = {row_ids.first ? 0 : key, 0};
        if (row_ids.first && counts[key] > 0)
            id[0] = sp_label_at(&row_ids, rows[bounds[key]]);
        if (to->ids)
            sp_store_fill((char *)to->ids + (key * to->id_size), to->id_size, id);
    }
    return STREAMPOL_OK;
}
