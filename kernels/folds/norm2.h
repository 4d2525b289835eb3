// Norm2. Items are scaled before they are squared, so neither 1e300 nor 1e-300 is lost.
#ifndef SP_KERNELS_FOLDS_NORM2_H
#define SP_KERNELS_FOLDS_NORM2_H

#include "kernels/folds/output.h"
#include "kernels/folds/scaling.h"

namespace SP_TARGET {

// The sum of the squares of (item / 2^exponent). Any exponent serves that keeps this far from both
// ends of float64's range; a sum of zero has the lowest, so that it scales nothing else down.
struct Squares {
    F64 sum;
    int exponent;
    int padding = 0; // nvcc would carry unnamed padding along byte by byte

    SP_INLINE static Squares none() { return {0, -exponent_limit<F64>}; }

    template <class V, int N>
    SP_INLINE static Squares of(const V (&items)[N]) {
        if constexpr (is_complex<V>) {
            PartOf<V> parts[2 * N];
            SP_UNROLL
            for (int i = 0; i < N; i++) {
                parts[i] = items[i].real;
                parts[N + i] = items[i].imag;
            }
            return of(parts);
        } else if constexpr (is_narrow<V>) {
            return {F64(exact_sum(items)), 0};
        } else if constexpr (is_integer<V>) {
            return {tree<N>([&](int i) { return F64(items[i]) * F64(items[i]); }, Plus()), 0};
        } else {
            const int exponent = exponent_of(items);
            const V scale = power_of_two<V>(-exponent);
            return {tree<N>([&](int i) { return (items[i] * scale) * (items[i] * scale); }, Plus()),
                    exponent};
        }
    }

    template <class Narrow, int N>
    SP_INLINE static auto exact_sum(const Narrow (&items)[N]) {
        // Each square fits 32 bits, so a negative item's wraps to the right value.
        using Wide = Choose<sizeof(Narrow) == 1, I32, I64>;
        return tree<N>([&](int i) { return Wide(keep_narrow(U32(items[i]) * U32(items[i]))); }, Plus());
    }

    SP_INLINE Squares operator+(Squares other) const {
        const int common = larger(exponent, other.exponent);
        const F64 ours = power_of_two<F64>(exponent - common);
        const F64 theirs = power_of_two<F64>(other.exponent - common);
        return {(sum * ours * ours) + (other.sum * theirs * theirs), common};
    }
};

template <class V>
struct Norm2 {
    using Value = V;
    using State = Squares;

    SP_INLINE static State identity() { return Squares::none(); }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return Squares::of(items);
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if (finish.has_init) {
            const F64 init[] = {finish.init_real, finish.init_imag};
            state = (state.sum == 0 ? Squares::none() : state) + Squares::of(init);
        }
        store_float(finish, sqrt(state.sum) * power_of_two<F64>(state.exponent));
    }
};

} // namespace SP_TARGET

#endif
