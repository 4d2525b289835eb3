// Loads the leaves of docs/bits.md. Strides, an order of rows, conversion and skipped NaNs end here: a kernel
// sees values and a mask.
//
// A loader has
//   load(type, place, values)    fills the slots of a leaf; those past `place.count` get zero. The whole warp
//                                calls it, for items of one type and stride
//   index_of(position)           the index of the item at a position of the run
#ifndef SP_KERNELS_CUDA_LOAD_LEAF_CUH
#define SP_KERNELS_CUDA_LOAD_LEAF_CUH

#include "kernels/cuda/load/items.cuh"
#include "kernels/folds/weighted.h"

namespace SP_TARGET {

template <class V>
inline constexpr int leaf_items = sizeof(V) <= 4 ? SP_LEAF_BYTES / 4 : SP_LEAF_BYTES / (8 << (sizeof(V) > 8));
template <class P>
inline constexpr int leaf_items<Weighted<P>> = leaf_items<P>;

// A bit for each slot that counts.
struct Mask {
    U32 bits;

    SP_INLINE bool operator()(int i) const { return (bits >> i) & 1; }
    SP_INLINE int count(int /*of*/) const { return __popc(bits); }
    SP_INLINE int first() const { return __ffs(int(bits)) - 1; }
};

// The slots outside the mask hold zero.
template <class V, int N = leaf_items<V>>
struct Leaf {
    V values[N];
    Mask mask;

    SP_INLINE static Mask full() { return {(1U << N) - 1}; }
    SP_INLINE bool is_full() const { return mask.bits == full().bits; }

    // The first `count` values are loaded, and the rest are zero.
    SP_INLINE void set_mask(int count, bool skip_nan) {
        mask = {(1U << count) - 1};
        if constexpr (is_float<V> || is_complex<V>) {
            if (!skip_nan)
                return;
            SP_UNROLL
            for (int i = 0; i < N; i++) {
                mask.bits &= is_nan(values[i]) ? ~(1U << i) : ~0U;
                values[i] = is_nan(values[i]) ? V() : values[i];
            }
        }
    }
};

// Where a leaf's slots are among a run of items: groups of adjacent ones, `gap` apart.
template <int N>
struct LeafPlace {
    static constexpr int group = N / SP_LEAF_GROUPS;

    int first, gap, count;

    // `leaf` may lie past the run, and then has no items.
    SP_INLINE static LeafPlace of(int leaf, int items) {
        constexpr int tile_items = SP_TILE_LEAVES * N;
        const int in_tile = leaf & (SP_TILE_LEAVES - 1);
        const int tile_start = (leaf - in_tile) * N;
        LeafPlace place = {in_tile * group, SP_TILE_LEAVES * group, N};
        if (items - tile_start < tile_items)
            place = in_last_tile(in_tile, max(items - tile_start, 0));
        place.first += tile_start;
        return place;
    }

    // The same where the run is no longer than a tile.
    SP_INLINE static LeafPlace in_last_tile(int leaf, int items) {
        const int leaves = int(U32(items + N - 1) / N);
        const int gap = leaves * group;
        // Only a leaf that is alone can lack items in its first half.
        const int in_third = items - (leaf * group) - (2 * gap);
        const auto within = [](int left) { return min(max(left, 0), group); };
        const int count = leaves == 1 ? items : (N / 2) + within(in_third) + within(in_third - gap);
        return {leaf * group, gap, leaf < leaves ? count : 0};
    }

    // How many leaves from this one on are full and have its gap, if that is above 0.
    SP_INLINE static int full_from(int leaf, int items) {
        constexpr int tile_items = SP_TILE_LEAVES * N;
        const int in_full_tiles = int(U32(items) / tile_items) * SP_TILE_LEAVES;
        const U32 tile = U32(items) % tile_items;
        const int in_last = int(tile / group) - ((SP_LEAF_GROUPS - 1) * int((tile + N - 1) / N));
        return in_full_tiles - leaf + (leaf < in_full_tiles ? 0 : in_last);
    }
    SP_INLINE static int first_of(int leaf) {
        const int in_tile = leaf & (SP_TILE_LEAVES - 1);
        return ((leaf - in_tile) * N) + (in_tile * group);
    }

    SP_INLINE int position_of(int slot) const {
        return first + int((U32(slot) / group * gap) + (U32(slot) % group));
    }
};

// The part of a long run from the start of a leaf's tile on, so that positions in it fit 32 bits.
template <int N>
struct Window {
    I64 start; // in the run
    int leaf, items;

    SP_INLINE static Window at(I64 leaf, I64 items) {
        const int in_tile = int(leaf & (SP_TILE_LEAVES - 1));
        const I64 start = (leaf - in_tile) * N;
        return {start, in_tile, int(max(min(items - start, I64(1) << 30), I64(0)))};
    }
    SP_INLINE LeafPlace<N> place(int later_leaves = 0) const {
        return LeafPlace<N>::of(leaf + later_leaves, items);
    }
};

// Whether a type of item is common enough in a kernel in V to get more code than the least.
template <class V>
SP_INLINE constexpr bool is_common(sp_type type) {
    return sizeof(V) == 4 || type == code_of<V> || (is_same<V, F64> && type == SP_TYPE_F32);
}

// Items that are evenly spaced in memory.
struct StridedLoader {
    const char *start;
    I64 stride;
    I64 first_index, index_stride;

    SP_INLINE StridedLoader from(I64 position) const {
        return {start + (position * stride), stride, first_index + (position * index_stride), index_stride};
    }
    SP_INLINE I64 index_of(int position) const { return first_index + (position * index_stride); }

    template <class V, int N>
    SP_INLINE void load(sp_type type, LeafPlace<N> place, V (&values)[N]) const {
        constexpr int group = LeafPlace<N>::group;
        const char *first = start + (U32(place.first) * stride);
        const Grouped<group> next = {first, stride, (place.gap - group + 1) * stride};
        if constexpr (is_custom_item<V>) {
            load_items(type, next, place.count, values);
        } else {
            with_loadable_type<V>(type, [&](auto zero) {
                using Item = decltype(zero);
                if constexpr (is_common<V>(code_of<Item>) && !is_same<V, Twin>) {
                    if (stride == sizeof(Item)) {
                        load_adjacent<Item>(first, place.gap, place.count, values);
                        return;
                    }
                }
                load_as<Item>(next, place.count, values);
            });
        }
    }

private:
    template <class Item, class V, int N>
    SP_INLINE static void load_adjacent(const char *first, int gap, int count, V (&values)[N]) {
        constexpr int group = N / SP_LEAF_GROUPS;
        constexpr int bytes = group * sizeof(Item);
        const int pitch = gap * int(sizeof(Item));
        const bool is_aligned = reinterpret_cast<uintptr_t>(first) % bytes == 0;
        const auto vector_at = [&](int v) {
            return __ldg(reinterpret_cast<const Vector<bytes> *>(first + (v * pitch)));
        };
        Vector<bytes> vectors[SP_LEAF_GROUPS];
        if (__all_sync(~0U, is_aligned && count == N)) {
            SP_UNROLL
            for (int v = 0; v < SP_LEAF_GROUPS; v++)
                vectors[v] = vector_at(v);
        } else if (__all_sync(~0U, count == 0 || (is_aligned && count % group == 0))) {
            SP_UNROLL
            for (int v = 0; v < SP_LEAF_GROUPS; v++)
                vectors[v] = v * group < count ? vector_at(v) : Vector<bytes>();
        } else {
            load_as<Item>([&](int i) { return first + (i / group * pitch) + (i % group * sizeof(Item)); },
                          count, values);
            return;
        }
        SP_UNROLL
        for (int i = 0; i < N; i++)
            values[i] = convert<V>(item_in<Item>(vectors[i / group], i % group));
    }
};

// The rows that a table names, in its order.
struct GatheredLoader {
    const char *column;
    I64 stride;
    const U32 *order;

    SP_INLINE I64 index_of(int position) const { return order[position]; }

    template <class V, int N>
    SP_INLINE void load(sp_type type, LeafPlace<N> place, V (&values)[N]) const {
        constexpr int group = LeafPlace<N>::group;
        const char *first = reinterpret_cast<const char *>(order + place.first);
        const int pitch = place.gap * int(sizeof(U32));
        U32 rows[N];
        load_as<U32>([&](int i) { return first + (i / group * pitch) + (i % group * sizeof(U32)); },
                     place.count, rows);
        load_items(type, [&](int i) { return column + (rows[i] * stride); }, place.count, values);
    }
};

} // namespace SP_TARGET

#endif
