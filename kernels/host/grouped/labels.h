/* Reads, checks and sorts offsets and keys. A uint64 past int64's range reads as INT64_MAX. */
#ifndef SP_KERNELS_HOST_GROUPED_LABELS_H
#define SP_KERNELS_HOST_GROUPED_LABELS_H

#include "kernels/grouped.h"
#include "kernels/host/kernels.h"

enum { SP_LABELS_AT_ONCE = 512 };

typedef struct sp_label_buffer {
    int64_t wide[SP_LABELS_AT_ONCE], gathered[SP_LABELS_AT_ONCE];
} sp_label_buffer;

/* For a loop over one block whose scattered writes would hide its reads from the processor: sends for the
 * same place in the next block. It may be past the array's end. */
static inline void sp_fetch_next_block(const void *at, int64_t stride) {
    __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)(stride * SP_LABELS_AT_ONCE)), 0, 2);
}

int64_t sp_label_at(const sp_labels *labels, int64_t position);

/* At most SP_LABELS_AT_ONCE of them: in place, or in the buffer. */
const int64_t *sp_labels_read(const sp_host_target *target, const sp_labels *labels, int64_t first,
                              int64_t count, sp_label_buffer *buffer);

bool sp_keys_fit(const int64_t *keys, int64_t count, int64_t groups);

/* The position of the plan's first bad offset or key, or -1. */
int64_t sp_find_bad_label(const sp_host_target *target, const sp_grouped *plan);

/* The same for its index. */
int64_t sp_find_bad_index(const sp_host_target *target, const sp_grouped *plan);

/* What a sort moves: the rows' numbers as int64, or the items of rows that have only one. The bytes of
 * `where` may follow those, from the place that is past the input's last row. */
typedef enum sp_sorted { SP_SORTED_ROWS, SP_SORTED_ITEMS, SP_SORTED_ITEMS_AND_MASK } sp_sorted;

/* Fills `sorted`, by key and then by row, and puts the `groups` + 1 boundaries in `bounds`, which has room
 * for one more. False if a key is bad, or has changed since the plan's own sort. */
bool sp_sort_by_key(const sp_host_target *target, const sp_grouped *plan, sp_sorted what, int64_t *bounds,
                    void *sorted);

#endif
