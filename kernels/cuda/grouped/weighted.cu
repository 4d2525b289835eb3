// The kernels of the weighted folds, and quicker ones for the commonest call with operands: a sum or a mean
// of floats, which is also a dot product.
#include "kernels/cuda/grouped/entry.cuh"

namespace SP_TARGET {

template <class V>
struct SumWithOperands : Single<SP_KIND(Sum, V)> {
    using Single<SP_KIND(Sum, V)>::Single;
    static constexpr Loads loads = Loads::operands;
    static constexpr int full_leaves = 0;
    static constexpr bool has_short_copy = false;
};

SP_KERNEL(tiles, operands_Sum_F32, SP_OPERANDS_BLOCKS, SumWithOperands<F32>)
SP_KERNEL(pieces, operands_Sum_F32, SP_OPERANDS_BLOCKS, SumWithOperands<F32>)
SP_KERNEL(tiles, operands_Sum_F64, SP_OPERANDS_BLOCKS, SumWithOperands<F64>)
SP_KERNEL(pieces, operands_Sum_F64, SP_OPERANDS_BLOCKS, SumWithOperands<F64>)

#define SP_KERNELS_IN(V)                                                    \
    SP_KERNEL(tiles, weighted_##V, SP_WEIGHTED_BLOCKS, Passes<Weighted<V>>) \
    SP_KERNEL(pieces, weighted_##V, SP_WEIGHTED_BLOCKS, Passes<Weighted<V>>)
SP_WEIGHTED_TYPES(SP_KERNELS_IN)

} // namespace SP_TARGET
