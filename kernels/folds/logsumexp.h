// LogSumExp: the largest item so far, and the sum of exp(item - that) over the other items, which cannot
// overflow. The peak's own term of 1 stays out of the sum, or a result near 0 would lose its digits to it.
#ifndef SP_KERNELS_FOLDS_LOGSUMEXP_H
#define SP_KERNELS_FOLDS_LOGSUMEXP_H

#include "kernels/folds/output.h"

namespace SP_TARGET {

// exp(-gap) for whole gaps. The last entry is the first that float64 rounds to zero.
struct DecayTable {
    static constexpr U32 last = 746;
    // Beside a whole peak other than 0, this gap can stand for all larger ones, which keeps the lookups
    // within a few cache lines. 2^38 items that far below would not move the result by half a unit in its
    // last place.
    static constexpr U32 last_near = 63;
    U64 of_gap[last + 1]; // as bits, since nvcc computes no subnormal constants
};

constexpr U64 rounded_shift(U64 bits, int shift) {
    return ((bits >> (shift - 1)) + 1) >> 1;
}

// The products keep 63 bits, so that their errors do not add up to one in float64.
constexpr DecayTable make_decay_table() {
    constexpr U64 inverse_e = 0xbc5ab1b16779be35; // times 2^65
    DecayTable table = {};
    U64 mantissa = U64(1) << 62;
    int field = 1022; // the mantissa's leading bit adds one to the exponent field
    for (U32 gap = 0; gap < DecayTable::last; gap++) {
        table.of_gap[gap] = field >= 0 ? (U64(field) << 52) + rounded_shift(mantissa, 10)
                                       : rounded_shift(mantissa, 10 - field);
        const I128 product = I128(mantissa) * inverse_e;
        const int halvings = product >> 126 ? 1 : 2;
        mantissa = rounded_shift(U64(product >> (64 - halvings)), 1);
        field -= halvings;
    }
    return table;
}

SP_TABLE DecayTable decay_table = make_decay_table();

#ifdef __CUDACC__
// 1 / 13!, 1 / 12!, ..., 1 / 2!. In constant memory they cost no instructions.
static __constant__ F64 exp_series[] = {1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800,
                                        1.0 / 362880,     1.0 / 40320,     1.0 / 5040,     1.0 / 720,
                                        1.0 / 120,        1.0 / 24,        1.0 / 6,        1.0 / 2};

// exp(-|gap|), and 0 for a NaN. Unlike exp() it has no branch, so a leaf's calls overlap.
SP_INLINE F64 exp_of_minus(F64 gap) {
    constexpr int high_word_of_746 = 0x40875000;
    constexpr F64 rounder = 0x1.8p52;
    const F64 x =
        -__hiloint2double(min(__double2hiint(gap) & INT32_MAX, high_word_of_746), __double2loint(gap));
    const F64 marked = fma(x, 0x1.71547652b82fep0, rounder); // x / log(2)
    const F64 twos = marked - rounder;
    const F64 rest = fma(twos, -0x1.abc9e3b39803fp-56, fma(twos, -0x1.62e42fefa39efp-1, x));
    F64 series = exp_series[0];
    SP_UNROLL
    for (int i = 1; i < int(sizeof exp_series / sizeof(F64)); i++)
        series = fma(series, rest, exp_series[i]);
    series = fma(fma(series, rest, 1.0), rest, 1.0);
    // The last product rounds a subnormal result.
    return __hiloint2double(__double2hiint(series) + ((__double2loint(marked) + 100) * (1 << 20)),
                            __double2loint(series)) *
           0x1p-100;
}
#endif

// exp(item - peak), for an item that is not above the peak.
template <class V>
SP_INLINE auto decay(V item, V peak) {
    if constexpr (is_integer<V>) {
        using Unsigned = Choose<sizeof(V) == 8, U64, U32>;
        const Unsigned gap = Unsigned(peak) - Unsigned(item);
        const U32 last = peak == 0 ? DecayTable::last : DecayTable::last_near;
        return bit_cast<F64>(decay_table.of_gap[gap < last ? U32(gap) : last]);
    } else if constexpr (is_same<V, F64>) {
#ifdef __CUDACC__
        return exp_of_minus(item - peak);
#else
        return exp(item - peak);
#endif
    } else {
        return expf(item - peak);
    }
}

#ifdef __CUDACC__
// One instruction. Its error grows with the gap, and is small only beside the peak's 1.
SP_INLINE F32 rough_decay(F32 item, F32 peak) {
    constexpr F32 log2_e = 1.44269504F; // NVRTC has no M_LOG2E
    F32 weight;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"((item - peak) * log2_e));
    return weight;
}
#endif

// log(1 + x) for x >= -1. It takes back what the addition rounds away, which costs less than log1p().
SP_INLINE F64 log_of_one_plus(F64 x) {
    const F64 sum = 1 + x;
    const U64 is_small = U64(0) - U64(x < 1); // a mask, because a branch would be mispredicted
    return log(sum) + bit_cast<F64>(bit_cast<U64>(x - (sum - 1)) & is_small);
}

// What a softmax needs of a result's items. An item's share is exp(item - peak) * scale. For the logarithm of
// that, `scale` is subtracted from item - peak. The peak stands apart, since a large one would swallow the
// rest.
template <class Float>
struct alignas(2 * sizeof(Float)) Normalizer {
    Float peak, scale;

    // From LogSumExp's state.
    SP_INLINE static Normalizer of(F64 peak, F64 sum, int op) {
        const F64 scale = op == SP_OP_SOFTMAX ? 1 / (1 + sum) : log_of_one_plus(sum);
        return {Float(peak), isfinite(peak) ? Float(scale) : Float(NAN)};
    }
};

template <class V>
struct LogSumExp {
    using Value = V;
    struct State {
        V peak;
        F64 sum; // -1 with no items
    };

    SP_INLINE static State identity() { return {lowest<V>(), -1}; }
    // A merge can lose a peak that is NaN, but not a sum.
    SP_INLINE static State of_one(V item) { return {item, is_nan(item) ? F64(NAN) : 0}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        if constexpr (N == 1)
            return of_one(items[0]);
#ifdef __CUDACC__
        else if constexpr (is_same<V, F32>)
            return by_rough_terms(items);
        else if constexpr (is_integer<V>)
            return by_all_terms(items, [](V item, V peak) { return decay(item, peak); });
#endif
        else
            return by_knockout(items);
    }
    SP_INLINE static State merge(State a, State b) {
        const State high = b.peak > a.peak ? b : a;
        const State low = b.peak > a.peak ? a : b;
        const F64 weight = low.sum + 1;
        return {high.peak, high.sum + (low.peak == high.peak ? weight : weight * decay(low.peak, high.peak))};
    }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        using Wide = LogSumExp<F64>;
        Wide::State all = {count > 0 ? F64(state.peak) : lowest<F64>(), state.sum};
        if (is_float<V> && finish.op != STREAMPOL_OP_LOGSUMEXP) {
            const auto normalizer = Normalizer<F64>::of(all.peak, all.sum, finish.op);
            store_float(finish, normalizer.peak, normalizer.scale);
            return;
        }
        if (finish.has_init)
            all = Wide::merge(all, Wide::of_one(finish.init_real));
        store_float(finish, all.peak + log_of_one_plus(all.sum));
    }

    // Of integers. Only a peak of 0 would show the digits that its own term rounds away.
    template <int N, class NearDecay>
    SP_INLINE static State by_all_terms(const V (&items)[N], NearDecay near_decay) {
        const V peak = tree<N>([&](int i) { return items[i]; }, Larger());
        if (SP_RARELY(peak == 0))
            return by_knockout(items);
        return {peak, tree<N>([&](int i) { return near_decay(items[i], peak); }, Plus()) - 1};
    }

private:
    using Register = Choose<is_narrow<V>, I32, V>;

    SP_INLINE static Register origin_for(Register peak) {
        if constexpr (is_float<V>) // inf - inf would be NaN
            return magnitude(peak) == highest<V>() ? 0 : peak;
        else
            return peak;
    }

#ifdef __CUDACC__
    // They are enough, unless the peak is near 0 and stands alone.
    template <int N>
    SP_INLINE static State by_rough_terms(const F32 (&items)[N]) {
        const F32 peak = tree<N>([&](int i) { return items[i]; }, Larger());
        const F32 origin = origin_for(peak);
        const F32 all = tree<N>([&](int i) { return rough_decay(items[i], origin); }, Plus());
        if (SP_RARELY(magnitude(peak) < 0.5F && all < 1.5F))
            return {peak,
                    tree<N>([&](int i) { return items[i] == peak ? 0 : decay(items[i], peak); }, Plus())};
        return {peak, F64(all) - 1};
    }
#endif

    // Each match has one loser, so the losers are all the items but one peak.
    template <int N>
    SP_INLINE static State by_knockout(const V (&items)[N]) {
        Register others[N - 1];
        const Register peak = winner<N>(items, others);
        const Register origin = origin_for(peak);
        const int nans = tree<N>([&](int i) { return int(is_nan(items[i])); }, Plus());
        const F64 sum = sum_of_losers<N>(others, origin);
        return {V(peak), nans > 0 ? F64(NAN) : sum};
    }

    // In the shape of the matches, so that empty slots at the end change no bit.
    template <int Count>
    SP_INLINE static auto sum_of_losers(const Register *losers, Register origin) {
        const auto last = decay(losers[(Count / 2) - 1], origin);
        if constexpr (Count == 2)
            return last;
        else
            return (sum_of_losers<Count / 2>(losers, origin) +
                    sum_of_losers<Count / 2>(losers + (Count / 2), origin)) +
                   last;
    }

    // Leaves Count - 1 losers. It may drop a NaN.
    template <int Count>
    SP_INLINE static Register winner(const V *items, Register *losers) {
        if constexpr (Count == 1) {
            return items[0];
        } else {
            const Register a = winner<Count / 2>(items, losers);
            const Register b = winner<Count / 2>(items + (Count / 2), losers + (Count / 2));
            losers[(Count / 2) - 1] = a > b ? b : a;
            return a > b ? a : b;
        }
    }
};

} // namespace SP_TARGET

#endif
