// Moments, in one pass over nearly any data. See range.h for the rest.
#include "kernels/host/range.h"
#include "kernels/host/scan.h"
#include "kernels/host/totals.h"

namespace SP_TARGET {

// Moments sums the distances from a centre, and their squares, in float64 lanes. Subtracting the one from
// the other cancels at most one bit while the centre is within a standard deviation of the mean. A few
// samples nearly always give such a centre; if not, the pass gives the mean for another.

// A value for the even lanes and one for the odd lanes: a complex number, or a real one twice.
using Pair = Vec<F64, 2>;

template <class Part>
inline constexpr bool needs_scaling = is_same<Part, F64>;

template <size_t... I>
static Vec<F64> repeated(Pair pair, std::index_sequence<I...> /*lanes*/) {
    return Vec<F64>{pair[I % 2]...};
}

namespace {
struct Distances {
    Pair sum, squares;
};
} // namespace

template <class Part>
SP_LOOP static Distances sum_distances(const Part *parts, size_t count, Pair centre, Pair scale) {
    const Vec<F64> origin = repeated(-centre, std::make_index_sequence<lanes<F64>>());
    const Vec<F64> scales = repeated(scale, std::make_index_sequence<lanes<F64>>());
    const auto distances = [&](const Part *at) {
        // The next block's samples would wait for memory, and mislead the hardware's prefetcher.
        if constexpr (sizeof(Part) == 8)
            __builtin_prefetch(at + count, 0, 2);
        if constexpr (is_integer<Part> && sizeof(Part) == 8) {
            // Converting them whole would round away the digits in which large items differ.
            const Halves halves = Halves::of(load<Part>(at));
            return (halves.high + origin) + halves.low;
        } else if constexpr (needs_scaling<Part>) {
            return multiply_add(load<F64>(at), scales, origin);
        } else {
            return load<F64>(at) + origin;
        }
    };
    LaneTotals<F64> sum;
    LaneTotals<F64> squares;
    for_each_group_of_terms<F64>(parts, count, distances, [&](const Vec<F64> *terms) {
        sum.add(sum_of_group(terms));
        squares.add(sum_of_squares_of_group(terms));
    });
    const auto rounded = [](Complex<Total<F64>> totals) {
        return Pair{totals.real.rounded(), totals.imag.rounded()};
    };
    return {rounded(sum.parts()), rounded(squares.parts())};
}

// Its sums cover the whole item: the even and the odd lanes of a real run are added up.
template <class Item>
static Distances distances_of(const Run<Item> &run, Pair centre, Pair scale) {
    const Distances apart = sum_distances(run.parts(), run.part_count(), centre, scale);
    if constexpr (is_complex<Item>)
        return apart;
    const auto both = [](Pair pair) { return pair + Pair{pair[1], pair[0]}; };
    return {both(apart.sum), both(apart.squares)};
}

template <class Item>
static Pair pair_of(Item item) {
    const C128 wide = convert<C128>(item);
    return Pair{wide.real, is_complex<Item> ? wide.imag : wide.real};
}

// Equal items give their own value, and so distances of exactly zero.
template <class Item>
static Pair mean_of_samples(const Run<Item> &run, Pair scale) {
    constexpr size_t samples = 8;
    const Pair first = pair_of(run.items[0]) * scale;
    Pair sum = {};
    for (size_t i = 1; i < samples; i++)
        sum += (pair_of(run.items[i * (run.count - 1) / (samples - 1)]) * scale) - first;
    return first + (sum / F64(samples));
}

// Integers have a whole centre, so that their distances are exact.
template <class Item>
static Pair as_centre(Pair mean) {
    if constexpr (is_integer<Item> || is_same<Item, B8>)
        return Pair{rint(mean[0]), rint(mean[1])};
    return mean;
}

static Spread spread_of(F64 count, F64 centre, F64 sum, F64 squares, int exponent) {
    // Items too close together for any centre to come nearer have exact sums, and this keeps them exact.
    const F64 spread = ((count * squares) - (sum * sum)) / count;
    return {count, centre, sum / count, spread < 0 ? 0 : spread, exponent};
}

template <class Item>
static Complex<Spread> scaled_spread(const Run<Item> &run, Complex<int> exponent) {
    // The second pass has a centre that is off by rounding alone. The third is for huge samples.
    constexpr int most_passes = 3;
    const F64 count = F64(run.count);
    const Pair scale = {power_of_two<F64>(-exponent.real), power_of_two<F64>(-exponent.imag)};
    Pair centre = as_centre<Item>(mean_of_samples(run, scale));
    for (int pass = 1;; pass++) {
        const Distances distances = distances_of(run, centre, scale);
        const Pair mean = as_centre<Item>(centre + (distances.sum / count));
        const auto is_far =
            (2 * distances.sum * distances.sum > count * distances.squares) & (mean != centre);
        if (pass == most_passes || !(is_far[0] || is_far[1]))
            return {spread_of(count, centre[0], distances.sum[0], distances.squares[0], exponent.real),
                    spread_of(count, centre[1], distances.sum[1], distances.squares[1], exponent.imag)};
        centre = mean;
    }
}

static bool is_safe(const Spread &spread) {
    // Items that differ from such a centre at all differ by too much for their squares to vanish.
    constexpr F64 least_centre = 0x1p-390;
    const bool are_equal = spread.squares == 0 && fabs(spread.pivot) >= least_centre;
    // A merge squares the distance between two centres.
    return fabs(spread.pivot) <= 1 / least_centre && (are_equal || are_squares_safe<F64>(spread.squares));
}

// The largest magnitude in the even places, and in the odd ones.
SP_LOOP static Pair largest_parts(const F64 *parts, size_t count) {
    Vec<F64> largest = {};
    for_each_group<lanes<F64>>(parts, count, 0.0,
                               [&](const F64 *at) { largest = maximum(magnitudes(load<F64>(at)), largest); });
    Pair pair = {};
    for (size_t i = 0; i < lanes<F64>; i++)
        pair[i % 2] = larger(largest[i], pair[i % 2]);
    return pair;
}

template <class V, class Item>
static Scanned<Moments<V>> scan(Moments<V> /*fold*/, const Run<Item> &run) {
    Complex<Spread> spread = scaled_spread(run, {0, 0});
    if constexpr (needs_scaling<PartOf<Item>>) {
        if (!is_safe(spread.real) || !is_safe(spread.imag)) {
            Pair largest = largest_parts(run.parts(), run.part_count());
            if constexpr (!is_complex<V>)
                largest[0] = largest[1] = larger(largest[0], largest[1]);
            spread = scaled_spread(run, {exponent_of(largest[0]), exponent_of(largest[1])});
        }
    }
    if constexpr (is_complex<V>)
        return {spread};
    else
        return {spread.real};
}

SP_DEFINE_KERNELS(Moments)

} // namespace SP_TARGET
