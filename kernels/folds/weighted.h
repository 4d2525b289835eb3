// The folds that take each item with its weight. An item that is left out is a zero of weight zero, and
// h_init has the weight 1.
#ifndef SP_KERNELS_FOLDS_WEIGHTED_H
#define SP_KERNELS_FOLDS_WEIGHTED_H

#include "kernels/folds/logsumexp.h"
#include "kernels/folds/pairwise.h"

namespace SP_TARGET {

// The weight of a complex item is real.
template <class P>
struct Weighted {
    P item, weight;
};

template <class P>
inline constexpr sp_type code_of<Weighted<P>> = code_of<P>;
template <class V>
struct ItemOf {
    using Type = V;
};
template <class P>
struct ItemOf<Weighted<P>> {
    using Type = P;
};
template <class V>
using Unweighted = typename ItemOf<V>::Type;
template <class V>
inline constexpr bool is_weighted = !is_same<V, Unweighted<V>>;

// The quotient of two sums along the tree of docs/bits.md.
template <class P>
struct WeightedMean {
    using Value = Weighted<P>;
    using Sums = Choose<is_same<P, F32>, Sum<F32>, PairwiseSum<P>>;
    struct State {
        typename Sums::State products, weights;
    };

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf index_of) {
        P products[N];
        P weights[N];
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            products[i] = product_of(items[i].item, items[i].weight);
            weights[i] = items[i].weight;
        }
        return {Sums::of(products, index_of), Sums::of(weights, index_of)};
    }
    SP_INLINE static State merge(State a, State b) {
        return {Sums::merge(a.products, b.products), Sums::merge(a.weights, b.weights)};
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if constexpr (is_complex<P>)
            store_float(finish, mean_of(state.products.real, state.weights.real, finish.init_real, finish),
                        mean_of(state.products.imag, state.weights.real, finish.init_imag, finish));
        else
            store_float(finish, mean_of(state.products, state.weights, finish.init_real, finish));
    }

    SP_INLINE static F64 mean_of(Total<F32> products, Total<F32> weights, F64 init, const sp_finish &finish) {
        return ((products.sum + 0.0) + init) / (weights.sum + F64(finish.has_init));
    }
    SP_INLINE static F64 mean_of(TwinTotal products, TwinTotal weights, F64 init, const sp_finish &finish) {
        F64 sum = (products.plain + 0.0) + init;
        F64 weight = weights.plain + F64(finish.has_init);
        if (SP_RARELY(!isfinite(sum) || !isfinite(weight))) {
            sum = products.shrunk + (init * shrink);
            weight = weights.shrunk + (F64(finish.has_init) * shrink);
        }
        return sum / weight;
    }
};

// The sums of w, w * d and w * d * d, where d is an item's distance from a pivot. The usual update divides by
// the weights so far, which may add up to zero. Here any pivot is right, and one near the mean cancels
// nothing.
struct WeightedSpread {
    F64 mass; // the sum of |w|. The pivot is the mean under those weights.
    F64 pivot, weight, first, second;

    template <class Float, int N, class Item, class Weight>
    SP_INLINE static WeightedSpread of(Item item, Weight weight) {
        const Float heaviest = tree<N>([&](int i) { return magnitude(Float(weight(i))); }, Larger());
        Float anchor = 0; // equal items then have no distance at all
        SP_UNROLL
        for (int i = 0; i < N; i++)
            anchor = magnitude(Float(weight(i))) == heaviest ? Float(item(i)) : anchor;
        Float mass = 0, total = 0, pull = 0;
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            mass += magnitude(Float(weight(i)));
            total += weight(i);
            pull += magnitude(Float(weight(i))) * (item(i) - anchor);
        }
        const Float pivot = mass > 0 ? anchor + (pull / mass) : 0;
        Float first = 0, second = 0;
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            const Float distance = item(i) - pivot;
            first += weight(i) * distance;
            second += weight(i) * distance * distance;
        }
        return {mass, pivot, total, first, second};
    }

    SP_INLINE WeightedSpread operator+(WeightedSpread other) const {
        const F64 all = mass + other.mass;
        const F64 common = other.mass > 0 ? pivot + ((other.pivot - pivot) * (other.mass / all)) : pivot;
        const WeightedSpread a = around(common);
        const WeightedSpread b = other.around(common);
        return {all, common, a.weight + b.weight, a.first + b.first, a.second + b.second};
    }

    SP_INLINE F64 variance(F64 init, const sp_finish &finish) const {
        const WeightedSpread all = finish.has_init ? *this + WeightedSpread{1, init, 1, 0, 0} : *this;
        const F64 squares = all.second - (all.first * (all.first / all.weight));
        const F64 freedom = all.weight - finish.ddof;
        if (all.weight == 0 || (all.weight > 0 && freedom <= 0 && finish.skips_nan))
            return NAN;
        // Only rounding takes the squares below zero, unless a weight is negative.
        const bool is_below = squares < 0 && all.weight == all.mass;
        return (is_below ? 0 : squares) / (all.weight > 0 ? larger(freedom, 0.0) : freedom);
    }

private:
    SP_INLINE WeightedSpread around(F64 other) const {
        const F64 shift = pivot - other;
        const F64 moved = first + (weight * shift);
        return {mass, other, weight, moved, second + (shift * (first + moved))};
    }
};

template <class P>
struct WeightedMoments {
    using Value = Weighted<P>;
    using State = Choose<is_complex<P>, Complex<WeightedSpread>, WeightedSpread>;

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf /*index_of*/) {
        if constexpr (is_complex<P>) {
            const auto weight = [&](int i) { return items[i].weight.real; };
            return {WeightedSpread::of<F64, N>([&](int i) { return items[i].item.real; }, weight),
                    WeightedSpread::of<F64, N>([&](int i) { return items[i].item.imag; }, weight)};
        } else {
            const auto item = [&](int i) { return items[i].item; };
            const auto weight = [&](int i) { return items[i].weight; };
            const State spread = WeightedSpread::of<P, N>(item, weight);
            if (is_same<P, F32> && SP_RARELY(!suits_float32(spread))) {
                Value copies[N]; // only this branch then needs them in memory
                memcpy(copies, items, sizeof copies);
                return in_float64(copies, N);
            }
            return spread;
        }
    }
    SP_INLINE static State merge(State a, State b) {
        if constexpr (is_complex<P>)
            return {a.real + b.real, a.imag + b.imag};
        else
            return a + b;
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        F64 variance = 0;
        if constexpr (is_complex<P>)
            variance =
                state.real.variance(finish.init_real, finish) + state.imag.variance(finish.init_imag, finish);
        else
            variance = state.variance(finish.init_real, finish);
        store_float(finish, finish.op == STREAMPOL_OP_STD ? sqrt(variance) : variance);
    }

private:
    SP_OUTLINE static WeightedSpread in_float64(const Value *items, int count) {
        WeightedSpread all = {};
        SP_DO_NOT_UNROLL
        for (const Value *each = items; each < items + count; each += 2)
            all = all + WeightedSpread::of<F64, 2>([&](int i) { return each[i].item; },
                                                   [&](int i) { return each[i].weight; });
        return all;
    }

    // Whether nothing has overflowed, and what has underflowed is negligible.
    SP_INLINE static bool suits_float32(const WeightedSpread &spread) {
        const F64 size = magnitude(spread.second);
        return spread.mass == 0 ||
               (size > 0x1p-60 && size < 0x1p120 && spread.mass > 0x1p-40 && spread.mass < 0x1p120);
    }
};

// An item of weight zero has no effect, as in SciPy.
template <class P>
struct WeightedLogSumExp {
    using Value = Weighted<P>;
    struct State {
        F64 peak, sum; // of weight * exp(item - peak)
    };

    SP_INLINE static State identity() { return {lowest<F64>(), 0}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf /*index_of*/) {
        P peak = lowest<P>();
        SP_UNROLL
        for (int i = 0; i < N; i++)
            peak = items[i].weight != 0 && items[i].item > peak ? items[i].item : peak;
        const auto term = [&](int i) {
            const F64 weight = is_nan(items[i].item) ? F64(NAN) : F64(items[i].weight);
            return items[i].weight == 0 ? 0 : scaled({items[i].item, weight}, peak);
        };
        return {peak, tree<N>(term, Plus())};
    }
    SP_INLINE static State merge(State a, State b) {
        const State high = b.peak > a.peak ? b : a;
        return {high.peak, high.sum + scaled(b.peak > a.peak ? a : b, high.peak)};
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if (finish.has_init)
            state = merge(state, {finish.init_real, is_nan(finish.init_real) ? F64(NAN) : 1});
        store_float(finish, state.peak + log(state.sum));
    }

private:
    SP_INLINE static F64 scaled(State state, F64 peak) {
        return state.sum * (state.peak == peak ? 1 : decay(state.peak, peak)); // inf - inf would be NaN
    }
};

} // namespace SP_TARGET

#endif
