// Writes a result in the caller's type, rounded once.
#ifndef SP_KERNELS_FOLDS_OUTPUT_H
#define SP_KERNELS_FOLDS_OUTPUT_H

#include "kernels/folds/scaling.h"

namespace SP_TARGET {

SP_INLINE bool wants_integer(const sp_finish &finish) {
    return finish.out_type < SP_TYPE_F16;
}

SP_INLINE I128 integer_init(const sp_finish &finish) {
    return finish.init_is_negative ? I128(I64(finish.init_integer)) : I128(finish.init_integer);
}

#if __CUDA_ARCH__ >= 800
SP_INLINE U16 round_to_16_bits(F32 value, int fraction_bits) {
    U16 nearest = 0;
    if (fraction_bits == 10)
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(nearest) : "f"(value));
    else
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(nearest) : "f"(value));
    const U16 nan = fraction_bits == 10 ? 0x7e00 : 0x7fc0;
    return is_nan(value) ? nan : nearest;
}
#endif

// The nearest 16-bit float, with ties to even. Going through float32 would round twice.
SP_INLINE U16 round_to_16_bits(F64 value, int fraction_bits) {
#if __CUDA_ARCH__ >= 800
    // A float32 that is odd wherever it is inexact rounds as the value does.
    const F32 cut = __double2float_rz(value);
    return round_to_16_bits(bit_cast<F32>(bit_cast<U32>(cut) | U32(F64(cut) != value)), fraction_bits);
#else
    const U64 bits = bit_cast<U64>(value);
    const U64 sign = (bits >> 48) & 0x8000U;
    const U64 infinity = U64(0x7fff >> fraction_bits) << fraction_bits;
    if (is_nan(value))
        return U16(infinity | (U64(1) << (fraction_bits - 1)));

    const int field = int((bits >> 52) & 0x7ffU) - 1023 + (0x3fff >> fraction_bits);
    const int dropped = 52 - fraction_bits + larger(1 - field, 0);
    if (dropped > 53)
        return U16(sign);
    const U64 significand = (bits & ((U64(1) << 52) - 1)) | (U64(1) << 52);
    const U64 odd = (significand >> dropped) & 1;
    const U64 kept = (significand + (U64(1) << (dropped - 1)) - 1 + odd) >> dropped;
    // The leading bit of `kept`, and any carry out of it, adds to the exponent field.
    const U64 rounded = (U64(larger(field - 1, 0)) << fraction_bits) + kept;
    return U16(sign | (rounded < infinity ? rounded : infinity));
#endif
}

// Each processor makes and passes on NaNs in its own way, so all become one.
template <class Float>
SP_INLINE Float settled(Float value) {
    if constexpr (is_same<Float, F32>)
        return bit_cast<F32>(is_nan(value) ? 0x7fc00000U : bit_cast<U32>(value));
    else
        return bit_cast<F64>(is_nan(value) ? U64(0x7ff8) << 48 : bit_cast<U64>(value));
}

template <class Item, class Float>
SP_INLINE Item rounded_to(Float value) {
    if constexpr (is_float<Item>)
        return settled(Item(value));
    else
        return {round_to_16_bits(value, is_same<Item, F16> ? 10 : 7)};
}

SP_INLINE void store_float(const sp_finish &finish, F64 real, F64 imag = 0) {
    const sp_type type = sp_type(finish.out_type);
    if (type == SP_TYPE_F32)
        *static_cast<F32 *>(finish.out) = settled(F32(real));
    else if (type == SP_TYPE_F64)
        *static_cast<F64 *>(finish.out) = settled(real);
    else if (type == SP_TYPE_C64)
        *static_cast<C64 *>(finish.out) = {settled(F32(real)), settled(F32(imag))};
    else if (type == SP_TYPE_C128)
        *static_cast<C128 *>(finish.out) = {settled(real), settled(imag)};
    else
        *static_cast<U16 *>(finish.out) = round_to_16_bits(real, type == SP_TYPE_F16 ? 10 : 7);
}

// The nearest, with ties to even. e4m3fn has no infinity, so its largest value stands in.
SP_OUTLINE U8 round_to_float8(F64 value, sp_type type) {
    const bool has_infinity = type == SP_TYPE_E5M2;
    const int fraction_bits = has_infinity ? 2 : 3;
    const int least_exponent = has_infinity ? -14 : -6;
    if (is_nan(value))
        return has_infinity ? 0x7e : 0x7f;
    const F64 size = smaller(magnitude(value), 0x1p20);
    const int exponent = larger(exponent_of(size), least_exponent);
    const int steps = int(rint(size * power_of_two<F64>(fraction_bits - exponent)));
    const int code =
        smaller(((exponent - least_exponent) << fraction_bits) + steps, has_infinity ? 0x7c : 0x7e);
    return U8(code | int(bit_cast<U64>(value) >> 63 << 7));
}

// For the few results that may be a float8.
SP_INLINE void store_any_float(const sp_finish &finish, F64 real, F64 imag = 0) {
    if (SP_RARELY(SP_IS_FLOAT8(finish.out_type)))
        *static_cast<U8 *>(finish.out) = round_to_float8(real, sp_type(finish.out_type));
    else
        store_float(finish, real, imag);
}

// An integer output keeps the low bits.
SP_INLINE void store_integer(const sp_finish &finish, I128 value) {
    switch (finish.out_type) {
    case SP_TYPE_B8: *static_cast<U8 *>(finish.out) = value != 0; break;
    case SP_TYPE_I8:
    case SP_TYPE_U8: *static_cast<U8 *>(finish.out) = U8(value); break;
    case SP_TYPE_I16:
    case SP_TYPE_U16: *static_cast<U16 *>(finish.out) = U16(value); break;
    case SP_TYPE_I32:
    case SP_TYPE_U32: *static_cast<U32 *>(finish.out) = U32(value); break;
    case SP_TYPE_I64:
    case SP_TYPE_U64: *static_cast<U64 *>(finish.out) = U64(value); break;
    default: store_float(finish, value < 0 ? F64(I64(value)) : F64(U64(value)));
    }
}

} // namespace SP_TARGET

#endif
