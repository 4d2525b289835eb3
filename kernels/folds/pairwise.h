// Sums for the tree of docs/bits.md. Sum and Norm1 keep a float64 total's rounding error, so that any long
// run of additions is accurate. A tree has no such runs.
#ifndef SP_KERNELS_FOLDS_PAIRWISE_H
#define SP_KERNELS_FOLDS_PAIRWISE_H

#include "kernels/folds/sum.h"

namespace SP_TARGET {

// A shrunk copy stands in where the sum overflows. The two additions run side by side, with no test.
struct TwinTotal {
    F64 plain, shrunk;

    template <int N, class Item, class Term>
    SP_INLINE static TwinTotal of_leaf(Term term) {
        const F64 sum = halving<N>(term, Plus());
        if constexpr (may_overflow<Item, F64> && N > 1) {
            if (SP_RARELY(!isfinite(sum))) {
                constexpr int slots = slots_of<F64, N>;
                const F64 mean = halving<N>([&](int i) { return term(i) * (1.0 / slots); }, Plus());
                return {mean * slots, mean * (slots * shrink)};
            }
        }
        return {sum, sum * shrink};
    }
    SP_INLINE TwinTotal operator+(TwinTotal other) const {
        return {plain + other.plain, shrunk + other.shrunk};
    }

    // sum or mean.
    SP_INLINE F64 result(F64 init, U64 count, const sp_finish &finish) const {
        const F64 sum = (plain + 0.0) + init; // a total of -0.0 may or may not have met an empty leaf
        const bool fits = isfinite(sum);
        const F64 total = fits ? sum : shrunk + (init * shrink);
        const F64 share = finish.op == STREAMPOL_OP_MEAN ? total / F64(count + finish.has_init) : total;
        return fits ? share : share / shrink;
    }
};

template <class V>
struct PairwiseSum {
    using Value = V;
    using State = Choose<is_complex<V>, Complex<TwinTotal>, TwinTotal>;

    SP_INLINE static State identity() { return {}; }
    template <class Item = V, int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        if constexpr (is_complex<V>)
            return {TwinTotal::of_leaf<N, PartOf<Item>>([&](int i) { return items[i].real; }),
                    TwinTotal::of_leaf<N, PartOf<Item>>([&](int i) { return items[i].imag; })};
        else
            return TwinTotal::of_leaf<N, Item>([&](int i) { return items[i]; });
    }
    SP_INLINE static State merge(State a, State b) {
        if constexpr (is_complex<V>)
            return {a.real + b.real, a.imag + b.imag};
        else
            return a + b;
    }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        if constexpr (is_complex<V>)
            store_float(finish, state.real.result(finish.init_real, count, finish),
                        state.imag.result(finish.init_imag, count, finish));
        else
            store_float(finish, state.result(finish.init_real, count, finish));
    }
};

// Magnitudes never come back from an overflow, so they need no shrunk copy.
template <class V>
struct PairwiseNorm1 {
    using Value = V;
    using State = Total<F32>; // a plain float64

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return {halving<N>([&](int i) { return magnitude(items[i]); }, Plus())};
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Norm1<Choose<is_complex<V>, C64, F32>>::finish(state, count, finish);
    }
};

} // namespace SP_TARGET

#endif
