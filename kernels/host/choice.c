#include "kernels/host/choice.h"

#include "kernels/matrix.h"

sp_type sp_scalar_type(sp_fold fold, sp_type value) {
    const sp_host_scalar_kernels *own = sp_host_find_scalar_kernels(fold, value);
    return own->run || own->scatter ? value : sp_widest_of(value);
}

sp_choice sp_choose_scalar(sp_fold fold, sp_type value) {
    const sp_type type = sp_scalar_type(fold, value);
    return (sp_choice){type, type, sp_host_find_fold(fold, type),
                       sp_host_find_scalar_kernels(fold, type)->batch};
}

sp_choice sp_choose_batch(const sp_host_target *target, sp_fold fold, sp_type item, sp_type value,
                          bool skip_nan) {
    sp_host_batch_kernels kernels = target->find_batch_kernels(fold, item, value, skip_nan);
    if (kernels.columns)
        return (sp_choice){item, value, sp_host_find_fold(fold, value), kernels};
    /* A tree's bits depend on the type that it works in. */
    if (value == SP_TYPE_F32 && item >= SP_TYPE_F16 && item < SP_TYPE_F32 &&
        sp_cut_of(fold, value) == SP_CUT_TREE)
        return sp_choose_batch(target, fold, value, value, skip_nan);
    const sp_type wide = sp_widest_of(value);
    kernels = target->find_batch_kernels(fold, wide, wide, skip_nan);
    if (kernels.columns)
        return (sp_choice){wide, wide, sp_host_find_fold(fold, wide), kernels};
    return sp_choose_scalar(fold, value);
}
