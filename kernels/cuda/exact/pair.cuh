// An exact sum in two float64 values. Most sums of real data fit, and then need neither local memory nor long
// arithmetic.
#ifndef SP_KERNELS_CUDA_EXACT_PAIR_CUH
#define SP_KERNELS_CUDA_EXACT_PAIR_CUH

#include "kernels/cuda/exact/fold.cuh"
#include "kernels/folds/output.h"

namespace SP_TARGET {

struct Pair {
    F64 high, low; // `high` is -0.0 only if every term was

    // Knuth's two-sum. `low` is NaN if the sum is not finite.
    SP_INLINE static Pair sum_of(F64 a, F64 b) {
        const F64 sum = a + b;
        const F64 of_b = sum - a;
        return {sum, (a - (sum - of_b)) + (b - of_b)};
    }

    // False, with nothing changed, if the sum does not fit.
    SP_INLINE bool try_add(F64 term) {
        const Pair upper = sum_of(high, term);
        const Pair lower = sum_of(low, upper.low);
        if (lower.low == 0)
            *this = {upper.high, lower.high};
        return lower.low == 0;
    }
    SP_INLINE bool try_add(Pair other) {
        return try_add(other.high) && (other.low == 0 || try_add(other.low));
    }

    template <class V>
    SP_INLINE void add_to(typename Exact<V>::State &state) const {
        Exact<V>::add_term(state, high);
        if (low != 0)
            Exact<V>::add_term(state, low);
    }

    // Of the two float64 values around a rounded one and its error, the odd one. A narrower type rounds that
    // as it would the exact value.
    SP_INLINE F64 rounded_to_odd() const {
        const I64 bits = bit_cast<I64>(high);
        const bool is_too_large = (bits ^ bit_cast<I64>(low)) < 0;
        return low == 0 ? high : bit_cast<F64>((bits - is_too_large) | 1);
    }
};

// Writes what Exact<V> would.
template <class V>
struct ExactPair {
    using Value = V;
    using State = Pair;

    SP_INLINE static void finish(Pair pair, U64 count, const sp_finish &finish) {
        // Above this, the remainder of a division cannot underflow.
        constexpr F64 least_dividend = 0x1p-900;
        Pair result = pair.low == 0 ? pair : Pair::sum_of(pair.high, pair.low);
        bool is_known = count > 0 && !finish.has_init && finish.op != SP_OP_ACCUMULATE &&
                        !wants_integer(finish) && !is_nan(result.low);
        if (finish.op == STREAMPOL_OP_MEAN) {
            is_known =
                is_known && result.low == 0 && (result.high == 0 || fabs(result.high) > least_dividend);
            const F64 quotient = result.high / F64(count);
            result = {quotient, fma(-quotient, F64(count), result.high)};
        }
        const bool is_wide = finish.out_type == SP_TYPE_F64 || finish.out_type == SP_TYPE_C128;
        if (is_known)
            store_float(finish, is_wide ? result.high : result.rounded_to_odd());
        else
            finish_in_digits(pair, count, finish);
    }

private:
    SP_OUTLINE static void finish_in_digits(Pair pair, U64 count, sp_finish finish) {
        auto state = Exact<V>::identity();
        pair.add_to<V>(state);
        Exact<V>::finish(state, count, finish);
    }
};

} // namespace SP_TARGET

#endif
