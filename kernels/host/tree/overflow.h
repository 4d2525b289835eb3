// Vectors add a leaf as it is, which is fastest and nearly always safe. If the processor then reports an
// overflow, the scalar fold redoes the sums that are not finite. NaNs and infinities among the items raise
// no such flag, and give the same either way.
#ifndef SP_KERNELS_HOST_TREE_OVERFLOW_H
#define SP_KERNELS_HOST_TREE_OVERFLOW_H

#include "kernels/host/float_mode.h"
#include "kernels/host/tree/arithmetic.h"

namespace SP_TARGET {

template <class Item, class Math>
inline constexpr bool needs_mending =
    Math::has_signs && !Math::multiplies && may_overflow<PartOf<Item>, typename Math::V>;

inline bool is_suspect(Total<F32> total) {
    return !isfinite(total.sum);
}
inline bool is_suspect(TwinTotal total) {
    return !isfinite(total.shrunk);
}

// The leaves from `first` to `end`, of `count` terms in all.
template <class Math, class Term>
__attribute__((noinline)) typename Math::Fold::State add_leaves(const Term &term, size_t count, size_t first,
                                                                size_t end) {
    using Fold = typename Math::Fold;
    if (end - first > 1) {
        const size_t middle = first + (size_t(1) << (63 - __builtin_clzll(end - first - 1)));
        return Fold::merge(add_leaves<Math>(term, count, first, middle),
                           add_leaves<Math>(term, count, middle, end));
    }
    constexpr size_t group = Math::group_size;
    const size_t tile = first / tile_leaves * Math::tile_items;
    const size_t leaves = smaller(tile_leaves, (count - tile + Math::leaf_items - 1) / Math::leaf_items);
    typename Math::V slots[Math::leaf_items];
    for (size_t slot = 0; slot < Math::leaf_items; slot++) {
        const size_t at = tile + (((slot / group * leaves) + (first % tile_leaves)) * group) + (slot % group);
        slots[slot] = at < count ? term(at) : 0;
    }
    return Fold::of(slots, [](int) { return 0; });
}

// `totals` has a state for each part of the sum of item(0), ..., item(count - 1).
template <class Item, class Math, class ItemAt>
void mend(typename Math::Fold::State *totals, size_t count, ItemAt item) {
    using V = typename Math::V;
    for (int part = 0; part < (is_complex<Item> ? 2 : 1); part++) {
        const auto term = [&](size_t i) {
            const auto value = convert<Complex<V>>(item(i));
            if (Math::skips && is_nan(value))
                return V(0);
            return part == 0 ? value.real : value.imag;
        };
        if (is_suspect(totals[part]))
            totals[part] =
                add_leaves<Math>(term, count, 0, (count + Math::leaf_items - 1) / Math::leaf_items);
    }
}

} // namespace SP_TARGET

#endif
