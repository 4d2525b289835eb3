// LogSumExp: one pass finds the run's peak, and another sums exp(item - peak) from the cache.
#include "kernels/host/best.h"
#include "kernels/host/exponentials.h"
#include "kernels/host/scan.h"
#include "kernels/host/totals.h"

namespace SP_TARGET {

// LogSumExp's sum. Without `CountsPeaks` it is quicker, and its error is small only beside the peak's 1.
template <bool CountsPeaks, class V, class Item>
SP_LOOP static F64 sum_decays(const Item *items, size_t count, V peak) {
    using Float = Choose<is_integer<V>, F64, V>;
    using Lane = Choose<is_integer<V>, U64, V>;
    using Bits = BitsOf<Lane>;
    const Vec<Lane> peaks = splat(Lane(peak));
    Vec<Bits> counts = {};
    const auto terms = [&](const Item *at) {
        const Vec<Lane> values = load<Lane>(at);
        const Vec<Bits> is_peak = CountsPeaks ? as<Bits>(values == peaks) : Vec<Bits>{};
        counts -= is_peak;
        return as<Float>(as<Bits>(decays(values, peaks)) & ~is_peak);
    };
    const F64 sum = sum_terms<Float>(items, count, terms).total().rounded();
    // Zeros fill the last vector.
    const size_t false_peaks = CountsPeaks && peak == 0 ? -count % lanes<Lane> : 0;
    return sum_of_others<Float>(sum, F64(I64(join_lanes(counts, Plus()) - false_peaks)));
}

template <class V, class Item>
static Scanned<HostFold<LogSumExp<V>>> scan(LogSumExp<V> /*fold*/, const Run<Item> &run) {
    const V peak = find_best<true>(run.items, run.count, false, false).value;
    if constexpr (is_float<V>) {
        if (is_nan(peak))
            return {{lowest<V>(), NAN}};
        if (magnitude(peak) == highest<V>()) // inf - inf would be NaN
            return {{peak, 0}};
    }
    if (F64(magnitude(peak)) < 0.5)
        return {{peak, sum_decays<true>(run.items, run.count, peak)}};
    return {{peak, sum_decays<false>(run.items, run.count, peak)}};
}

// Beside an exponential, widening an integer is little.
#define SP_ON_WIDE(X) \
    SP_ON_WIDEST_REALS(X, LogSumExp) X(LogSumExp, F16, F32) X(LogSumExp, BF16, F32) X(LogSumExp, F32, F32)
SP_DEFINE_KERNELS_FOR(LogSumExp, SP_ON_WIDE)

} // namespace SP_TARGET
