/* A host call's offsets and keys: the error for a bad one, and the sort. */
#ifndef SP_BACKEND_HOST_LABELS_H
#define SP_BACKEND_HOST_LABELS_H

#include "kernels/grouped.h"
#include "kernels/host/grouped/labels.h"

streampol_status sp_host_check_labels(const sp_host_target *target, const sp_grouped *plan);

/* `*bounds` is to be freed. It starts with the `groups` + 1 boundaries of the sorted rows. */
streampol_status sp_host_sort_keys(const sp_host_target *target, const sp_grouped *plan, sp_sorted what,
                                   int64_t **bounds);

static inline int64_t *sp_host_sorted_rows(const sp_grouped *plan, int64_t *bounds) {
    return bounds + plan->groups + 2;
}

#endif
