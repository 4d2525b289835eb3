// The kernels that follow the tree of docs/bits.md. A complex sum is such a tree for each part.
#ifndef SP_KERNELS_HOST_TREE_KERNELS_H
#define SP_KERNELS_HOST_TREE_KERNELS_H

#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"

// X(fold, item, value, skips NaNs) for what is read in place. Other items are widened first, to the same
// bits.
// clang-format off
#define SP_TREE(X, F, Item, V) X(F, Item, V, false) X(F, Item, V, true)
#define SP_TREE_FLOATS(X, F) SP_TREE(X, F, F32, F32) SP_TREE(X, F, F64, F64)
#define SP_TREES(X) \
    SP_TREE_FLOATS(X, Sum) SP_TREE_FLOATS(X, Norm1) SP_TREE_FLOATS(X, Prod) \
    SP_TREE(X, Sum, F16, F32) SP_TREE(X, Sum, BF16, F32) SP_TREE(X, Sum, F32, F64) \
    SP_TREE(X, Sum, C64, C64) SP_TREE(X, Sum, C128, C128) \
    X(Norm1, F16, F32, false) X(Norm1, BF16, F32, false)
#define SP_TREE_KEY_OF(F, Item, V, Skips) ((2 * SP_KEY_OF(F, Item, V)) + (Skips))
// clang-format on

namespace SP_TARGET {

// See sp_host_target.
sp_host_runs_kernel *find_tree_runs_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
sp_host_column_kernel *find_tree_column_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan);

} // namespace SP_TARGET

#endif
