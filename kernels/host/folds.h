// The folds whose states the host's kernels hand over, where they are not the ones in matrix.h.
#ifndef SP_KERNELS_HOST_FOLDS_H
#define SP_KERNELS_HOST_FOLDS_H

#include "kernels/folds/folds.h"
#include "kernels/folds/pairwise.h"

namespace SP_TARGET {

template <class Fold>
struct HostFoldOf {
    using Type = Fold;
};
template <>
struct HostFoldOf<Sum<F64>> {
    using Type = PairwiseSum<F64>;
};
template <>
struct HostFoldOf<Sum<C128>> {
    using Type = PairwiseSum<C128>;
};
template <>
struct HostFoldOf<Norm1<F64>> {
    using Type = PairwiseNorm1<F64>;
};
// The kernels that widen their items and those that do not then make states that merge.
template <class V>
struct HostFoldOf<LogSumExp<V>> {
    using Type = LogSumExp<Choose<is_float<V>, F64, Choose<is_signed<V>, I64, U64>>>;
};

template <class Fold>
using HostFold = typename HostFoldOf<Fold>::Type;

// Whether sp_cut_of gives SP_CUT_TREE.
template <class Fold, class V = typename Fold::Value>
inline constexpr bool is_tree = (is_same<Fold, Sum<V>> && !is_integer<V>) ||
                                (is_float<V> && (is_same<Fold, Norm1<V>> || is_same<Fold, FloatProd<V>>));

} // namespace SP_TARGET

#endif
