#include "kernels/host/tree/overflow.h"

namespace SP_TARGET {
namespace {

bool is_suspect(Total<F32> total) {
    return !isfinite(total.sum);
}
bool is_suspect(TwinTotal total) {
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

template <class Item, class V>
void mend(void *states, const sp_host_tile &tile, bool skip_nan) {
    using Math = Arithmetic<HostFold<Sum<V>>, false>;
    constexpr size_t parts = is_complex<Item> ? 2 : 1;
    const size_t count = size_t(tile.height);
    auto *totals = static_cast<typename Math::Fold::State *>(states);
    for (size_t i = 0; i < parts * tile.width; i++) {
        const auto term = [&](size_t row) {
            const auto *items = reinterpret_cast<const Item *>(sp_tile_row(&tile, I64(row)));
            const auto value = convert<Complex<V>>(items[i / parts]);
            if (skip_nan && is_nan(value))
                return V(0);
            return i % parts == 0 ? value.real : value.imag;
        };
        if (is_suspect(totals[i]))
            totals[i] = add_leaves<Math>(term, count, 0, (count + Math::leaf_items - 1) / Math::leaf_items);
    }
}

} // namespace
} // namespace SP_TARGET

void sp_mend_sums(void *states, const sp_host_tile *tile, sp_type item, bool skip_nan) {
    using namespace SP_TARGET;
    switch (item) {
    case SP_TYPE_BF16: mend<BF16, F32>(states, *tile, skip_nan); break;
    case SP_TYPE_F32: mend<F32, F32>(states, *tile, skip_nan); break;
    case SP_TYPE_F64: mend<F64, F64>(states, *tile, skip_nan); break;
    case SP_TYPE_C64: mend<C64, F32>(states, *tile, skip_nan); break;
    default: mend<C128, F64>(states, *tile, skip_nan);
    }
}
