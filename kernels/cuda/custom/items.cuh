// Items and values as a custom op's kernels hold them.
#ifndef SP_KERNELS_CUDA_CUSTOM_ITEMS_CUH
#define SP_KERNELS_CUDA_CUSTOM_ITEMS_CUH

#include "kernels/cuda/load/items.cuh"
#include "kernels/custom.h"

namespace SP_TARGET {

// In place of a number's type.
struct Struct {};

// The bytes of a `Meaning`, in the widest words that their alignment allows.
template <class Meaning, int Size, int Alignment>
struct alignas(Alignment) Raw {
    using Type = Meaning;
    using Word = Choose<Alignment == 1, U8, Choose<Alignment == 2, U16, U32>>;
    using Vector = Choose<Alignment == 16, uint4, Choose<Alignment == 8, uint2, Word>>;

    Word words[Size / sizeof(Word)];

    SP_INLINE static Raw load(const char *at) {
        Vector vectors[Size / Alignment];
        // Not __ldg, which is for memory that no kernel is writing: an overlapped launch starts too early.
        SP_UNROLL
        for (int i = 0; i < Size / Alignment; i++)
            vectors[i] = __ldca(reinterpret_cast<const Vector *>(at) + i);
        Raw raw;
        memcpy(&raw, vectors, Size);
        return raw;
    }
};

// The item of an input that has no memory.
struct Position {
    I64 position;

    SP_INLINE static Position load(const char *at) {
        return {I64(reinterpret_cast<uintptr_t>(at) - SP_FIRST_INPUT_POSITION)};
    }
};

template <class Meaning, int Size, int Alignment>
inline constexpr bool is_custom_item<Raw<Meaning, Size, Alignment>> = true;
template <>
inline constexpr bool is_custom_item<Position> = true;

// The same bytes, aligned for any type of their size.
template <class AnyRaw>
using Aligned = Raw<typename AnyRaw::Type, sizeof(AnyRaw),
                    (sizeof(AnyRaw) % 16 == 0 ? 16 : int(sizeof(AnyRaw) & -sizeof(AnyRaw)))>;

template <class T>
inline constexpr bool is_16_bit_float = is_same<T, F16> || is_same<T, BF16>;

// The type in which a function takes a T. Struct says that only the function knows.
template <class T>
using Natural =
    Choose<is_same<T, B8>, bool, Choose<is_16_bit_float<T>, F32, Choose<is_complex<T>, Struct, T>>>;

// As a cast would, rounding once.
template <class T, class Number>
SP_INLINE T cast(Number number) {
    if constexpr (is_same<T, F16> && is_same<Number, F32>) {
        F16 half;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(number));
        return half;
    } else if constexpr (is_16_bit_float<T>) {
        return {round_to_16_bits(convert<F64>(number), is_same<T, F16> ? 10 : 7)};
    } else if constexpr (is_same<T, B8>) {
        return {convert<bool>(number)};
    } else {
        return convert<T>(number);
    }
}

} // namespace SP_TARGET

#endif
