/* The arguments of kernels/cuda/load/operands.cuh. */
#include "backend/cuda/grouped/families.h"

/* A digit that counts leaves has no stride. */
static void set_operand(const sp_grouped *plan, const sp_companion *companion, int leaf_dim,
                        sp_operand *operand) {
    if (!companion->first)
        return;
    operand->first = companion->first;
    operand->stride = companion->reduced[leaf_dim];
    for (int d = 0; d < plan->kept.ndim; d++)
        operand->strides[d] = companion->kept[d];
    for (int d = 0; d < plan->reduced.ndim; d++)
        operand->strides[plan->kept.ndim + d] = d == leaf_dim ? 0 : companion->reduced[d];
}

void sp_set_operands(const sp_launcher *launcher, sp_operands *operands) {
    const sp_grouped *plan = launcher->plan;
    const sp_companion *weights = &plan->companions[SP_WEIGHTS];
    operands->are_loaded = launcher->route->has_operands;
    set_operand(plan, &plan->companions[SP_WHERE], launcher->route->leaf_dim, &operands->where);
    set_operand(plan, weights, launcher->route->leaf_dim, &operands->weights);
    operands->weight_type = (uint8_t)(weights->first ? weights->type : SP_TYPE_F32);
    operands->index = plan->index;
    operands->source_rows = plan->source_rows;
}
