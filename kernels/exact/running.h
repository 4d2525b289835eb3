// One thread's exact sum. Its digits are signed and already carried, so it is half the size of a state,
// and any number of additions fits.
#ifndef SP_KERNELS_EXACT_RUNNING_H
#define SP_KERNELS_EXACT_RUNNING_H

#include "kernels/exact/finish.h"

namespace SP_TARGET::exact {

template <class R>
struct Running {
    I32 digits[R::end - R::first];
    U8 first, end; // the limbs in use; the others are never read, so a GPU never fetches them
    U8 flags;      // as in Tallies

    SP_INLINE static Running none() {
        Running sum;
        sum.clear();
        return sum;
    }
    SP_INLINE void clear() { first = end = flags = 0; }

    SP_INLINE void add(F64 term) {
        const int tally = tally_of(term);
        flags |= 1U << tally;
        if (term != 0 && (tally == SP_EXACT_COUNT || tally == SP_EXACT_PLUS_ZERO))
            add(digits_of(term));
    }
    SP_INLINE void add(I128 term) {
        const bool is_negative = term < 0;
        const U128 size = is_negative ? U128(0) - U128(term) : U128(term);
        flags |= 1U << SP_EXACT_PLUS_ZERO;
        add(digits_of(U64(size), 0, is_negative));
        if (size >> 64 != 0)
            add(digits_of(U64(size >> 64), 64, is_negative));
    }
    SP_INLINE void add(const Running &other) {
        flags |= other.flags;
        reach(other.first, other.end);
        I64 carry = 0;
        SP_DO_NOT_UNROLL
        for (int limb = other.first; limb < other.end; limb++)
            carry = add_to_digit(limb, other.digit(limb) + carry);
        carry_up(other.end, carry);
    }

    SP_INLINE I32 digit(int limb) const { return digits[limb - R::first]; }
    SP_INLINE auto total(U64 count) const {
        return total_of([this](int limb) { return I64(digit(limb)); }, first, end, {count, flags});
    }

    // Puts the limbs from `from` up to `to` in use.
    SP_INLINE void reach(int from, int to) {
        if (from >= to || (from >= first && to <= end))
            return;
        int low = first < end ? first : from;
        int high = first < end ? end : from;
        SP_DO_NOT_UNROLL
        while (low > from)
            digits[--low - R::first] = 0;
        SP_DO_NOT_UNROLL
        while (high < to)
            digits[high++ - R::first] = 0;
        first = U8(low);
        end = U8(high);
    }
    // Returns the carry.
    SP_INLINE I64 add_to_digit(int limb, I64 term) {
        const I64 sum = digit(limb) + term;
        digits[limb - R::first] = I32(sum);
        return (sum - I32(sum)) >> 32;
    }
    SP_INLINE void carry_up(int limb, I64 carry) {
        SP_DO_NOT_UNROLL
        for (; carry != 0 && limb < R::end; limb++) {
            reach(limb, limb + 1);
            carry = add_to_digit(limb, carry);
        }
    }

    SP_INLINE void add(const Digits &term) {
        reach(term.limb, term.limb + 3);
        I64 carry = add_to_digit(term.limb, term.low);
        carry = add_to_digit(term.limb + 1, term.middle + carry);
        carry_up(term.limb + 3, add_to_digit(term.limb + 2, term.high + carry));
    }
};

} // namespace SP_TARGET::exact

#endif
