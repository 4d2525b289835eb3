// Min, Max, ArgMin, ArgMax and AbsMax. See best.h for real items.
#include "kernels/host/best.h"
#include "kernels/host/scan.h"

namespace SP_TARGET {

// The position of the first item that is `value`, or a NaN as it is; or `count`.
template <class V, class Item>
SP_LOOP static size_t find_value(const Item *items, size_t count, V value) {
    if constexpr (is_float<V>) {
        if (is_nan(value))
            return find_first<V>(items, count,
                                 [](const Item *at) { return either_is_nan(load<V>(at), load<V>(at)); });
    }
    return find_first<V>(items, count, [&](const Item *at) { return equal(load<V>(at), splat(value)); });
}

// Complex items compare by real part first. Vectors pass over the groups in which nothing beats the best
// so far, and the fold goes through the others.
template <bool Greatest, class Float>
SP_LOOP static Scanned<ArgExtreme<Complex<Float>, Greatest>>
find_best_complex(const Run<Complex<Float>> &run) {
    using V = Complex<Float>;
    using Ranks = Order<Greatest>;
    size_t first = 0;
    while (run.skip_nan && first < run.count && is_nan(run.items[first]))
        first++;
    if (first == run.count)
        return {ArgExtreme<V, Greatest>::identity(), false, true};

    V best = run.items[first];
    size_t index = first;
    const auto beats_best = [&](Vec<Float> a, Vec<Float> b) {
        const Vec<Float> real = pick<evens>(a, b);
        const Vec<Float> imag = pick<odds>(a, b);
        if constexpr (Greatest)
            return (real == best.real ? imag : real) >
                   (real == best.real ? splat(best.imag) : splat(best.real));
        else
            return (real == best.real ? imag : real) <
                   (real == best.real ? splat(best.imag) : splat(best.real));
    };
    until_group<group_items<V>>(run.items, run.count, best, [&](const V *group, size_t position) {
        const auto vectors = load_group<Float>(&group->real);
        const auto flags = tree<group_vectors / 2>(
            [&](int p) { return beats_best(vectors[2 * p], vectors[(2 * p) + 1]); }, Either());
        if (!any_bit(flags) && (run.skip_nan || !has_nan(vectors)))
            return false;
        for (size_t i = 0; i < group_items<V>; i++) {
            if (Ranks::beats(group[i], best) && !(run.skip_nan && is_nan(group[i]))) {
                best = group[i];
                index = position + i;
            }
        }
        return is_nan(best);
    });
    return {{best, index}, is_nan(best)};
}

template <class V, bool Greatest, class Item>
static Scanned<ArgExtreme<V, Greatest>> scan(ArgExtreme<V, Greatest> /*fold*/, const Run<Item> &run) {
    if constexpr (is_complex<V>) {
        return find_best_complex<Greatest>(run);
    } else {
        const Best<V> best = find_best<Greatest>(run.items, run.count, run.skip_nan, false);
        const size_t index =
            best.group + find_value(run.items + best.group, run.count - best.group, best.value);
        if (index == run.count)
            return {ArgExtreme<V, Greatest>::identity(), false, true};
        return {{best.value, index}, best.is_settled};
    }
}

template <class V, bool Greatest, class Item>
static Scanned<Extreme<V, Greatest>> scan(Extreme<V, Greatest> /*fold*/, const Run<Item> &run) {
    if constexpr (is_complex<V>) {
        const auto best = find_best_complex<Greatest>(run);
        return {best.state.value, best.is_settled, best.is_empty};
    } else {
        const Best<V> best = find_best<Greatest>(run.items, run.count, run.skip_nan, true);
        const bool is_empty = run.skip_nan && best.value == Extreme<V, Greatest>::identity() &&
                              find_value(run.items, run.count, best.value) == run.count;
        return {best.value, best.is_settled, is_empty};
    }
}

// The second pass is over the cache.
template <class V, class Item>
static Scanned<AbsMax<V>> scan(AbsMax<V> /*fold*/, const Run<Item> &run) {
    const V ends[] = {find_best<true>(run.items, run.count, false, true).value,
                      find_best<false>(run.items, run.count, false, true).value};
    return {AbsMax<V>::of(ends, nullptr)};
}

#define SP_ON_ALL_REALS(X) SP_ON_REALS(X, AbsMax)
SP_DEFINE_KERNELS_FOR(AbsMax, SP_ON_ALL_REALS)
SP_DEFINE_KERNELS(Min)
SP_DEFINE_KERNELS(Max)
SP_DEFINE_KERNELS(ArgMin)
SP_DEFINE_KERNELS(ArgMax)

} // namespace SP_TARGET
