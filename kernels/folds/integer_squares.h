// var, std and norm2 of integers of up to 32 bits. Their sums are exact, so no order of the merges matters.
#ifndef SP_KERNELS_FOLDS_INTEGER_SQUARES_H
#define SP_KERNELS_FOLDS_INTEGER_SQUARES_H

#include "kernels/folds/moments.h"
#include "kernels/folds/sum.h"

namespace SP_TARGET {

template <class V>
struct IntegerNorm2 {
    using Value = V;
    using State = I128;

    SP_INLINE static State identity() { return 0; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        if constexpr (is_narrow<V>) {
            return Squares::exact_sum(items);
        } else {
            // The halves of the squares add up with no carry between them.
            const auto square = [&](int i) { return U64(magnitude(items[i])) * magnitude(items[i]); };
            const U64 all = tree<N>(square, Plus());
            const U64 highs = tree<N>([&](int i) { return square(i) >> 32; }, Plus());
            return (I128(highs) << 32) + (all - (highs << 32));
        }
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Norm2<F64>::finish({F64(state), 0}, count, finish);
    }
};

template <class V>
struct IntegerMoments {
    using Value = V;
    struct State {
        I128 sum, squares;
    };

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf index_of) {
        return {Sum<V>::of(items, index_of).exact, IntegerNorm2<V>::of(items, index_of)};
    }
    SP_INLINE static State merge(State a, State b) { return {a.sum + b.sum, a.squares + b.squares}; }
    // Around the integer that is nearest to the mean, at most half of the squares cancel.
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Spread spread = {};
        if (count > 0) {
            const I64 pivot = I64(rint(F64(state.sum) / F64(count)));
            const I128 rest = state.sum - (I128(pivot) * count);
            const F64 offset = F64(rest) / F64(count);
            const F64 squares = F64(state.squares - (pivot * (state.sum + rest)));
            spread = {F64(count), F64(pivot), offset, squares - (offset * F64(rest)), 0};
        }
        Moments<F64>::finish(spread, count, finish);
    }
};

} // namespace SP_TARGET

#endif
