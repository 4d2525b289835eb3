// Sum (sum, mean) and Norm1. Nothing overflows on the way to a result that fits.
#ifndef SP_KERNELS_FOLDS_SUM_H
#define SP_KERNELS_FOLDS_SUM_H

#include "kernels/folds/output.h"

namespace SP_TARGET {

// A running total that is wider than its terms, so that a long run of additions loses no more than a
// tree would. Integers: 128 bits, which is exact.
template <class V>
struct Total {
    I128 exact;

    template <class Term>
    SP_INLINE static Total of(Term term) {
        return {I128(term)};
    }
    SP_INLINE Total operator+(Total other) const { return {exact + other.exact}; }
    SP_INLINE F64 rounded() const { return F64(exact); }
};

template <>
struct Total<F32> {
    F64 sum;

    SP_INLINE static Total of(F64 term) { return {term}; }
    SP_INLINE Total operator+(Total other) const { return {sum + other.sum}; }
    SP_INLINE F64 rounded() const { return sum; }
};

// Any number of float64 terms add up without overflow once they are multiplied by this.
inline constexpr F64 shrink = 0x1p-64;

// float64 has nothing wider, so it carries the rounding error of each addition (Knuth's two-sum).
//
// A total that float64 cannot hold is kept multiplied by `shrink`. Its `error` is then a NaN, whose payload
// is the top 51 bits of the shrunk error. An addition that overflows leaves a NaN error too, so one test
// finds both, and ordinary totals are neither larger nor scaled.
template <>
struct Total<F64> {
    F64 sum, error;

    // Adding -0.0 changes nothing, so the compiler leaves that addition out.
    SP_INLINE static Total of(F64 term) { return {term, -0.0}; }
    SP_INLINE static Total of_shrunk(F64 sum, F64 error) {
        const F64 known_error = is_nan(error) ? 0 : error; // an infinite sum leaves a NaN
        if (isfinite(sum / shrink))
            return {sum / shrink, known_error / shrink};
        return {sum, bit_cast<F64>(quiet_nan | (bit_cast<U64>(known_error) >> mark_bits))};
    }

    // Right unless it overflows, or either is shrunk.
    SP_INLINE static Total two_sum(Total a, Total b) {
        const F64 total = a.sum + b.sum;
        const F64 theirs = total - a.sum;
        return {total, (a.error + b.error) + ((a.sum - (total - theirs)) + (b.sum - theirs))};
    }
    SP_INLINE Total operator+(Total other) const {
        const Total total = two_sum(*this, other);
        return SP_RARELY(is_nan(total.error)) ? shrunk_sum(sum, error, other.sum, other.error) : total;
    }
    SP_INLINE F64 rounded() const { return is_nan(error) ? sum / shrink : sum + error; }
    SP_INLINE F64 rounded_shrunk() const { return shrunk().sum + shrunk().error; }

private:
    static constexpr int mark_bits = 13;
    static constexpr U64 quiet_nan = U64(0xfff) << (64 - mark_bits);

    // Given whole totals, GCC would copy them to the stack before every test.
    SP_OUTLINE static Total shrunk_sum(F64 a, F64 a_error, F64 b, F64 b_error) {
        const Total total = two_sum(Total{a, a_error}.shrunk(), Total{b, b_error}.shrunk());
        return of_shrunk(total.sum, total.error);
    }
    SP_INLINE Total shrunk() const {
        if (is_nan(error))
            return {sum, bit_cast<F64>(bit_cast<U64>(error) << mark_bits)};
        return {sum * shrink, error * shrink};
    }
};

// The type in which a batch of V adds up without overflow.
template <class V>
using BatchSum =
    Choose<!is_integer<V>, PartOf<V>, Choose<is_narrow<V>, I32, Choose<sizeof(V) == 4, I64, I128>>>;

// Whether a few items can add up to more than a Float holds.
template <class Item, class Float>
inline constexpr bool may_overflow = is_same<Item, Float> || (is_same<Item, BF16> && is_same<Float, F32>);

// What the terms are divided by after an overflow. A few get the bits that they would in a full leaf.
template <class Float, int N>
inline constexpr int slots_of = N * sizeof(Float) > 64 ? N : 64 / sizeof(Float);

// The total of term(0), ..., term(N - 1). Floats add up in their own type, and again if that overflows.
template <class V, int N, class Item, class Term>
SP_INLINE Total<V> total_of_batch(Term term) {
    const auto sum = halving<N>([&](int i) { return BatchSum<V>(term(i)); }, Plus());
    if constexpr (is_float<V> && may_overflow<Item, V> && N > 1) {
        if (SP_RARELY(!isfinite(sum))) {
            constexpr int slots = slots_of<V, N>;
            constexpr V share = V(1) / slots;
            const F64 mean = halving<N>([&](int i) { return term(i) * share; }, Plus());
            if constexpr (is_same<V, F32>)
                return {mean * slots};
            else
                return Total<F64>::of_shrunk(mean * (slots * shrink), 0);
        }
    }
    return Total<V>::of(sum);
}

// sum or mean.
template <class V>
SP_INLINE F64 finish_sum(Total<V> total, F64 init, U64 count, const sp_finish &finish) {
    const auto result_of = [&](F64 sum) {
        return finish.op == STREAMPOL_OP_MEAN ? sum / F64(count + finish.has_init) : sum;
    };
    if constexpr (is_same<V, F64>) {
        const F64 sum = (total.sum + total.error) + init;
        if (SP_RARELY(!isfinite(sum)))
            return result_of(total.rounded_shrunk() + (init * shrink)) / shrink;
        return result_of(sum);
    } else {
        return result_of((total.rounded() + 0.0) +
                         init); // a total of -0.0 may or may not have met an empty leaf
    }
}

template <class V>
struct Sum {
    using Value = V;
    using State = Total<V>;

    SP_INLINE static State identity() { return {}; }
    // `Item` is the type in memory, where a kernel knows it.
    template <class Item = V, int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return total_of_batch<V, N, Item>([&](int i) { return items[i]; });
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        if constexpr (is_integer<V>) {
            if (wants_integer(finish)) {
                store_integer(finish, state.exact + finish.init_integer);
                return;
            }
        }
        store_float(finish, finish_sum(state, finish.init_real, count, finish));
    }
};

template <class Part>
struct Sum<Complex<Part>> {
    using Value = Complex<Part>;
    using State = Complex<Total<Part>>;

    SP_INLINE static State identity() { return {}; }
    template <class Item = Value, int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf /*index_of*/) {
        return {total_of_batch<Part, N, PartOf<Item>>([&](int i) { return items[i].real; }),
                total_of_batch<Part, N, PartOf<Item>>([&](int i) { return items[i].imag; })};
    }
    SP_INLINE static State merge(State a, State b) { return {a.real + b.real, a.imag + b.imag}; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        store_float(finish, finish_sum(state.real, finish.init_real, count, finish),
                    finish_sum(state.imag, finish.init_imag, count, finish));
    }
};

template <class V>
struct Norm1 {
    using Value = V;
    using State = Total<PartOf<V>>;

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return State::of(halving<N>([&](int i) { return BatchSum<V>(magnitude(items[i])); }, Plus()));
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if constexpr (is_complex<V>)
            store_float(finish, state.rounded() + hypot(finish.init_real, finish.init_imag));
        else
            store_float(finish, state.rounded() + fabs(finish.init_real));
    }
};

} // namespace SP_TARGET

#endif
