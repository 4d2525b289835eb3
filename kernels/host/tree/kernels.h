// The kernels that follow the tree of docs/bits.md. A complex sum is such a tree for each part.
#ifndef SP_KERNELS_HOST_TREE_KERNELS_H
#define SP_KERNELS_HOST_TREE_KERNELS_H

#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"

// The (fold, item, value) triples that are read in place. Other items are widened first, to the same bits.
// clang-format off
#define SP_TREE_FLOATS(X, F) X(F, F16, F32) X(F, BF16, F32) X(F, F32, F32) X(F, F64, F64)
#define SP_TREES(X) \
    SP_TREE_FLOATS(X, Sum) X(Sum, F32, F64) X(Sum, C64, C64) X(Sum, C128, C128) \
    SP_TREE_FLOATS(X, Norm1) SP_TREE_FLOATS(X, Prod)
// clang-format on

namespace SP_TARGET {

// See sp_host_target.
sp_host_kernel *find_tree_kernel(sp_fold fold, sp_type item, sp_type value);
sp_host_runs_kernel *find_tree_runs_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
sp_host_column_kernel *find_tree_column_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan);

} // namespace SP_TARGET

#endif
