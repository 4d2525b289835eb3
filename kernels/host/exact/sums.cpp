#include "kernels/host/exact/sums.h"

#include <new>

#include "kernels/exact/products.h"

using namespace SP_TARGET;
using Running = exact::Running<exact::Full>;
static_assert(sizeof(Running) == sizeof(sp_exact_sum));

static Running &running(sp_exact_sum *sum) {
    return *reinterpret_cast<Running *>(sum);
}

static const Running &running(const sp_exact_sum *sum) {
    return *reinterpret_cast<const Running *>(sum);
}

void sp_exact_clear(sp_exact_sum *sum) {
    new (sum) Running(Running::none());
}

void sp_exact_add_floats(sp_exact_sum *sum, const double *items, size_t count, bool takes_magnitudes) {
    for (size_t i = 0; i < count; i++)
        running(sum).add(takes_magnitudes ? magnitude(items[i]) : items[i]);
}

template <class Item>
static I128 total_of(const Item *items, size_t count, bool takes_magnitudes) {
    I128 total = 0;
    for (size_t i = 0; i < count; i++)
        total += takes_magnitudes ? I128(magnitude(items[i])) : I128(items[i]);
    return total;
}

void sp_exact_add_integers(sp_exact_sum *sum, const void *items, sp_type type, size_t count,
                           bool takes_magnitudes) {
    running(sum).add(type == SP_TYPE_U64
                         ? total_of(static_cast<const U64 *>(items), count, false)
                         : total_of(static_cast<const I64 *>(items), count, takes_magnitudes));
}

void sp_exact_merge(sp_exact_sum *sum, const sp_exact_sum *other) {
    running(sum).add(running(other));
}

void sp_exact_deliver(const sp_exact_sum *real, const sp_exact_sum *imag, uint64_t count,
                      const sp_finish *finish) {
    if (imag)
        exact::deliver(running(real).total(count), running(imag).total(count), *finish);
    else
        exact::deliver(running(real).total(count), *finish);
}

using Products = exact::Products<F64>;
static_assert(sizeof(Products) == sizeof(sp_exact_products));

void sp_products_clear(sp_exact_products *sum) {
    (new (sum) Products)->clear();
}

size_t sp_products_add(sp_exact_products *sum, sp_factors items, sp_factors weights, size_t count,
                       bool skip_nan, bool for_mean) {
    Products &digits = *reinterpret_cast<Products *>(sum);
    const auto factor_at = [](sp_factors all, size_t i) {
        F64 bits = 0;
        memcpy(&bits, static_cast<const F64 *>(all.first) + i, sizeof bits);
        return exact::Factor::of(bits, all.type);
    };
    const bool are_floats = items.type == SP_TYPE_F64 && weights.type == SP_TYPE_F64;
    exact::ProductAdder<F64> adder = {digits};
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        const exact::Factor item = factor_at(items, i);
        const exact::Factor weight = factor_at(weights, i);
        if (skip_nan && (is_nan(item.rounded) || is_nan(weight.rounded)))
            continue;
        taken++;
        if (are_floats)
            adder.add_product(item.rounded, weight.rounded);
        else
            digits.add_product(item, weight);
        if (for_mean)
            digits.add_weight(weight);
    }
    adder.flush();
    return taken;
}

void sp_products_merge(sp_exact_products *sum, const sp_exact_products *other) {
    reinterpret_cast<Products *>(sum)->add(*reinterpret_cast<const Products *>(other));
}

void sp_products_deliver(const sp_exact_products *sum, uint64_t count, const sp_finish *finish) {
    reinterpret_cast<const Products *>(sum)->finish(count, *finish);
}

void sp_exact_merge_states(int64_t *into, const int64_t *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        exact::merge_state(into, from, i);
}

void sp_exact_finish_states(const int64_t *states, int64_t count, const sp_finish *finish,
                            const sp_layout *layout) {
    for (int64_t i = 0; i < count; i++)
        exact::finish_state(states, i, *finish, *layout);
}
