// The fold that a GPU runs for each sp_fold and type, and the state of a leaf.
#ifndef SP_KERNELS_CUDA_FOLDS_CUH
#define SP_KERNELS_CUDA_FOLDS_CUH

#include "kernels/cuda/load/leaf.cuh"
#include "kernels/cuda/squares.cuh"
#include "kernels/folds/integer_squares.h"
#include "kernels/folds/pairwise.h"

namespace SP_TARGET {

template <class V>
inline constexpr bool is_double = is_same<PartOf<V>, F64>;
template <class V>
inline constexpr bool is_small_integer = is_integer<V> && sizeof(V) <= 4;

// A fold that is not named here is the same as everywhere. `Value` may be wider than V.
template <sp_fold Code, class Plain, class V = typename Plain::Value>
SP_INLINE auto gpu_fold() {
    if constexpr (Code == SP_FOLD_Sum && is_double<V>)
        return PairwiseSum<V>();
    else if constexpr (Code == SP_FOLD_Norm1 && is_double<V>)
        return PairwiseNorm1<V>();
    else if constexpr (Code == SP_FOLD_Moments && is_small_integer<V>)
        return IntegerMoments<V>();
    else if constexpr (Code == SP_FOLD_Moments && is_float<V>)
        return Choose<is_same<V, F32>, NarrowMoments, WideMoments>();
    else if constexpr (Code == SP_FOLD_Norm2 && is_small_integer<V>)
        return IntegerNorm2<V>();
    else if constexpr (Code == SP_FOLD_Norm2 && is_same<V, F32>)
        return NarrowNorm2();
    else if constexpr (Code == SP_FOLD_LogSumExp && is_narrow<V>)
        return LogSumExp<I32>();
    else
        return Plain();
}

// A fold with what leaves.h says of it.
template <sp_fold Code, class Plain>
struct Kind {
    using Fold = decltype(gpu_fold<Code, Plain>());
    using Value = typename Fold::Value;
    static constexpr sp_fold code = Code;
    static constexpr bool is_ordered = !is_narrow<Value> && SP_IS_ORDERED(Code, code_of<Value>);
    static_assert(sizeof(Partial<Fold>) <= SP_PARTIAL_BYTES(Code, code_of<Value>));
    static_assert(sizeof(typename Fold::State) <= 8 * SP_STATE_WORDS(Code, code_of<Value>));
};
#define SP_KIND(F, V) Kind<SP_FOLD_##F, F<V>>

template <sp_fold Code>
inline constexpr bool ignores_zeros =
    Code == SP_FOLD_Sum || Code == SP_FOLD_Norm1 || Code == SP_FOLD_Norm2 || Code == SP_FOLD_Nonzero ||
    Code == SP_FOLD_AbsMax || Code == SP_FOLD_BitOr || Code == SP_FOLD_BitXor || SP_IS_WEIGHTED(Code);

// A value for the empty slots that leaves the result as it is, so that the fold's unrolled `of` still serves.
template <sp_fold Code, class V, int N>
SP_INLINE V padding(const Leaf<V, N> &leaf) {
    if constexpr (Code == SP_FOLD_Moments) {
        // It becomes the pivot, and leaves the scale as it is.
        V first = leaf.values[N - 1];
        SP_UNROLL
        for (int i = N - 2; i >= 0; i--)
            first = leaf.mask(i) ? leaf.values[i] : first;
        return first;
    } else if constexpr (Code == SP_FOLD_Min || Code == SP_FOLD_ArgMin) {
        return highest<V>();
    } else if constexpr (Code == SP_FOLD_Max || Code == SP_FOLD_ArgMax || Code == SP_FOLD_LogSumExp) {
        return lowest<V>();
    } else if constexpr (Code == SP_FOLD_BitAnd) {
        return V(~V(0));
    } else {
        static_assert(Code == SP_FOLD_Prod);
        return convert<V>(I32(1));
    }
}

// Padding with 1 + 0i would make a NaN of an infinity.
template <class Fold, class V, int N>
SP_INLINE typename Fold::State product_of_masked(const Leaf<V, N> &leaf) {
    V factors[N]; // in local memory, for a loop that is rare and short
    memcpy(factors, leaf.values, sizeof factors);
    auto product = Fold::identity();
    SP_DO_NOT_UNROLL
    for (Mask left = leaf.mask; left.bits != 0; left.bits &= left.bits - 1) {
        const V factor[] = {factors[left.first()]};
        const auto next = Fold::of(factor, [](int) { return 0; });
        product = left.bits == leaf.mask.bits ? next : Fold::merge(product, next);
    }
    return product;
}

// `Item` is the type in memory, where the kernel knows it.
template <class Kind, class Item = typename Kind::Value, class V, int N, class IndexOf>
SP_INLINE typename Kind::Fold::State state_of_leaf(const Leaf<V, N> &leaf, IndexOf index_of) {
    using Fold = typename Kind::Fold;
    const Mask mask = leaf.mask;
    if constexpr (Kind::code == SP_FOLD_Sum) {
        return Fold::template of<Item>(leaf.values, index_of);
    } else if constexpr (ignores_zeros<Kind::code> || is_same<Fold, IntegerMoments<V>>) {
        return Fold::of(leaf.values, index_of);
    } else {
        if (mask.bits == 0)
            return Fold::identity();
        V items[N];
        SP_UNROLL
        for (int i = 0; i < N; i++)
            items[i] = leaf.values[i];
        if (!leaf.is_full()) {
            if constexpr (Kind::code == SP_FOLD_Prod && is_complex<V>)
                return product_of_masked<Fold>(leaf);
            const V pad = padding<Kind::code>(leaf);
            SP_UNROLL
            for (int i = 0; i < N; i++)
                items[i] = mask(i) ? items[i] : pad;
            if constexpr (Kind::code == SP_FOLD_Moments)
                return Fold::of_masked(items, mask);
        }
        // Padding wins only where every item that counts ties with it.
        auto state = Fold::of(items, [&](int i) { return index_of(mask(i) ? i : mask.first()); });
        if constexpr (is_integer<V> && Kind::code == SP_FOLD_LogSumExp) // no integer is -inf
            state.sum -= (N - mask.count(N)) * decay(lowest<V>(), state.peak);
        return state;
    }
}

// Whether a few items give the same bits in a leaf of fewer slots.
template <class Kind>
inline constexpr bool may_shorten_leaves =
    !is_complex<typename Kind::Value> &&
    !(is_integer<typename Kind::Value> && Kind::code == SP_FOLD_LogSumExp);

} // namespace SP_TARGET

#endif
