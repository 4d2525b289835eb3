/* Lays out the second half of a softmax. */
#ifndef SP_BACKEND_SHARES_H
#define SP_BACKEND_SHARES_H

#include "kernels/shares.h"

static inline size_t sp_normalizer_bytes(const sp_grouped *plan) {
    return (size_t)(plan->groups * plan->outputs[0].group_stride);
}

void sp_shares_plan(const sp_grouped *plan, const void *normalizers, sp_shares *shares);

#endif
