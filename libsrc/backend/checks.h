/* What a back end has to check in a planned call. */
#ifndef SP_BACKEND_CHECKS_H
#define SP_BACKEND_CHECKS_H

#include "kernels/custom.h"
#include "kernels/grouped.h"

/* Whether it reads offsets, keys or indices, which may be bad. */
static inline bool sp_has_checks(const sp_grouped *plan) {
    return (plan->grouping != SP_BY_AXES && plan->grouping != SP_BY_LIST) ||
           (plan->custom && plan->custom->checks_indices);
}

/* Where the output has no items, checking the labels is all the work. */
static inline bool sp_has_results(const sp_grouped *plan) {
    return plan->outputs[0].finish.out != NULL;
}

#endif
