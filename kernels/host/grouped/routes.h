/* The host's routes through a grouped plan. */
#ifndef SP_KERNELS_HOST_GROUPED_ROUTES_H
#define SP_KERNELS_HOST_GROUPED_ROUTES_H

#include "kernels/host/grouped/job.h"

extern const sp_host_route sp_by_runs, sp_by_sorted_runs, sp_by_columns, sp_by_sorted_columns,
    sp_by_sorted_rows, sp_by_tables, sp_by_list, sp_by_loader, sp_by_sorted_blocks;

/* Whether adjacent results are nearer in memory than the items of one. */
bool sp_has_columns(const sp_grouped *plan);

/* `*outputs` has a bit for each output that is still to do, and keeps those that share the next job. */
const sp_host_route *sp_host_choose_route(const sp_grouped *plan, uint32_t *outputs);

static inline uint32_t sp_all_outputs(const sp_grouped *plan) {
    return (uint32_t)((UINT64_C(1) << plan->num_outputs) - 1);
}

#endif
