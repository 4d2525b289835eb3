// var, std and norm2 of floats. The common folds scale every item, in case its square leaves the range. A GPU
// has no instructions to spare for that, so these look at the sum afterwards, and scale only the rare leaf.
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

// Calls squares_of(items), and again with the items over 2^exponent if that sum is out of range. Returns the
// exponent. As a loop, the second call takes neither code nor registers.
template <class V, int N, class SquaresOf>
SP_INLINE int scale_if_needed(const V (&items)[N], SquaresOf squares_of) {
    V values[N];
    memcpy(values, items, sizeof values);
    int exponent = 0;
    int tries = 0;
    SP_DO_NOT_UNROLL
    while (SP_RARELY(!is_in_range(squares_of(values)) && tries == 0)) {
        asm volatile("add.s32 %0, %0, 1;" : "+r"(tries)); // else the compiler copies the loop
        exponent = exponent_of(values);
        SP_UNROLL
        for (V &value : values)
            value *= power_of_two<V>(-exponent);
    }
    return exponent;
}

template <class V, int N, class AnyMask>
SP_INLINE Spread spread_of(const V (&items)[N], AnyMask mask) {
    V pivot, offset, squares;
    const int exponent = scale_if_needed(items, [&](const V(&values)[N]) {
        pivot = values[0];
        const auto from_pivot = [&](int i) { return i > 0 ? values[i] - pivot : 0; };
        offset = tree<N>(from_pivot, Plus()) / V(mask.count(N));
        return squares = sum_of_squares<N>([&](int i) { return mask(i) ? from_pivot(i) - offset : 0; });
    });
    return {F64(mask.count(N)), pivot, offset, squares, exponent};
}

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
        const Spread spread = spread_of(items, mask);
        const F64 scale = power_of_two<F64>(spread.exponent);
        return {spread.count, (spread.pivot + spread.offset) * scale, spread.squares * scale * scale};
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
        return spread_of(items, FullMask());
    }
    template <int N, class AnyMask>
    SP_INLINE static State of_masked(const F64 (&items)[N], AnyMask mask) {
        return spread_of(items, mask);
    }
    SP_INLINE static State merge(State a, State b) {
        if (SP_RARELY(a.count == 0 || b.count == 0))
            return a.count == 0 ? b : a;
        if (SP_RARELY(a.exponent != b.exponent)) {
            a = a.rescaled(larger(a.exponent, b.exponent));
            b = b.rescaled(a.exponent);
        }
        return Spread::of_both(a, b);
    }
};

struct NarrowNorm2 {
    using Value = F32;
    using State = F64;

    SP_INLINE static State identity() { return 0; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const F32 (&items)[N], IndexOf /*index_of*/) {
        F32 squares = 0;
        const int exponent = scale_if_needed(items, [&](const F32(&values)[N]) {
            return squares = sum_of_squares<N>([&](int i) { return values[i]; });
        });
        return squares * power_of_two<F64>(2 * exponent);
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        Norm2<F64>::finish({state, 0}, count, finish);
    }
};

} // namespace SP_TARGET

#endif
