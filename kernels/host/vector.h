// The vector layer: all that differs between the SIMD targets.
//
// Vec<Lane> is the compiler's own vector type, so arithmetic, comparisons and ?: need nothing here. A
// function has an x86 branch only where the compilers miss an instruction that matters.
#ifndef SP_KERNELS_HOST_VECTOR_H
#define SP_KERNELS_HOST_VECTOR_H

#include <stddef.h>

#include <type_traits>
#include <utility>

#include "kernels/folds/values.h"

#if SP_VECTOR_BYTES == 64
#define SP_X86(name) _mm512_##name
#elif SP_VECTOR_BYTES == 32
#define SP_X86(name) _mm256_##name
#endif
#ifdef SP_X86
// GCC 12 warns of the "undefined" operands inside its own intrinsics.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

// For a loop over a run: a function of its own, with everything that it calls inlined.
#define SP_LOOP __attribute__((noinline, flatten))

namespace SP_TARGET {

inline constexpr size_t vector_bytes = SP_VECTOR_BYTES;
template <class Lane>
inline constexpr size_t lanes = vector_bytes / sizeof(Lane);

template <class Lane, size_t Count>
struct VectorOf {
    // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
    typedef Lane Type __attribute__((vector_size(Count * sizeof(Lane))));
};
template <class Lane, size_t Count = lanes<Lane>>
using Vec = typename VectorOf<Lane, Count>::Type;
template <class Vector>
using LaneOf = std::decay_t<decltype(std::declval<Vector>()[0])>;

template <class T>
using BitsOf = Choose<sizeof(T) == 1, U8, Choose<sizeof(T) == 2, U16, Choose<sizeof(T) == 4, U32, U64>>>;

template <class Lane>
inline Vec<Lane> splat(Lane value) {
    return value - Vec<Lane>{}; // adding would lose the sign of -0.0
}

// The same bits in other lanes.
template <class Lane, class Vector>
inline Vec<Lane> as(Vector vector) {
    return reinterpret_cast<Vec<Lane>>(vector);
}

template <class Lane, size_t Count = lanes<Lane>>
inline Vec<Lane, Count> load_bits(const void *from) {
    Vec<Lane, Count> vector;
    memcpy(&vector, from, sizeof vector);
#ifdef SP_X86
    // Keeps the loads in the order of the source. Compilers shuffle them freely, and loads that jump back
    // and forth mislead the hardware prefetcher: on Zen 4 they get half of the memory's bandwidth.
    if constexpr (sizeof vector >= 32)
        asm volatile("" : "+v"(vector));
#endif
    return vector;
}

#if SP_VECTOR_BYTES == 64
inline __mmask16 first_lanes(int count) {
    const Vec<I32> numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_cmplt_epi32_mask(__m512i(numbers), _mm512_set1_epi32(count));
}
#endif

// The first `count` floats, and then zeros. It touches no memory past them. `count` may be negative, or more
// than there are lanes.
template <class Float>
inline Vec<Float> load_first(const Float *from, int count) {
#if SP_VECTOR_BYTES == 64
    if constexpr (is_same<Float, F32>)
        return _mm512_maskz_loadu_ps(first_lanes(count), from);
    else
        return _mm512_maskz_loadu_pd(__mmask8(first_lanes(count)), from);
#elif SP_VECTOR_BYTES == 32
    const __m256i mask = __m256i(Vec<I32>{0, 1, 2, 3, 4, 5, 6, 7} < count * int(sizeof(Float) / 4));
    return as<Float>(_mm256_maskload_ps(reinterpret_cast<const F32 *>(from), mask));
#else
    if (count >= int(lanes<Float>))
        return load_bits<Float>(from);
    const auto item = [&](int i) { return i < count ? from[i] : Float(0); };
    if constexpr (is_same<Float, F32>)
        return Vec<F32>{item(0), item(1), item(2), 0};
    else
        return Vec<F64>{item(0), 0};
#endif
}

// ---- Moving lanes

template <size_t (*Source)(size_t), class Vector, size_t... I>
inline Vector pick(Vector a, Vector b, std::index_sequence<I...> /*lanes*/) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source(I)...);
#else
    using Index = BitsOf<LaneOf<Vector>>;
    return __builtin_shuffle(a, b, Vec<Index>{Index(Source(I))...});
#endif
}

// Lane i of the result is lane Source(i) of a and b laid end to end.
template <size_t (*Source)(size_t), class Vector>
inline Vector pick(Vector a, Vector b) {
    return pick<Source>(a, b, std::make_index_sequence<lanes<LaneOf<Vector>>>());
}

constexpr size_t evens(size_t i) {
    return 2 * i;
}
constexpr size_t odds(size_t i) {
    return (2 * i) + 1;
}
template <size_t Bits>
constexpr size_t flipped(size_t i) {
    return i ^ Bits;
}

// The lanes of the lower or the upper halves of the two vectors, in turn.
template <size_t Upper>
constexpr size_t zipped(size_t i) {
    return (i / 2) + (lanes<F64> * (i % 2)) + (Upper * lanes<F64> / 2);
}

// Stores a[0], b[0], a[1], b[1], ...
inline void store_zipped(F64 *to, Vec<F64> a, Vec<F64> b) {
    const Vec<F64> lower = pick<zipped<0>>(a, b);
    const Vec<F64> upper = pick<zipped<1>>(a, b);
    memcpy(to, &lower, vector_bytes);
    memcpy(to + lanes<F64>, &upper, vector_bytes);
}

// All bits are set in the first `count` lanes. `count` is from -32 to 16.
template <class Float>
inline Vec<I32> mask_of_first(int count) {
    using Bits = BitsOf<Float>;
    constexpr Bits all = ~Bits(0);
    static constexpr Bits window[64] = {all, all, all, all, all, all, all, all,
                                        all, all, all, all, all, all, all, all};
    Vec<I32> mask;
    memcpy(&mask, window + 16 - count, sizeof mask);
    return mask;
}

// Replaces all but the first `count` lanes of a vector of floats. `count` may be negative, or more than there
// are lanes.
template <class Vector>
inline Vector keep_first(Vector vector, int count, Vector others = Vector{}) {
    using Float = LaneOf<Vector>;
#if SP_VECTOR_BYTES == 64
    if constexpr (is_same<Float, F32>)
        return _mm512_mask_mov_ps(others, first_lanes(count), vector);
    else
        return _mm512_mask_mov_pd(others, __mmask8(first_lanes(count)), vector);
#else
    const Vec<I32> mask = mask_of_first<Float>(smaller(larger(count, 0), int(lanes<Float>)));
    return as<Float>((as<I32>(vector) & mask) | (as<I32>(others) & ~mask));
#endif
}

// Joins the lanes as a tree. `join` takes two vectors.
template <class Vector, class Join, size_t Distance = lanes<LaneOf<Vector>> / 2>
inline LaneOf<Vector> join_lanes(Vector vector, Join join) {
    if constexpr (Distance == 0)
        return vector[0];
    else
        return join_lanes<Vector, Join, Distance / 2>(join(vector, pick<flipped<Distance>>(vector, vector)),
                                                      join);
}

// ---- Flags: the lanes in which a test holds. They join with |.

#if SP_VECTOR_BYTES == 64
template <class Vector>
inline auto equal(Vector a, Vector b) {
    using Lane = LaneOf<Vector>;
    if constexpr (is_same<Lane, F32>)
        return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
    else if constexpr (is_same<Lane, F64>)
        return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ);
    else if constexpr (sizeof(Lane) == 1)
        return _mm512_cmpeq_epi8_mask(__m512i(a), __m512i(b));
    else if constexpr (sizeof(Lane) == 2)
        return _mm512_cmpeq_epi16_mask(__m512i(a), __m512i(b));
    else if constexpr (sizeof(Lane) == 4)
        return _mm512_cmpeq_epi32_mask(__m512i(a), __m512i(b));
    else
        return _mm512_cmpeq_epi64_mask(__m512i(a), __m512i(b));
}

inline auto either_is_nan(Vec<F32> a, Vec<F32> b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
}
inline auto either_is_nan(Vec<F64> a, Vec<F64> b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
}

template <class Vector>
inline bool any_bit(Vector vector) {
    return _mm512_test_epi32_mask(__m512i(vector), __m512i(vector)) != 0;
}

inline bool any(U64 flags) {
    return flags != 0;
}
inline size_t first_flag(U64 flags) {
    return size_t(__builtin_ctzll(flags));
}
#else
template <class Vector>
inline auto equal(Vector a, Vector b) {
    return a == b;
}

template <class Vector>
inline auto either_is_nan(Vector a, Vector b) {
#ifdef SP_X86
    if constexpr (is_same<LaneOf<Vector>, F32>)
        return as<I32>(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
    else
        return as<I64>(_mm256_cmp_pd(a, b, _CMP_UNORD_Q));
#else
    return (a != a) | (b != b); // NOLINT(misc-redundant-expression)
#endif
}

template <class Vector>
inline bool any_bit(Vector vector) {
#ifdef SP_X86
    return !_mm256_testz_si256(__m256i(vector), __m256i(vector));
#else
    return (as<U64>(vector)[0] | as<U64>(vector)[1]) != 0;
#endif
}

template <class Flags>
inline bool any(Flags flags) {
    return any_bit(flags);
}

template <class Flags>
inline size_t first_flag(Flags flags) {
#ifdef SP_X86
    return size_t(__builtin_ctz(U32(_mm256_movemask_epi8(__m256i(flags))))) / sizeof(flags[0]);
#else
    size_t lane = 0;
    while (!flags[lane])
        lane++;
    return lane;
#endif
}
#endif

// ---- Arithmetic

// Where either is NaN, these give `b`.
template <class Vector>
inline Vector maximum(Vector a, Vector b) {
#ifdef SP_X86
    if constexpr (is_same<LaneOf<Vector>, F32>)
        return SP_X86(max_ps)(a, b);
    if constexpr (is_same<LaneOf<Vector>, F64>)
        return SP_X86(max_pd)(a, b);
#endif
    return a > b ? a : b;
}

template <class Vector>
inline Vector minimum(Vector a, Vector b) {
#ifdef SP_X86
    if constexpr (is_same<LaneOf<Vector>, F32>)
        return SP_X86(min_ps)(a, b);
    if constexpr (is_same<LaneOf<Vector>, F64>)
        return SP_X86(min_pd)(a, b);
#endif
    return a < b ? a : b;
}

// An integer's are unsigned, so that the most negative one has a magnitude too.
template <class Vector>
inline auto magnitudes(Vector vector) {
    using Lane = LaneOf<Vector>;
    using Bits = BitsOf<Lane>;
    const Vec<Bits> bits = as<Bits>(vector);
    if constexpr (is_float<Lane>)
        return as<Lane>(bits & (highest<Bits>() >> 1));
    else if constexpr (is_signed<Lane>)
        return vector < 0 ? -bits : bits;
    else
        return bits;
}

// a * b + c, rounded once on x86 and twice elsewhere.
template <class Vector>
inline Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef SP_X86
    if constexpr (is_same<LaneOf<Vector>, F32>)
        return SP_X86(fmadd_ps)(a, b, c);
    else
        return SP_X86(fmadd_pd)(a, b, c);
#else
    return (a * b) + c;
#endif
}

template <class Vector>
inline Vector square_roots(Vector vector) {
#ifdef SP_X86
    if constexpr (is_same<LaneOf<Vector>, F32>)
        return SP_X86(sqrt_ps)(vector);
    else
        return SP_X86(sqrt_pd)(vector);
#else
    for (size_t i = 0; i < lanes<LaneOf<Vector>>; i++)
        vector[i] = sqrt(vector[i]);
    return vector;
#endif
}

// Each lane is the sum of the eight bytes in it.
inline Vec<U64> sum_bytes(Vec<U8> bytes) {
#ifdef SP_X86
    using Native = Vec<long long>;
    return as<U64>(SP_X86(sad_epu8)(Native(bytes), Native{}));
#else
    const Vec<U32> pairs = as<U32>((as<U16>(bytes) & 0xff) + (as<U16>(bytes) >> 8));
    const Vec<U64> fours = as<U64>((pairs & 0xffff) + (pairs >> 16));
    return (fours & 0xffffffff) + (fours >> 32);
#endif
}

// ---- Conversions

// Exact, for integers below 2^51 in magnitude: they are added into the fraction of a large float.
inline Vec<F64> small_to_floats(Vec<I64> integers) {
#if SP_VECTOR_BYTES == 32
    constexpr F64 large = 0x1.8p52;
    return as<F64>(integers + bit_cast<I64>(large)) - large;
#else
    return __builtin_convertvector(integers, Vec<F64>);
#endif
}

// 64-bit integers as two exact floats, whose sum they are.
struct Halves {
    Vec<F64> high, low;

    template <class Vector>
    static Halves of(Vector integers) {
        return {small_to_floats(as<I64>(integers >> 32)) * 0x1p32,
                small_to_floats(as<I64>(integers & 0xffffffff))};
    }
};

inline Vec<F64> widen_floats(Vec<F32, lanes<F64>> floats) {
#ifdef SP_X86
    return SP_X86(cvtps_pd)(floats);
#else
    return __builtin_convertvector(floats, Vec<F64>);
#endif
}

// The lower or the upper half of the lanes.
inline Vec<F64> widen_half(Vec<F32> floats, size_t half) {
#if SP_VECTOR_BYTES == 64
    return widen_floats(half == 0 ? _mm512_castps512_ps256(floats) : _mm512_extractf32x8_ps(floats, 1));
#elif SP_VECTOR_BYTES == 32
    return widen_floats(half == 0 ? _mm256_castps256_ps128(floats) : _mm256_extractf128_ps(floats, 1));
#else
    Vec<F32, lanes<F64>> halves[2];
    memcpy(halves, &floats, sizeof halves);
    return widen_floats(halves[half]);
#endif
}

// Half a vector from each place.
inline Vec<F32> load_halves(const F32 *lower, const F32 *upper) {
#if SP_VECTOR_BYTES == 64
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(lower)), _mm256_loadu_ps(upper), 1);
#elif SP_VECTOR_BYTES == 32
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(lower)), _mm_loadu_ps(upper), 1);
#else
    return Vec<F32>{lower[0], lower[1], upper[0], upper[1]};
#endif
}

// Loads integers into wider lanes of 32 or 64 bits.
template <class Lane, class Item>
inline Vec<Lane> load_extended(const Item *items) {
#ifdef SP_X86
    constexpr size_t bytes = lanes<Lane> * sizeof(Item);
    Vec < long long, bytes<16 ? 2 : bytes / 8> narrow;
    if constexpr (bytes == 4)
        narrow = _mm_cvtsi32_si128(load_bits<I32, 1>(items)[0]);
    else if constexpr (bytes == 8)
        narrow = _mm_cvtsi64_si128(load_bits<I64, 1>(items)[0]);
    else
        narrow = load_bits<long long, bytes / 8>(items);
#define SP_EXTEND(from, to)                                                  \
    if constexpr (8 * sizeof(Item) == (from) && 8 * sizeof(Lane) == (to))    \
    return as<Lane>(is_signed<Item> ? SP_X86(cvtepi##from##_epi##to)(narrow) \
                                    : SP_X86(cvtepu##from##_epi##to)(narrow))
    SP_EXTEND(8, 32);
    SP_EXTEND(16, 32);
    SP_EXTEND(8, 64);
    SP_EXTEND(16, 64);
    SP_EXTEND(32, 64);
#undef SP_EXTEND
#else
    return __builtin_convertvector(load_bits<Item, lanes<Lane>>(items), Vec<Lane>);
#endif
}

template <size_t Count>
inline Vec<F32, Count> load_floats(const F32 *items) {
    return load_bits<F32, Count>(items);
}

template <size_t Count>
inline Vec<F32, Count> load_floats(const BF16 *items) {
    if constexpr (Count == lanes<F32>)
        return as<F32>(load_extended<U32>(&items->bits) << 16);
    else
        return Vec<F32, Count>(__builtin_convertvector(load_bits<U16, Count>(items), Vec<U32, Count>) << 16);
}

template <size_t Count>
inline Vec<F32, Count> load_floats(const F16 *items) {
#ifdef SP_X86
    Vec<F32, Count> floats;
    if constexpr (Count == 4)
        floats = _mm_cvtph_ps(_mm_cvtsi64_si128(load_bits<I64, 1>(items)[0]));
    else if constexpr (Count == 8)
        floats = _mm256_cvtph_ps(load_bits<long long, 2>(items));
    else
        floats = SP_X86(cvtph_ps)(load_bits<long long, Count / 4>(items));
    asm("" : "+v"(floats)); // or Clang 14 compares the halves instead, one by one
    return floats;
#else
    // half_to_float, without its branches.
    using Ints = Vec<I32, Count>;
    using Floats = Vec<F32, Count>;
    const Ints half = __builtin_convertvector(load_bits<I16, Count>(items), Ints);
    const Ints size = half & 0x7fff;
    const Ints normal = (size << 13) + ((127 - 15) << 23) + ((size >= 0x7c00) & ((127 - 15) << 23));
    const Ints subnormal = Ints(__builtin_convertvector(size, Floats) * 0x1p-24F);
    return Floats((size < 0x400 ? subnormal : normal) | (half & INT32_MIN));
#endif
}

// convert<Lane>() of as many real items as there are lanes.
template <class Lane, class Item>
inline Vec<Lane> load(const Item *items) {
    if constexpr (is_same<Item, B8>) {
        return minimum(load<Lane>(&items->byte), splat(Lane(1)));
    } else if constexpr (is_same<Item, Lane>) {
        return load_bits<Lane>(items);
    } else if constexpr (is_same<Lane, F32>) {
        return load_floats<lanes<F32>>(items);
    } else if constexpr (!is_integer<Item>) {
        return widen_floats(load_floats<lanes<F64>>(items));
    } else if constexpr (is_integer<Lane>) {
        if constexpr (sizeof(Item) == sizeof(Lane))
            return load_bits<Lane>(items);
        else
            return load_extended<Lane>(items);
    } else if constexpr (sizeof(Item) < 8) {
        return small_to_floats(load_extended<I64>(items));
    } else if constexpr (vector_bytes == 32) {
        const Halves halves = Halves::of(load_bits<Item>(items));
        return halves.high + halves.low;
    } else {
        return __builtin_convertvector(load_bits<Item>(items), Vec<F64>);
    }
}

} // namespace SP_TARGET

#endif
