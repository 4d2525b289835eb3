// exp() of a vector, for logsumexp.
#ifndef SP_KERNELS_HOST_EXPONENTIALS_H
#define SP_KERNELS_HOST_EXPONENTIALS_H

#include "kernels/folds/scaling.h"
#include "kernels/host/vector.h"

namespace SP_TARGET {

// Terms this far below the peak add up to nothing that a Float can hold, however many they are.
template <class Float>
inline constexpr int widest_gap = is_same<Float, F32> ? 150 : 800;

// The terms are multiplied by 2 to this power. Then the least is a normal Float, and a tile's sum is finite.
template <class Float>
inline constexpr int term_exponent = is_same<Float, F32> ? 116 : 256;

// LogSumExp's sum, from that of the terms below the peak and the number of items at the peak.
template <class Float>
inline F64 sum_of_others(F64 terms, F64 peaks) {
    return (terms * power_of_two<F64>(-term_exponent<Float>)) + (peaks - 1);
}

constexpr F64 inverse_factorial(int n) {
    F64 factorial = 1;
    for (int i = 2; i <= n; i++)
        factorial *= i;
    return 1 / factorial;
}

template <class Float, int Degree, int Power = 0>
inline Vec<Float> exp_series(Vec<Float> x) {
    constexpr Float coefficient = Float(inverse_factorial(Power));
    if constexpr (Power == Degree)
        return splat(coefficient);
    else
        return multiply_add(exp_series<Float, Degree, Power + 1>(x), x, splat(coefficient));
}

// exp(x) * 2^term_exponent for -widest_gap <= x <= 0. exp(x) is 2^k * exp(r) with |r| <= ln(2) / 2.
template <class Float>
inline Vec<Float> exponentials(Vec<Float> x) {
    constexpr bool is_single = is_same<Float, F32>;
    constexpr int fraction_bits = is_single ? 23 : 52;
    constexpr int degree = is_single ? 7 : 13; // the next term is below a tenth of the last place
    // Adding this rounds to a whole number, and leaves that plus term_exponent in the low bits.
    constexpr Float rounder = Float(is_single ? 0x1.8p23 : 0x1.8p52) + term_exponent<Float>;
    // ln(2) in two parts. The first is short, so that its product with k is exact.
    constexpr Float ln2_high = 0x1.62e4p-1;
    constexpr Float ln2_low = Float(0x1.7f7d1cf79abcap-20);

    const Vec<Float> rounded = multiply_add(x, splat(Float(M_LOG2E)), splat(rounder));
    const Vec<Float> k = rounded - rounder;
    const Vec<Float> r = multiply_add(k, splat(-ln2_low), multiply_add(k, splat(-ln2_high), x));
    using Bits = BitsOf<Float>;
    return as<Float>(as<Bits>(exp_series<Float, degree>(r)) + (as<Bits>(rounded) << fraction_bits));
}

// The terms of items that are not above `peaks`. Where their difference is NaN, it counts as the widest gap.
template <class Vector>
inline auto decays(Vector items, Vector peaks) {
    using V = LaneOf<Vector>;
    if constexpr (is_integer<V>) {
        const Vec<U64> gaps = minimum(as<U64>(peaks) - as<U64>(items), splat(U64(widest_gap<F64>)));
        return exponentials<F64>(-small_to_floats(as<I64>(gaps)));
    } else {
        return exponentials<V>(maximum(items - peaks, splat(V(-widest_gap<V>))));
    }
}

} // namespace SP_TARGET

#endif
