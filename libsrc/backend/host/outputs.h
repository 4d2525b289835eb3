/* Finds one result among a host call's outputs. */
#ifndef SP_BACKEND_HOST_OUTPUTS_H
#define SP_BACKEND_HOST_OUTPUTS_H

#include "kernels/grouped.h"

/* `place` counts along the kept dimensions. */
static inline char *sp_host_result_at(const sp_grouped *plan, const sp_output *output, int64_t group,
                                      int64_t place) {
    int64_t offset = group * output->group_stride;
    for (int d = 0; d < plan->kept.ndim; d++) {
        offset += place % plan->kept.dims[d].extent * output->strides[d];
        place /= plan->kept.dims[d].extent;
    }
    return (char *)output->finish.out + offset;
}

#endif
