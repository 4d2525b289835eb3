// Weighs, masks and normalizes staged items. See sp_host_target.
#include "kernels/folds/folds.h"
#include "kernels/host/exponentials.h"
#include "kernels/host/staging.h"

namespace SP_TARGET {

// Item i gets weights[i * Step].
template <int Step, class V>
static void weigh_run(V *to, const V *items, const V *weights, size_t count) {
    size_t i = 0;
    if constexpr (is_float<V>) {
        const Vec<V> same = splat(*weights);
        for (; i + lanes<V> <= count; i += lanes<V>) {
            const Vec<V> products = load<V>(items + i) * (Step == 0 ? same : load<V>(weights + i));
            memcpy(to + i, &products, sizeof products);
        }
    }
    for (; i < count; i++)
        to[i] = product_of(items[i], weights[i * Step]);
}

template <class V>
SP_LOOP static void weigh_items(V *to, const V *items, const V *weights, size_t count, size_t width) {
    if (width == 1) {
        weigh_run<1>(to, items, weights, count);
        return;
    }
    for (size_t row = 0; row < count; row++)
        weigh_run<0>(to + (row * width), items + (row * width), weights + row, width);
}

void weigh(void *to, const void *items, const void *weights, sp_type type, size_t count, size_t width) {
    with_one_of<F32, F64, C128, U64>(type, [&](auto zero) {
        using V = decltype(zero);
        weigh_items(static_cast<V *>(to), static_cast<const V *>(items), static_cast<const V *>(weights),
                    count, width);
    });
}

template <class V>
SP_LOOP static void pad_items(V *to, const V *items, const U8 *mask, size_t count, V other) {
    size_t i = 0;
    if constexpr (!is_complex<V>) {
        for (; i + lanes<V> <= count; i += lanes<V>) {
            const Vec<V> padded = load<BitsOf<V>>(mask + i) != 0 ? load<V>(items + i) : splat(other);
            memcpy(to + i, &padded, sizeof padded);
        }
    }
    for (; i < count; i++)
        to[i] = mask[i] ? items[i] : other;
}

void pad(void *to, const void *items, const uint8_t *mask, sp_type type, size_t count, bool with_ones) {
    with_one_of<F32, F64, C128, U64>(type, [&](auto zero) {
        using V = decltype(zero);
        pad_items(static_cast<V *>(to), static_cast<const V *>(items), mask, count,
                  convert<V>(U8(with_ones)));
    });
}

template <class Float>
SP_LOOP static void share_items(Float *items, const Float *peaks, const Float *scales, size_t count,
                                bool is_log) {
    const Float unit = power_of_two<Float>(-term_exponent<Float>);
    for (size_t i = 0; i < count; i += lanes<Float>) {
        const Vec<Float> values = load<Float>(items + i);
        const Vec<Float> peak = load<Float>(peaks + i);
        const Vec<Float> scale = load<Float>(scales + i);
        const Vec<Float> shares = is_log ? (values - peak) - scale : decays(values, peak) * scale * unit;
        memcpy(items + i, &shares, sizeof shares);
    }
}

void share(void *items, const void *peaks, const void *scales, sp_type type, size_t count, bool is_log) {
    with_one_of<F32, F64>(type, [&](auto zero) {
        using Float = decltype(zero);
        share_items(static_cast<Float *>(items), static_cast<const Float *>(peaks),
                    static_cast<const Float *>(scales), count, is_log);
    });
}

} // namespace SP_TARGET
