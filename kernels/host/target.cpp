// One target's entry points.
#include "kernels/host/scan.h"
#include "kernels/host/select/kernels.h"
#include "kernels/host/staging.h"
#include "kernels/host/tree/kernels.h"

namespace SP_TARGET {

static sp_host_kernel *find_kernel(sp_fold fold, sp_type item, sp_type value) {
#define SP_FOLD_CASE(F) \
    case SP_FOLD_##F: return find_##F##_kernel(item, value);
    switch (fold) {
        SP_SCANNED_FOLDS(SP_FOLD_CASE)
    default: return nullptr;
    }
}

static sp_host_batch_kernels find_batch_kernels(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
    if (sp_cut_of(fold, value) == SP_CUT_TREE)
        return {find_tree_runs_kernel(fold, item, value, skip_nan),
                find_tree_column_kernel(fold, item, value, skip_nan)};
    return find_lane_kernels(fold, item, value, skip_nan);
}

} // namespace SP_TARGET

const sp_host_target SP_TARGET_SYMBOL = {SP_TARGET::find_kernel,
                                         SP_TARGET::find_batch_kernels,
                                         SP_TARGET::find_block_column_kernel,
                                         SP_TARGET::find_running_kernel,
                                         SP_TARGET::gather,
                                         SP_TARGET::transpose,
                                         SP_TARGET::widen,
                                         SP_TARGET::drop_nans,
                                         SP_TARGET::add_exactly,
                                         SP_TARGET::weigh,
                                         SP_TARGET::pad,
                                         SP_TARGET::share,
                                         SP_TARGET::sum_gathered,
                                         SP_TARGET::make_keys,
                                         SP_TARGET::span_keys,
                                         SP_TARGET::keep_keys,
                                         SP_TARGET::find_ranks};
