#include "backend/cuda/plan/passes.h"

#include "kernels/counts.h"
#include "kernels/cuda/grouped/arguments.h"

uint32_t sp_route_folds(const sp_grouped *grouped, const sp_route *route) {
    uint32_t folds = 0;
    for (uint32_t left = route->outputs; left != 0; left &= left - 1)
        folds |= 1U << grouped->outputs[__builtin_ctz(left)].fold;
    return folds;
}

int sp_route_most_levels(const sp_grouped *grouped, const sp_route *route) {
    int for_each_level = 0;
    int room = SP_STACK_WORDS;
    for (uint32_t left = sp_route_folds(grouped, route); left != 0; left &= left - 1) {
        const int fold = __builtin_ctz(left);
        if (SP_IS_ORDERED(fold, route->value))
            for_each_level += SP_STATE_WORDS(fold, route->value);
        else
            room -= SP_STATE_WORDS(fold, route->value);
    }
    return (int)sp_smaller(for_each_level > 0 ? (room / for_each_level) - 1 : INT32_MAX,
                           SP_MOST_GROUPED_LEVELS);
}

size_t sp_route_pass_bytes(const sp_grouped *grouped, const sp_route *route, sp_fold fold) {
    if (grouped->custom)
        return (size_t)SP_CUSTOM_PARTIAL_BYTES(grouped->custom->value.size);
    if (fold == SP_FOLD_ExactProducts)
        return SP_PRODUCTS_PARTIAL_BYTES(route->value);
    return route->exact ? SP_EXACT_PARTIAL_BYTES(route->value)
                        : (size_t)SP_PARTIAL_BYTES(fold, route->value) << route->has_twins;
}

size_t sp_route_partial_bytes(const sp_grouped *grouped, const sp_route *route) {
    size_t bytes = 0;
    for (uint32_t left = sp_route_folds(grouped, route); left != 0; left &= left - 1)
        bytes += sp_route_pass_bytes(grouped, route, (sp_fold)__builtin_ctz(left));
    return bytes;
}
