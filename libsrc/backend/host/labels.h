/* A host call's offsets, keys and index: the error for a bad one, and the sort. */
#ifndef SP_BACKEND_HOST_LABELS_H
#define SP_BACKEND_HOST_LABELS_H

#include "kernels/grouped.h"
#include "kernels/host/grouped/labels.h"

streampol_status sp_host_check_labels(const sp_host_target *target, const sp_grouped *plan);

streampol_status sp_host_check_index(const sp_host_target *target, const sp_grouped *plan);

/* `*bounds` starts with the `groups` + 1 boundaries of the sorted rows. It is the plan's own, if that has it.
 */
streampol_status sp_host_sort_keys(const sp_host_target *target, const sp_grouped *plan, sp_sorted what,
                                   const int64_t **bounds);
/* `bounds` may be NULL. */
void sp_host_free_sort(const sp_grouped *plan, const int64_t *bounds);

static inline const int64_t *sp_host_sorted_rows(const sp_grouped *plan, const int64_t *bounds) {
    return bounds + plan->groups + 2;
}

/* Does a plan that has a `sorting`. */
streampol_status sp_host_keep_sort(const sp_host_target *target, const sp_grouped *plan);

#endif
