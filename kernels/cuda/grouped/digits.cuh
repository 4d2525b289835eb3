// Takes the number of a result or of a leaf apart, into steps along its dimensions.
#ifndef SP_KERNELS_CUDA_GROUPED_DIGITS_CUH
#define SP_KERNELS_CUDA_GROUPED_DIGITS_CUH

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/warp.cuh"

namespace SP_TARGET {

SP_INLINE U64 quotient_by(const sp_digit &digit, U64 number) {
    return __umul64hi(number * 4, digit.multiplier) >> digit.shift;
}

// For a number below 2^29, the multiplier's upper half is precise enough.
SP_INLINE U32 quotient_by(const sp_digit &digit, U32 number) {
    return __funnelshift_rc(__umulhi(number * 4, U32(digit.multiplier >> 32) + 1), 0, digit.shift);
}

// Calls visit(d, steps) for each of a number's digits, of which there is one at least.
template <class Visit>
SP_INLINE void for_each_digit(const sp_digit *digits, int count, I64 number, Visit visit) {
    const auto take_apart = [&](auto left) {
#pragma unroll 1
        for (int d = 0; d < count - 1; d++) {
            const auto rest = quotient_by(digits[d], left);
            visit(d, left - (rest * decltype(left)(digits[d].extent)));
            left = rest;
        }
        visit(count - 1, left);
    };
    if (count == 1)
        visit(0, number);
    else if (number >> 29 == 0)
        take_apart(U32(number));
    else
        take_apart(U64(number));
}

// Where the items of a result start, in bytes from the start of the input.
SP_INLINE I64 offset_of_place(const sp_grouped_args &args, I64 place) {
    I64 offset = 0;
    for_each_digit(args.digits, args.num_kept_digits, place,
                   [&](int d, I64 steps) { offset += steps * args.digits[d].stride; });
    return offset;
}

} // namespace SP_TARGET

#endif
