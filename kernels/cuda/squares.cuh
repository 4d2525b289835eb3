// var, std and norm2 of floats. The common folds scale every item, in case its square leaves the range. A GPU
// has no instructions to spare for that, so these look at the sum afterwards, and redo the rare leaf.
#ifndef SP_KERNELS_CUDA_SQUARES_CUH
#define SP_KERNELS_CUDA_SQUARES_CUH

#include "kernels/folds/moments.h"

namespace SP_TARGET {

// Zeros at the end change no bit.
template <int N, class Term>
SP_INLINE auto sum_of_squares(Term term) {
    decltype(term(0)) sums[2] = {};
    SP_UNROLL
    for (int i = 0; i < N; i++)
        sums[i % 2] = fma(term(i), term(i), sums[i % 2]);
    return sums[0] + sums[1];
}

// Nothing in such a sum has overflowed, and what has underflowed is negligible.
SP_INLINE bool is_in_range(F32 squares) {
    return squares > 0x1p-80F && squares < highest<F32>();
}
SP_INLINE bool is_in_range(F64 squares) {
    return squares > 0x1p-600 && squares < 0x1p600;
}

// A leaf's items around their mean, which is items[0] + offset.
template <class Float>
struct Centered {
    Float offset, squares;

    template <class V, int N, class AnyMask>
    SP_INLINE static Centered of(const V (&items)[N], AnyMask mask) {
        const auto from_first = [&](int i) { return i > 0 ? Float(items[i]) - Float(items[0]) : 0; };
        const Float offset = tree<N>(from_first, Plus()) / Float(mask.count(N));
        return {offset, sum_of_squares<N>([&](int i) { return mask(i) ? from_first(i) - offset : 0; })};
    }
};

// float64 holds any square of a float32, and a mean to 29 more bits than the items have.
struct NarrowMoments {
    using Value = F32;
    struct State {
        F64 count, mean, squares;
    };

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const F32 (&items)[N], IndexOf /*index_of*/) {
        return of_masked(items, FullMask());
    }
    template <int N, class AnyMask>
    SP_INLINE static State of_masked(const F32 (&items)[N], AnyMask mask) {
        const auto quick = Centered<F32>::of(items, mask);
        Centered<F64> wide = {quick.offset, quick.squares};
        if (SP_RARELY(!is_in_range(quick.squares)))
            wide = Centered<F64>::of(items, mask);
        return {F64(mask.count(N)), items[0] + wide.offset, wide.squares};
    }
    SP_INLINE static State merge(State a, State b) {
        if (SP_RARELY(a.count == 0 || b.count == 0))
            return a.count == 0 ? b : a;
        const F64 gap = b.mean - a.mean;
        const F64 shift = gap * share_of(b.count, a.count + b.count);
        return {a.count + b.count, a.mean + shift, fma(gap * shift, a.count, a.squares + b.squares)};
    }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Moments<F64>::finish({state.count, state.mean, 0, state.squares, 0}, count, finish);
    }
};

struct WideMoments : Moments<F64> {
    template <int N, class IndexOf>
    SP_INLINE static State of(const F64 (&items)[N], IndexOf /*index_of*/) {
        return of_masked(items, FullMask());
    }
    template <int N, class AnyMask>
    SP_INLINE static State of_masked(const F64 (&items)[N], AnyMask mask) {
        const auto quick = Centered<F64>::of(items, mask);
        if (SP_RARELY(!is_in_range(quick.squares)))
            return Spread::of(items, mask);
        return {F64(mask.count(N)), items[0], quick.offset, quick.squares, 0};
    }
    SP_INLINE static State merge(State a, State b) {
        if (SP_RARELY(a.exponent != b.exponent || a.count == 0 || b.count == 0))
            return a + b;
        return Spread::of_both(a, b);
    }
};

struct NarrowNorm2 {
    using Value = F32;
    using State = F64;

    SP_INLINE static State identity() { return 0; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const F32 (&items)[N], IndexOf /*index_of*/) {
        const F32 squares = sum_of_squares<N>([&](int i) { return items[i]; });
        if (SP_RARELY(!is_in_range(squares)))
            return sum_of_squares<N>([&](int i) { return F64(items[i]); });
        return squares;
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Norm2<F64>::finish({state, 0}, count, finish);
    }
};

} // namespace SP_TARGET

#endif
