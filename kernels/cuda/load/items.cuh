// Loads items whose type is known only when the kernel runs. One kernel thus serves several
// types, at the price of one branch for each handful.
#ifndef SP_KERNELS_CUDA_LOAD_ITEMS_CUH
#define SP_KERNELS_CUDA_LOAD_ITEMS_CUH

#include "kernels/cuda/warp.cuh"

namespace SP_TARGET {

// An item as a custom op's fold takes it. It loads itself. See custom/items.cuh.
template <class V>
inline constexpr bool is_custom_item = false;

// Two adjacent narrow items, as they are in memory. See grouped/twins.cuh.
struct Twin {
    U32 bits;

    Twin() = default;
    SP_INLINE explicit Twin(U32 bits) : bits(bits) {}
};

// Calls visit(Item()) for `type`, among those that are narrower than a V of four bytes.
template <class V, class Visit>
SP_INLINE void with_narrow_type(sp_type type, Visit visit) {
    if constexpr (is_same<V, F32>)
        with_one_of<F16, BF16>(type, visit);
    else
        with_one_of<U8, I8, B8, I16, U16>(type, visit);
}

// Calls visit(Item()) for `type`, among those that the planner gives to a kernel in V.
template <class V, class Visit>
SP_INLINE void with_loadable_type(sp_type type, Visit visit) {
    if constexpr (is_same<V, F32>)
        with_one_of<F32, F16, BF16>(type, visit);
    else if constexpr (is_same<V, I32>)
        with_one_of<I32, I16, I8, U16, U8, B8>(type, visit);
    else if constexpr (is_same<V, I64>)
        with_one_of<I64, I32, U32, I16, I8, U16, U8, B8>(type, visit);
    else if constexpr (is_same<V, U32>)
        with_one_of<U32, U16, U8, B8>(type, visit);
    else if constexpr (is_same<V, Twin>)
        with_one_of<U32, U16>(type, visit);
    else if constexpr (is_same<V, C64>)
        visit(C64());
    else if constexpr (is_same<V, C128>)
        with_one_of<C128, C64, F32, F64, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8, B8>(type, visit);
    else
        with_item_type<V>(type, visit);
}

// An item as it arrives in a register. Left to itself, the compiler spends instructions on packing narrow
// ones.
template <class Item>
using Loaded = Choose<(sizeof(Item) < 4), I32, Item>;

template <class Item>
SP_INLINE Loaded<Item> load_item(const char *at) {
    Loaded<Item> item;
    if constexpr (is_complex<Item>)
        item = {load_item<PartOf<Item>>(at), load_item<PartOf<Item>>(at + sizeof(PartOf<Item>))};
    else if constexpr (sizeof(Item) >= 4)
        item = __ldg(reinterpret_cast<const Item *>(at));
    else if constexpr (is_same<Item, I8>)
        asm volatile("ld.global.nc.s8 %0, [%1];" : "=r"(item) : "l"(at));
    else if constexpr (is_same<Item, I16>)
        asm volatile("ld.global.nc.s16 %0, [%1];" : "=r"(item) : "l"(at));
    else if constexpr (sizeof(Item) == 1)
        asm volatile("ld.global.nc.u8 %0, [%1];" : "=r"(item) : "l"(at));
    else
        asm volatile("ld.global.nc.u16 %0, [%1];" : "=r"(item) : "l"(at));
    return item;
}

template <class V, class Item>
SP_INLINE V value_of(Loaded<Item> item) {
    if constexpr (is_same<Item, B8>)
        return convert<V>(min(item, 1));
    else if constexpr (is_same<Item, F16> || is_same<Item, BF16>)
        return convert<V>(Item{U16(item)});
    else
        return convert<V>(item);
}

template <int Bytes>
using Vector = Choose<Bytes == 16, uint4,
                      Choose<Bytes == 8, uint2, Choose<Bytes == 4, U32, Choose<Bytes == 2, U16, U8>>>>;

// Item `i` of a vector that is in registers.
template <class Item, class AnyVector>
SP_INLINE Item item_in(AnyVector vector, int i) {
    U32 words[(sizeof vector + 3) / 4] = {};
    memcpy(words, &vector, sizeof vector);
    if constexpr (sizeof(Item) <= 2) {
        constexpr int per_word = 4 / sizeof(Item);
        return bit_cast<Item>(
            Choose<sizeof(Item) == 1, U8, U16>(words[i / per_word] >> (32 / per_word * (i % per_word))));
    } else {
        Item item;
        memcpy(&item, &words[i * (sizeof item / 4)], sizeof item);
        return item;
    }
}

// As load_items, for a type that is known.
template <class Item, class V, int N, class Next>
SP_INLINE void load_as(Next next, int count, V (&values)[N]) {
    // All the loads are under way before the first conversion waits for one.
    Loaded<Item> items[N] = {};
    const auto load_from = [&](int first, int end) {
        SP_UNROLL
        for (int i = first; i < end; i++) {
            const char *at = next(i);
            if (i < count)
                items[i] = load_item<Item>(at);
        }
    };
    constexpr int half = N < SP_MOST_LEAF_ITEMS ? N : N / 2;
    load_from(0, half);
    if (count > half)
        load_from(half, N);
    SP_UNROLL
    for (int i = 0; i < N; i++)
        values[i] = value_of<V, Item>(items[i]);
}

// The first `count` values are the items at next(0), next(1), ..., and the rest are zero.
template <class V, int N, class Next>
SP_INLINE void load_items(sp_type type, Next next, int count, V (&values)[N]) {
    if constexpr (is_custom_item<V>) {
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            const char *at = next(i);
            values[i] = {};
            if (i < count)
                values[i] = V::load(at);
        }
    } else {
        with_loadable_type<V>(type, [&](auto zero) { load_as<decltype(zero)>(next, count, values); });
    }
}

// Addresses that are evenly spaced. The compiler would multiply for each, at twice the cost.
struct Strided {
    const char *at;
    I64 stride;

    SP_INLINE const char *operator()(int i) {
        if (i > 0)
            asm volatile("add.s64 %0, %0, %1;" : "+l"(at) : "l"(stride));
        return at;
    }
};

// The same in groups, with `leap` in place of the stride from the end of one to the start of the next.
template <int Group>
struct Grouped {
    const char *at;
    I64 stride, leap;

    SP_INLINE const char *operator()(int i) {
        if (i > 0)
            asm volatile("add.s64 %0, %0, %1;" : "+l"(at) : "l"(i % Group == 0 ? leap : stride));
        return at;
    }
};

// How many of 0, interleave, 2 * interleave, ... are below `left`, up to N.
template <int N>
SP_INLINE int items_within(I64 left, int interleave) {
    if (left >= N * interleave)
        return N;
    // The quotient is far enough from any whole number for an approximate division.
    const F32 last = F32(int(left)) - 0.5F;
    return left > 0 ? int(__fdividef(last, F32(interleave))) + 1 : 0;
}

} // namespace SP_TARGET

#endif
