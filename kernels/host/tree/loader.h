// Reads items into the slots of the tree: converts them, and empties the slots of skipped NaNs.
#ifndef SP_KERNELS_HOST_TREE_LOADER_H
#define SP_KERNELS_HOST_TREE_LOADER_H

#include "kernels/host/tree/arithmetic.h"

namespace SP_TARGET {

// A complex item takes two lanes, and positions count its parts.
template <class Item, class Math>
struct Loader {
    using Part = PartOf<Item>;
    using Lane = typename Math::Lane;
    static constexpr size_t parts = is_complex<Item> ? 2 : 1;

    static Slots<Lane> empty() { return {splat(Math::identity), Vec<Lane>{}}; }
    static Slots<Lane> whole(const Part *at) { return without_nans(load<Lane>(at)); }

    // The slots from number `count` on are empty, and their memory is not touched.
    static Slots<Lane> first(const Part *at, int count) { return emptied(load_only(at, count), count); }

    // The same, where the memory up to `limit` may be read. Only AVX-512 has a masked load that is always
    // cheap.
    static Slots<Lane> first(const Part *at, int count, const Part *limit) {
        if constexpr (vector_bytes == 64 && is_same<Part, Lane>)
            return first(at, count);
        const bool is_readable = limit - at >= I64(lanes<Lane>);
        return emptied(SP_RARELY(!is_readable) ? load_only(at, count) : keep_first(load<Lane>(at), count),
                       count);
    }

private:
    static Vec<Lane> load_only(const Part *at, int count) {
        if constexpr (is_same<Part, Lane> && vector_bytes > 16) // one instruction
            return load_first(at, count);
        else
            return convert_first(at, count);
    }

    // The items from number `count` on are zero.
    static Slots<Lane> emptied(Vec<Lane> items, int count) {
        Slots<Lane> slots = without_nans(items);
        if constexpr (Math::multiplies)
            slots.items = keep_first(slots.items, count, splat(Math::identity));
        slots.counts = keep_first(slots.counts, count);
        return slots;
    }

    static Slots<Lane> without_nans(Vec<Lane> items) {
        const Slots<Lane> all = {items, splat(Lane(1))};
        if constexpr (Math::skips) {
            auto is_number = items == items; // NOLINT(misc-redundant-expression)
            if constexpr (is_complex<Item>)
                is_number &= pick<flipped<1>>(is_number, is_number);
            return {is_number ? all.items : empty().items, is_number ? all.counts : empty().counts};
        }
        return all;
    }

    __attribute__((noinline)) static Vec<Lane> convert_first(const Part *at, int count) {
        if (count >= int(lanes<Lane>))
            return load<Lane>(at);
        if (count <= 0)
            return Vec<Lane>{};
        if constexpr (is_same<Part, Lane>) {
            return load_first(at, count);
        } else if constexpr (is_same<Part, F32>) {
            return widen_half(load_first(at, count), 0);
        } else {
            Part padded[lanes<Lane>] = {};
#pragma GCC unroll 16
            for (int i = 0; i + 1 < int(lanes<Lane>); i++)
                if (i < count)
                    padded[i] = at[i];
            return load<Lane>(padded);
        }
    }
};

} // namespace SP_TARGET

#endif
