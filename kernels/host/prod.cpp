// Prod of integers and of complex items: a running product in each lane, or in each pair of lanes. Complex
// ones keep their exponents apart, as the fold does.
#include "kernels/host/best.h"
#include "kernels/host/products.h"
#include "kernels/host/scan.h"

namespace SP_TARGET {

template <class Item>
SP_LOOP static U64 multiply_integers(const Item *items, size_t count) {
    Vec<U64> products = splat(U64(1));
    for_each_group<group_items<U64>>(items, count, Item(1), [&](const Item *group) {
        products *= join_group<U64>(group, [](const Item *at) { return load<U64>(at); }, Times());
    });
    return join_lanes(products, Times());
}

template <class V, class Item>
static Scanned<IntegerProd<V>> scan(IntegerProd<V> /*fold*/, const Run<Item> &run) {
    U64 product;
    if constexpr (is_same<Item, B8>)
        product = find_best<false>(run.items, run.count, false, false).value;
    else
        product = multiply_integers(run.items, run.count);
    return {product, product == 0};
}

template <class V, class Item>
SP_LOOP static Scanned<FloatProd<V>> scan(FloatProd<V> /*fold*/, const Run<Item> &run) {
    using Fold = FloatProd<V>;
    using Lanes = Products<true>;
    using Wide = typename Fold::Wide;
    // Four float32 factors stay inside float64's range, and so do a group's split mantissas.
    constexpr int unsplit = is_same<PartOf<V>, F32> ? 4 : 1;

    Wide ones[lanes<Wide>];
    for (Wide &lane : ones)
        lane = {1, 0};
    Lanes products = {load_bits<F64>(ones), {}};
    for_each_group<group_items<Wide>>(run.items, run.count, Item{1, 0}, [&](const Item *group) {
        const auto vectors = load_group<F64>(reinterpret_cast<const PartOf<Item> *>(group));
        const auto factor = [&](int f) {
            const auto vector = [&](int v) { return vectors[(f * unsplit) + v]; };
            return Lanes::split(
                tree<unsplit>(vector, [](Vec<F64> a, Vec<F64> b) { return Lanes::times(a, b); }));
        };
        products = (products * tree<group_vectors / unsplit>(factor, Times())).normalized();
    });

    Wide mantissas[lanes<Wide>];
    memcpy(mantissas, &products.mantissas, sizeof mantissas);
    const auto lane = [&](int i) { return typename Fold::State{mantissas[i], products.exponents[2 * i]}; };
    return {tree<lanes<Wide>>(lane, Fold::merge)};
}

SP_DEFINE_KERNELS(Prod)

} // namespace SP_TARGET
