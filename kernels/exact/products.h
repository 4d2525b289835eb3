// Exact sums of products, over the whole range of float64: weighted sums and means, and norm2.
#ifndef SP_KERNELS_EXACT_PRODUCTS_H
#define SP_KERNELS_EXACT_PRODUCTS_H

#include "kernels/exact/running.h"
#include "kernels/folds/output.h"

namespace SP_TARGET::exact {

// Products reach twice as far down as items do, so their limbs count units that are smaller by this many
// bits.
inline constexpr int product_shift = unit_bit;

// Of factors that P holds. The short range has the low bits of a product as a float64.
template <class P>
using ProductRange = Choose<is_same<P, F32>, Range<56, 24>, Range<0, 2 * SP_EXACT_LIMBS>>;

// A number as size * 2^exponent.
struct Factor {
    F64 rounded; // it tells the sign, and whether the number is finite
    U64 size;
    int exponent;

    // For the types int64 and uint64, `value` has the integer's bits.
    SP_INLINE static Factor of(F64 value, sp_type type = SP_TYPE_F64) {
        const U64 bits = bit_cast<U64>(value);
        if (type == SP_TYPE_I64)
            return {F64(I64(bits)), magnitude(I64(bits)), 0};
        if (type == SP_TYPE_U64)
            return {F64(bits), bits, 0};
        const int field = int(bits >> 52) & 0x7ff;
        return {value, (bits & ((U64(1) << 52) - 1)) | (U64(field != 0) << 52), larger(field, 1) - 1075};
    }
    SP_INLINE static bool takes_bits(sp_type type) { return type == SP_TYPE_I64 || type == SP_TYPE_U64; }
    SP_INLINE bool is_negative() const { return bit_cast<I64>(rounded) < 0; }
};

// A square root with 63 bits or more, and whether any follow.
SP_INLINE Head root_of(Head square) {
    const int odd = square.exponent & 1;
    const U128 bits = square.bits >> odd;
    U64 root = 0;
    SP_DO_NOT_UNROLL
    for (U64 bit = U64(1) << 63; bit != 0; bit >>= 1)
        root |= U128(root | bit) * (root | bit) <= bits ? bit : 0;
    Head head = head_of(I128(root), (square.exponent + odd) / 2);
    head.has_tail = square.has_tail || (U128(root) * root) << odd != square.bits;
    return head;
}

template <class P>
struct Products {
    Running<ProductRange<P>> sum;
    Running<RangeOf<P>> weights; // only a mean needs them

    SP_INLINE void clear() {
        sum.clear();
        weights.clear();
    }

    SP_OUTLINE void add_product(Factor a, Factor b) {
        const bool is_negative = a.is_negative() != b.is_negative();
        if (!isfinite(a.rounded) || !isfinite(b.rounded)) {
            sum.flags |= 1U << tally_of(a.rounded * b.rounded);
            return;
        }
        sum.flags |= U32(!is_negative) << SP_EXACT_PLUS_ZERO;
        const U128 size = U128(a.size) * b.size;
        const int exponent = a.exponent + b.exponent + product_shift;
        if (U64(size) != 0)
            sum.add(digits_of(U64(size), exponent, is_negative));
        if (size >> 64 != 0)
            sum.add(digits_of(U64(size >> 64), exponent + 64, is_negative));
    }
    SP_INLINE void add_term(F64 term) { add_product(Factor::of(term), {1, 1, 0}); }

    SP_OUTLINE void add_weight(Factor weight) {
        weights.flags |= 1U << tally_of(weight.rounded);
        if (weight.size != 0 && isfinite(weight.rounded))
            weights.add(digits_of(weight.size, weight.exponent, weight.is_negative()));
    }

    SP_INLINE void add(const Products &other) {
        sum.add(other.sum);
        weights.add(other.weights);
    }

    SP_OUTLINE void finish(U64 count, sp_finish finish) const {
        if (wants_integer(finish)) { // it keeps the low bits
            constexpr int unit = SP_EXACT_UNIT_LIMB + (product_shift / SP_EXACT_DIGIT_BITS);
            store_integer(finish, U64(sum.total(0).limb(unit)) + (U64(sum.total(0).limb(unit + 1)) << 32));
            return;
        }
        Head head = head_in(sum, product_shift);
        Tallies tallies = {count, sum.flags};
        if (finish.op == STREAMPOL_OP_MEAN) {
            const Head divisor = head_in(weights, 0);
            const F64 above = outline_of(head, tallies);
            const F64 below = outline_of(divisor, {count, U32(weights.flags) | (1U << SP_EXACT_PLUS_ZERO)});
            if (magnitude(above) != 1 || magnitude(below) != 1) {
                store_float(finish, above / below);
                return;
            }
            head = quotient_of(head, divisor);
        } else if (finish.op == STREAMPOL_OP_NORM2 && head.bits != 0) {
            head = root_of(head);
        }
        finish.op = STREAMPOL_OP_SUM; // nothing is left to divide by
        store_bits(finish.out, sp_type(finish.out_type), result_bits(head, tallies, finish));
    }

private:
    template <class Digits>
    SP_INLINE static Head head_in(const Digits &number, int shift) {
        Head head = head_of([&](int limb) { return I64(number.digit(limb)); }, number.first, number.end, {});
        head.exponent -= shift;
        return head;
    }

    // The number itself if it is zero or not finite, and else its sign.
    SP_INLINE static F64 outline_of(const Head &head, Tallies tallies) {
        const F64 special = (tallies.has(SP_EXACT_NAN) ? F64(NAN) : 0) +
                            (tallies.has(SP_EXACT_PLUS_INFINITY) ? highest<F64>() : 0) +
                            (tallies.has(SP_EXACT_MINUS_INFINITY) ? lowest<F64>() : 0);
        if (special != 0)
            return special;
        if (head.bits == 0)
            return tallies.has(SP_EXACT_PLUS_ZERO) ? 0.0 : -0.0;
        return head.is_negative ? -1 : 1;
    }

    // The heads give a guess of 56 bits that is off by less than one. No float lies between two such guesses,
    // and no tie, so rounding needs only to know on which side of the guess the quotient is.
    SP_INLINE Head quotient_of(const Head &dividend, const Head &divisor) const {
        const U64 rough = U64((dividend.bits >> 2) / U64(divisor.bits >> 64));
        const int dropped = 8 - leading_zeros(rough);
        const U64 guess = ((rough >> (dropped - 1)) + 1) >> 1;
        const int exponent = dividend.exponent + 2 - divisor.exponent - 64 + dropped;

        // |sum| - guess * |weights|, limb by limb.
        const int limbs = (exponent + product_shift) >> 5;
        const I128 factor =
            (I128(guess) << ((exponent + product_shift) & 31)) * (divisor.is_negative ? -1 : 1);
        const auto above = sum.total(0);
        const auto below = weights.total(0);
        I128 carry = 0;
        bool has_low_bits = false;
        SP_DO_NOT_UNROLL
        for (int i = smaller(above.first, below.first + limbs); i < larger(above.end, below.end + limbs);
             i++) {
            carry +=
                (dividend.is_negative ? -above.limb(i) : above.limb(i)) - (factor * below.limb(i - limbs));
            has_low_bits |= U32(carry) != 0;
            carry >>= 32;
        }
        const int side = carry < 0 ? -1 : int(carry > 0 || has_low_bits);
        Head head = head_of(I128(4 * guess) + side, exponent - 2);
        head.is_negative = dividend.is_negative != divisor.is_negative;
        return head;
    }
};

// A sum as a few float64 parts. Each takes what the one before it rounds away.
template <int Parts>
struct Expansion {
    F64 parts[Parts] = {-0.0}; // the first is -0.0 only if every term was

    // Returns what the last part rounds away.
    template <int First = 0>
    SP_INLINE F64 add(F64 term) {
        SP_UNROLL
        for (int i = First; i < Parts; i++) {
            const F64 sum = parts[i] + term;
            const F64 of_term = sum - parts[i];
            term = (parts[i] - (sum - of_term)) + (term - of_term);
            parts[i] = sum;
        }
        return term;
    }

    template <class Add>
    SP_INLINE void empty_into(Add add) const {
        SP_UNROLL
        for (int i = 0; i < Parts; i++)
            if (i == 0 || parts[i] != 0)
                add(parts[i]);
    }
};

// Adds to Products. Most products of real data go to an Expansion in registers, and only the rest to the
// digits.
template <class P>
struct ProductAdder {
    Products<P> &rest;
    Expansion<is_same<P, F32> ? 2 : 3> sum = {};
    Expansion<2> weights = {};

    SP_INLINE void add_product(F64 a, F64 b) {
        const F64 product = a * b;
        const bool fits = magnitude(product) < largest && has_exact_error(a, b);
        if (SP_RARELY(!fits)) {
            rest.add_product(Factor::of(a), Factor::of(b));
            return;
        }
        keep(sum.add(product));
        if constexpr (is_same<P, F64>)
            keep(sum.template add<1>(fma(a, b, -product)));
    }

    // The same for a[i] * b[i], with one branch for them all. An overflow leaves a NaN over.
    template <int N>
    SP_INLINE void add_products(const P (&a)[N], const P (&b)[N]) {
        auto tried = sum;
        bool fits = true;
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            const F64 product = F64(a[i]) * b[i];
            fits &= (tried.add(product) == 0) & has_exact_error(a[i], b[i]);
            if constexpr (is_same<P, F64>)
                fits &= tried.template add<1>(fma(a[i], b[i], -product)) == 0;
        }
        fits = fits && magnitude(tried.parts[0]) < largest;
        if (SP_RARELY(!fits)) {
            P copies[2][N]; // only this branch then needs them in memory
            memcpy(copies[0], a, sizeof a);
            memcpy(copies[1], b, sizeof b);
            SP_DO_NOT_UNROLL
            for (int i = 0; i < N; i++)
                add_product(copies[0][i], copies[1][i]);
        } else {
            sum = tried;
        }
    }

    SP_INLINE void add_weight(F64 weight) {
        const F64 left = magnitude(weight) < largest ? weights.add(weight) : weight;
        if (SP_RARELY(left != 0))
            rest.add_weight(Factor::of(left));
    }

    // Call it once, at the end.
    SP_INLINE void flush() {
        sum.empty_into([&](F64 part) { rest.add_term(part); });
        weights.empty_into([&](F64 part) { rest.add_weight(Factor::of(part)); });
    }

private:
    static constexpr F64 largest = 0x1p900; // smaller terms never make a part overflow

    // Whether a float64 holds the product's rounding error.
    SP_INLINE static bool has_exact_error(F64 a, F64 b) {
        return is_same<P, F32> || (magnitude(a * b) > 0x1p-900) | (a == 0) | (b == 0);
    }
    SP_INLINE void keep(F64 left) {
        if (SP_RARELY(left != 0))
            rest.add_term(left);
    }
};

} // namespace SP_TARGET::exact

#endif
