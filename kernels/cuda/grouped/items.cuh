// Loads a batch of items whose type is known only when the kernel runs. One kernel thus serves several
// types, at the price of one branch for each batch.
#ifndef SP_KERNELS_CUDA_GROUPED_ITEMS_CUH
#define SP_KERNELS_CUDA_GROUPED_ITEMS_CUH

#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/grouped/arguments.h"

namespace SP_TARGET {

template <class V>
inline constexpr int batch_items = SP_BATCH_ITEMS(sizeof(V) <= 4 ? 4 : (sizeof(V) <= 8 ? 8 : 16));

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
        visit(U32());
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

template <class V, int N, class Next>
SP_INLINE void load_numbers(sp_type type, Next next, int count, V (&values)[N]) {
    with_loadable_type<V>(type, [&](auto zero) {
        using Item = decltype(zero);
        Next next_address = next;
        // All the loads are under way before the first conversion waits for one.
        Loaded<Item> items[N] = {};
        const auto load_from = [&](int first, int end, int bound) {
            SP_UNROLL
            for (int i = first; i < end; i++) {
                const char *at = next_address(i);
                if (i < bound)
                    items[i] = load_item<Item>(at);
            }
        };
        // Narrow items are limited by instructions, not by the memory, so each test that is spared counts.
        if (N < SP_MOST_BATCH_ITEMS) {
            load_from(0, N, count);
        } else if (__all_sync(__activemask(), count == N)) {
            load_from(0, N, N);
        } else {
            load_from(0, N / 2, count);
            if (count > N / 2)
                load_from(N / 2, N, count);
        }
        SP_UNROLL
        for (int i = 0; i < N; i++)
            values[i] = value_of<V, Item>(items[i]);
    });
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
        load_numbers(type, next, count, values);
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

// How many of 0, interleave, 2 * interleave, ... are below `left`, up to N.
template <int N>
SP_INLINE int items_within(I64 left, int interleave) {
    if (left >= N * interleave)
        return N;
    // The quotient is far enough from any whole number for an approximate division.
    const F32 last = F32(int(left)) - 0.5F;
    return left > 0 ? int(__fdividef(last, F32(interleave))) + 1 : 0;
}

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
    if (number >> 29 == 0)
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
