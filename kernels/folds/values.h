// Item types, and the arithmetic on single values that the folds share.
//
// The folds are compiled once for each target (CUDA, AVX2, ...). The build names the target in
// SP_TARGET, and that namespace keeps the linker from mixing the copies.
#ifndef SP_KERNELS_FOLDS_VALUES_H
#define SP_KERNELS_FOLDS_VALUES_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "kernels/reduction.h"

#ifdef __CUDACC__
#define SP_INLINE __device__ __forceinline__
#define SP_OUTLINE __device__ __noinline__ inline
#define SP_TABLE __device__ const
#define SP_UNROLL _Pragma("unroll")
#define SP_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define SP_INLINE inline
#define SP_OUTLINE __attribute__((noinline)) inline
#define SP_TABLE inline constexpr
#define SP_UNROLL
#define SP_DO_NOT_UNROLL
#endif

#define SP_RARELY(condition) __builtin_expect(condition, false)

namespace SP_TARGET {

template <class Part>
struct Complex {
    Part real, imag;
};

// Named as in sp_type. B8, F16 and BF16 exist only in memory: see convert().
struct B8 {
    uint8_t byte;
};
using I8 = int8_t;
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using U8 = uint8_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;
struct F16 {
    uint16_t bits;
};
struct BF16 {
    uint16_t bits;
};
using F32 = float;
using F64 = double;
using C64 = Complex<float>;
using C128 = Complex<double>;
__extension__ using I128 = __int128;

template <class Item>
inline constexpr sp_type code_of = SP_TYPE_COUNT;
template <>
inline constexpr sp_type code_of<B8> = SP_TYPE_B8;
template <>
inline constexpr sp_type code_of<I8> = SP_TYPE_I8;
template <>
inline constexpr sp_type code_of<I16> = SP_TYPE_I16;
template <>
inline constexpr sp_type code_of<I32> = SP_TYPE_I32;
template <>
inline constexpr sp_type code_of<I64> = SP_TYPE_I64;
template <>
inline constexpr sp_type code_of<U8> = SP_TYPE_U8;
template <>
inline constexpr sp_type code_of<U16> = SP_TYPE_U16;
template <>
inline constexpr sp_type code_of<U32> = SP_TYPE_U32;
template <>
inline constexpr sp_type code_of<U64> = SP_TYPE_U64;
template <>
inline constexpr sp_type code_of<F16> = SP_TYPE_F16;
template <>
inline constexpr sp_type code_of<BF16> = SP_TYPE_BF16;
template <>
inline constexpr sp_type code_of<F32> = SP_TYPE_F32;
template <>
inline constexpr sp_type code_of<F64> = SP_TYPE_F64;
template <>
inline constexpr sp_type code_of<C64> = SP_TYPE_C64;
template <>
inline constexpr sp_type code_of<C128> = SP_TYPE_C128;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool Condition, class IfTrue, class IfFalse>
struct Choice {
    using Type = IfTrue;
};
template <class IfTrue, class IfFalse>
struct Choice<false, IfTrue, IfFalse> {
    using Type = IfFalse;
};
template <bool Condition, class IfTrue, class IfFalse>
using Choose = typename Choice<Condition, IfTrue, IfFalse>::Type;

template <class V>
inline constexpr bool is_float = is_same<V, F32> || is_same<V, F64>;
template <class V>
inline constexpr bool is_complex = is_same<V, C64> || is_same<V, C128>;
template <class V>
inline constexpr bool is_signed = is_same<V, I8> || is_same<V, I16> || is_same<V, I32> || is_same<V, I64>;
template <class V>
inline constexpr bool is_integer =
    is_signed<V> || is_same<V, U8> || is_same<V, U16> || is_same<V, U32> || is_same<V, U64>;
// A batch of these can be summed in 32 bits.
template <class V>
inline constexpr bool is_narrow = is_integer<V> && sizeof(V) <= 2;

template <class V>
using PartOf = Choose<is_same<V, C64>, F32, Choose<is_same<V, C128>, F64, V>>;

template <class To, class From>
SP_INLINE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

SP_INLINE F32 half_to_float(F16 half) {
#ifdef __CUDACC__
    F32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
    return value;
#else
    const U32 magnitude = half.bits & 0x7fffU;
    const U32 sign = U32(half.bits & 0x8000U) << 16;
    if (magnitude < 0x400U)
        return bit_cast<F32>(bit_cast<U32>(F32(magnitude) * 0x1p-24F) | sign);
    const U32 rebias = magnitude >= 0x7c00U ? 255 - 31 : 127 - 15;
    return bit_cast<F32>(((magnitude << 13) + (rebias << 23)) | sign);
#endif
}

SP_INLINE F32 float8_to_float(U32 byte, sp_type type) {
    if (type == SP_TYPE_E5M2)
        return half_to_float({U16(byte << 8)});
    const F32 value = half_to_float({U16(((byte & 0x80) << 8) | ((byte & 0x7f) << 7))}) * 256;
    return (byte & 0x7f) == 0x7f ? F32(NAN) : value;
}

// An item in memory as the value that a fold works in.
template <class V, class Item>
SP_INLINE V convert(Item item) {
    if constexpr (is_same<Item, B8>)
        return convert<V>(U8(item.byte != 0));
    else if constexpr (is_same<Item, F16>)
        return convert<V>(half_to_float(item));
    else if constexpr (is_same<Item, BF16>)
        return convert<V>(bit_cast<F32>(U32(item.bits) << 16));
    else if constexpr (is_complex<Item>)
        return V{PartOf<V>(item.real), PartOf<V>(item.imag)};
    else if constexpr (is_complex<V>)
        return V{PartOf<V>(item), 0};
    else
        return V(item);
}

template <class V>
SP_INLINE bool is_nan(V value) {
    if constexpr (is_complex<V>)
        return is_nan(value.real) || is_nan(value.imag);
    else if constexpr (is_float<V>)
        return value != value; // NOLINT(misc-redundant-expression)
    else
        return false;
}

// Integers wrap.
template <class V>
SP_INLINE V product_of(V a, V b) {
    if constexpr (is_complex<V>)
        return {(a.real * b.real) - (a.imag * b.imag), (a.real * b.imag) + (a.imag * b.real)};
    else if constexpr (is_integer<V>)
        return V(U64(a) * U64(b));
    else
        return a * b;
}

template <class V>
SP_INLINE V highest() {
    if constexpr (is_complex<V>)
        return {INFINITY, INFINITY};
    else if constexpr (is_float<V>)
        return INFINITY;
    else
        return V(~U64(0) >> (64 - 8 * sizeof(V) + is_signed<V>));
}

template <class V>
SP_INLINE V lowest() {
    if constexpr (is_complex<V>)
        return {-INFINITY, -INFINITY};
    else if constexpr (is_float<V>)
        return -INFINITY;
    else
        return V(~highest<V>());
}

// An integer's is unsigned, so that the most negative one has a magnitude too.
template <class V>
SP_INLINE auto magnitude(V value) {
    if constexpr (is_same<V, C64>) {
        return hypotf(value.real, value.imag);
    } else if constexpr (is_same<V, C128>) {
        return hypot(value.real, value.imag);
    } else if constexpr (is_same<V, F32>) {
        return fabsf(value);
    } else if constexpr (is_same<V, F64>) {
        return fabs(value);
    } else {
        using Unsigned = Choose<sizeof(V) == 8, U64, U32>;
        if constexpr (is_signed<V>)
            return value < 0 ? Unsigned(0) - Unsigned(value) : Unsigned(value);
        else
            return Unsigned(value);
    }
}

// What a NaN gives is left open: callers carry it by other means.
template <class V>
SP_INLINE V larger(V a, V b) {
#ifdef __CUDACC__
    if constexpr (is_same<V, F32>)
        return fmaxf(a, b);
    else
#endif
        return a > b ? a : b;
}

template <class V>
SP_INLINE V smaller(V a, V b) {
#ifdef __CUDACC__
    if constexpr (is_same<V, F32>)
        return fminf(a, b);
    else
#endif
        return a < b ? a : b;
}

// Stops nvcc from redoing 32-bit arithmetic in 64 bits because its result is widened afterwards.
template <class V>
SP_INLINE V keep_narrow(V value) {
#ifdef __CUDACC__
    if constexpr (sizeof(V) == 4)
        asm("" : "+r"(value));
#endif
    return value;
}

// Folds term(First), ..., term(First + Count - 1) as a balanced tree.
template <int Count, int First = 0, class Term, class Join>
SP_INLINE auto tree(Term term, Join join) {
    if constexpr (Count == 1)
        return term(First);
    else
        return join(tree<Count / 2, First>(term, join),
                    tree<Count - Count / 2, First + Count / 2>(term, join));
}

// The same for term(0), ..., term(Count - 1), with the second half joined to the first until one is left.
// Count is a power of two. Terms at the end that change nothing may be left out without changing a bit.
template <int Count, int First = 0, int Step = 1, class Term, class Join>
SP_INLINE auto halving(Term term, Join join) {
    if constexpr (Step == Count)
        return term(First);
    else
        return join(halving<Count, First, 2 * Step>(term, join),
                    halving<Count, First + Step, 2 * Step>(term, join));
}

struct Plus {
    template <class V>
    SP_INLINE V operator()(V a, V b) const {
        return a + b;
    }
};

struct Larger {
    template <class V>
    SP_INLINE V operator()(V a, V b) const {
        return larger(a, b);
    }
};

} // namespace SP_TARGET

#endif
