// Turns items into keys, and finds the least and the greatest.
#include "kernels/host/select/kernels.h"
#include "kernels/host/vector.h"
#include "kernels/select/quantile.h"

namespace SP_TARGET {

template <class Key, class Item>
SP_LOOP static I64 make_keys_of(sp_key_order order, Key *keys, const Item *items, I64 count) {
    using Signed = SignedKey<Key>;
    constexpr I64 step = lanes<Key>;
    Vec<Signed> nans_in_lanes = {};
    I64 i = 0;
    for (; i + step <= count; i += step) {
        const Vec<Signed> bits = load<Signed>(items + i);
        const Vec<Key> made = as<Key>(bits ^ ((bits < 0) & Signed(order.flip))) - Key(order.least);
        nans_in_lanes -= made > Key(order.top);
        memcpy(keys + i, &made, sizeof made);
    }
    I64 nans = join_lanes(nans_in_lanes, Plus());
    for (; i < count; i++) {
        Item item = 0;
        memcpy(&item, items + i, sizeof item);
        keys[i] = key_of<Key>(order, item);
        nans += keys[i] > Key(order.top);
    }
    return nans;
}

int64_t make_keys(const sp_key_order *order, void *keys, const void *items, int64_t count) {
    const auto make_from = [&](auto item) {
        using Key = Choose<sizeof item == 8, U64, U32>;
        return make_keys_of(*order, static_cast<Key *>(keys), static_cast<const decltype(item) *>(items),
                            count);
    };
    switch (order->item_size) {
    case 1: return make_from(I8());
    case 2: return make_from(I16());
    case 4: return make_from(I32());
    default: return make_from(I64());
    }
}

template <class Key>
SP_LOOP static void span_keys_of(const Key *keys, I64 count, sp_key_range *range) {
    constexpr I64 step = lanes<Key>;
    Vec<Key> least = splat(keys[0]);
    Vec<Key> greatest = least;
    const auto take = [&](Vec<Key> more) {
        least = minimum(least, more);
        greatest = maximum(greatest, more);
    };
    I64 i = 0;
    for (; i + step <= count; i += step)
        take(load_bits<Key>(keys + i));
    for (; i < count; i++)
        take(splat(keys[i]));
    range->low = smaller<U64>(range->low, join_lanes(least, minimum<Vec<Key>>));
    range->high = larger<U64>(range->high, join_lanes(greatest, maximum<Vec<Key>>));
}

void span_keys(const void *keys, int64_t count, int key_size, sp_key_range *range) {
    if (key_size == 4)
        span_keys_of(static_cast<const U32 *>(keys), count, range);
    else
        span_keys_of(static_cast<const U64 *>(keys), count, range);
}

} // namespace SP_TARGET
