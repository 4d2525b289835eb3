#include "backend/cuda/plan/twins.h"

#include "backend/cuda/plan/passes.h"
#include "backend/type_info.h"
#include "kernels/cuda/leaves.h"
#include "kernels/matrix.h"

#define IS_PAIR(F, VALUE) || (folds == 1U << SP_FOLD_##F && value == SP_TYPE_##VALUE)
#define HAS_TWINS(F) SP_TWINS_##F(IS_PAIR)

static bool has_twin_kernels(uint32_t folds, sp_type value) {
    return false SP_FOLDS(HAS_TWINS);
}

bool sp_suits_twins(const sp_grouped *grouped, const sp_route *route) {
    if (grouped->grouping != SP_BY_AXES || grouped->custom || route->exact || route->has_operands ||
        grouped->skip_nan)
        return false;
    /* Floats along several axes would get other bits at an address that rules twins out. */
    if (grouped->reduced.ndim > 1 &&
        SP_IS_ORDERED(grouped->outputs[__builtin_ctz(route->outputs)].fold, route->value))
        return false;
    const int64_t size = sp_types[grouped->item].size;
    const sp_dim results = grouped->kept.dims[0];
    if (size > 2 || results.stride != size || results.extent % 2 != 0 ||
        !has_twin_kernels(sp_route_folds(grouped, route), route->value))
        return false;
    for (int i = 0; i < grouped->num_outputs; i++) {
        const sp_output *output = &grouped->outputs[i];
        /* A thread's two stores are slower than two threads', which shows where the results outweigh the
         * items. */
        if (route->outputs >> i & 1 && (output->strides[0] != output->finish.out_size ||
                                        grouped->reduced_count * size < output->finish.out_size))
            return false;
    }
    uint64_t offsets = (uintptr_t)grouped->in;
    for (int d = 1; d < grouped->kept.ndim; d++)
        offsets |= (uint64_t)grouped->kept.dims[d].stride;
    for (int d = 0; d < grouped->reduced.ndim; d++)
        offsets |= (uint64_t)grouped->reduced.dims[d].stride;
    return offsets % (uint64_t)(2 * size) == 0;
}

void sp_as_twins(const sp_grouped *grouped, sp_grouped *twins) {
    *twins = *grouped;
    twins->item = sp_types[grouped->item].size == 2 ? SP_TYPE_U32 : SP_TYPE_U16;
    twins->kept.dims[0].extent /= 2;
    twins->kept.dims[0].stride *= 2;
    twins->kept_count /= 2;
    for (int i = 0; i < twins->num_outputs; i++)
        twins->outputs[i].strides[0] *= 2;
}
