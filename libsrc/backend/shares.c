#include "backend/shares.h"

#include <stdlib.h>

/* A broadcast dimension goes outermost. */
static uint64_t depth(sp_share_dim dim) {
    return dim.in == 0 ? UINT64_MAX : (uint64_t)llabs(dim.in);
}

static void insert(sp_shares *shares, sp_share_dim dim, bool is_rows) {
    int at = shares->ndim++;
    for (; at > 0 && depth(shares->dims[at - 1]) > depth(dim); at--)
        shares->dims[at] = shares->dims[at - 1];
    shares->dims[at] = dim;
    shares->row_dim = is_rows ? at : shares->row_dim;
}

void sp_shares_plan(const sp_grouped *plan, const void *normalizers, sp_shares *shares) {
    const sp_companion *out = &plan->companions[SP_SHARES];
    const sp_output *output = &plan->outputs[0];
    *shares = (sp_shares){.in = plan->in,
                          .normalizers = normalizers,
                          .out = out->first,
                          .count = plan->kept_count * plan->reduced_count,
                          .labels = plan->labels,
                          .groups = plan->groups,
                          .group_stride = output->group_stride,
                          .grouping = plan->grouping,
                          .item = plan->item,
                          .value = output->value,
                          .out_type = out->type,
                          .is_log = output->finish.op == SP_OP_LOG_SOFTMAX,
                          .row_dim = -1};
    for (int d = 0; d < plan->kept.ndim && plan->kept_count > 1; d++) {
        const sp_dim dim = plan->kept.dims[d];
        insert(shares, (sp_share_dim){dim.extent, dim.stride, out->kept[d], output->strides[d]}, false);
    }
    for (int d = 0; d < plan->reduced.ndim; d++) {
        const sp_dim dim = plan->reduced.dims[d];
        if (dim.extent == 1 && shares->ndim > 0) /* its row is 0, as if the labels divided none */
            continue;
        insert(shares, (sp_share_dim){dim.extent, dim.stride, out->reduced[d], 0},
               plan->grouping != SP_BY_AXES);
    }
}
