#include "backend/selection.h"

#include <string.h>

#include "backend/type_info.h"

bool sp_has_selections(const sp_grouped *plan) {
    for (int i = 0; i < plan->num_outputs; i++)
        if (plan->outputs[i].fold == SP_FOLD_Select)
            return true;
    return false;
}

void sp_without_selections(const sp_grouped *plan, sp_grouped *folds) {
    memcpy(folds, plan, offsetof(sp_grouped, outputs));
    folds->num_outputs = 0;
    for (int i = 0; i < plan->num_outputs; i++)
        if (plan->outputs[i].fold != SP_FOLD_Select)
            folds->outputs[folds->num_outputs++] = plan->outputs[i];
}

int64_t sp_quantiles_of(const sp_grouped *plan, const sp_output *output, const sp_quantile **quantiles) {
    static const sp_quantile median = {0.5, 0};
    *quantiles = &median;
    if (output->finish.op != STREAMPOL_OP_QUANTILE)
        return 1;
    *quantiles = plan->quantiles.several ? plan->quantiles.several : &plan->quantiles.only;
    return plan->quantiles.count;
}

static sp_key_order order_of(sp_type item) {
    /* Infinity, where the type has one. */
    static const uint64_t greatest_floats[SP_TYPE_COUNT] = {
        [SP_TYPE_F16] = 0x7c00, [SP_TYPE_BF16] = 0x7f80,    [SP_TYPE_E4M3] = 0x7e,
        [SP_TYPE_E5M2] = 0x7c,  [SP_TYPE_F32] = 0x7f800000, [SP_TYPE_F64] = UINT64_C(0x7ff) << 52};
    const sp_type_info *type = &sp_types[item];
    const uint64_t all_bits = UINT64_MAX >> (64 - type->dtype.bits);
    sp_key_order order = {.top = all_bits, .item_size = type->size, .key_size = type->size == 8 ? 8 : 4};
    if (type->kind == SP_KIND_FLOAT) {
        /* Negative NaNs are below the least number, and so wrap around to the top. */
        order.flip = all_bits >> 1;
        order.least = ~greatest_floats[item];
        order.top = (2 * greatest_floats[item]) + 1;
    } else if (type->dtype.code == STREAMPOL_DTYPE_INT) {
        order.least = ~(all_bits >> 1);
    } else {
        order.flip = ~all_bits; /* the load has made copies of a sign that is none */
    }
    return order;
}

sp_selection sp_selection_of(const sp_grouped *plan, const sp_output *output) {
    const bool is_median = output->finish.op == STREAMPOL_OP_MEDIAN;
    sp_selection selection = {.order = order_of(plan->item),
                              .item = plan->item,
                              .method = is_median ? STREAMPOL_QUANTILE_LINEAR : plan->quantiles.method,
                              .finish = output->finish};
    for (int i = 0; i < 2 && output->finish.has_fill; i++)
        selection.fill[i] = output->fill[i];
    return selection;
}
