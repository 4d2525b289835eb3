// The folds with one result in each lane of a vector, for a tile of at most SP_HOST_TILE_ROWS rows.
//
// Each has
//   Item, Lane, State    the type in memory, the type that it is loaded as, and the fold's state
//   add(items, row)      takes one row
//   state(lane, tile)    what a lane has come to
// and starts from its default value. One that `looks` sees the rows twice: look(items) takes each of
// them, and then aim() is called before the first add. All members are vectors of the lane's width.
#ifndef SP_KERNELS_HOST_LANES_H
#define SP_KERNELS_HOST_LANES_H

#include "kernels/host/best.h"
#include "kernels/host/exponentials.h"
#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"
#include "kernels/host/sums.h"

namespace SP_TARGET {

template <class ItemType, class LaneType, class StateType, bool Looks = false>
struct LaneTypes {
    using Item = ItemType;
    using Lane = LaneType;
    using State = StateType;
    static constexpr bool looks = Looks;
};

template <class Item, class V>
struct NarrowSumLanes : LaneTypes<Item, Choose<sizeof(V) == 4, I64, I32>, Total<V>> {
    using Lanes = Vec<typename NarrowSumLanes::Lane>;
    Lanes sums = {};

    void add(Lanes items, int /*row*/) { sums += items; }
    Total<V> state(size_t lane, const sp_host_tile & /*tile*/) const { return {sums[lane]}; }
};

// The sum of the items wraps, but that of their high halves does not, and the two give the true sum.
template <class V, bool OfMagnitudes>
struct WideSumLanes : LaneTypes<V, V, Total<V>> {
    using Term = Choose<OfMagnitudes, U64, V>;
    Vec<U64> wrapped = {};
    Vec<Term> highs = {};

    void add(Vec<V> items, int /*row*/) {
        const Vec<Term> terms = as<Term>(OfMagnitudes ? magnitudes(items) : as<U64>(items));
        wrapped += as<U64>(terms);
        highs += terms >> 32;
    }
    Total<V> state(size_t lane, const sp_host_tile & /*tile*/) const {
        return {(I128(highs[lane]) * (I64(1) << 32)) + (wrapped[lane] - (U64(highs[lane]) << 32))};
    }
};

struct IntegerProdLanes : LaneTypes<U64, U64, U64> {
    Vec<U64> products = splat(U64(1));

    void add(Vec<U64> items, int /*row*/) { products *= items; }
    U64 state(size_t lane, const sp_host_tile & /*tile*/) const { return products[lane]; }
};

// The better of each pair, by Order's rules.
template <bool Greatest, class Vector>
inline Vector best_of(Vector a, Vector b) {
    using V = LaneOf<Vector>;
    if constexpr (!is_float<V>)
        return Better<Greatest>()(a, b);
    else if constexpr (Greatest)
        return -best_of<false>(-a, -b);
    else // The two differ only for zeros and NaNs, and their union is then -0.0 or a NaN.
        return as<V>(as<BitsOf<V>>(minimum(a, b)) | as<BitsOf<V>>(minimum(b, a)));
}

template <class Item, class V, bool Greatest>
struct ExtremeLanes : LaneTypes<Item, V, V> {
    Vec<V> best = splat(Order<Greatest>::template worst<V>());

    void add(Vec<V> items, int /*row*/) { best = best_of<Greatest>(items, best); }
    V state(size_t lane, const sp_host_tile & /*tile*/) const { return best[lane]; }
};

template <class Item, class V, bool Greatest>
struct ArgLanes : LaneTypes<Item, V, typename ArgExtreme<V, Greatest>::State> {
    using Row = std::make_signed_t<BitsOf<V>>;
    Vec<V> best = splat(Order<Greatest>::template worst<V>());
    // The worst integer beats nothing, so a column of them stays at row 0. Floats may be skipped.
    Vec<Row> rows = splat(Row(is_float<V> ? -1 : 0));

    void add(Vec<V> items, int row) {
        const Vec<Row> here = splat(Row(row));
        if constexpr (is_float<V>) {
            // NOLINTNEXTLINE(misc-redundant-expression)
            const Vec<Row> stays = (Greatest ? items <= best : items >= best) | (best != best);
            const Vec<Row> keeps_row = stays & (rows >= 0);
            rows = keeps_row ? rows : here;
            best = stays ? best : items;
        } else {
            const auto wins = Greatest ? items > best : items < best;
            rows = wins ? here : rows;
            best = Better<Greatest>()(items, best);
        }
    }
    typename ArgLanes::State state(size_t lane, const sp_host_tile &tile) const {
        return {best[lane], U64(rows[lane] < 0 ? -1 : tile.first_index + (rows[lane] * tile.index_step))};
    }
};

// exponent_of and power_of_two(-that), for magnitudes.
struct Scales {
    Vec<F64> factors = splat(1.0);

    static Scales of(Vec<F64> largest) {
        const Vec<F64> inside = minimum(maximum(largest, splat(0x1p-1022)), splat(0x1p1022));
        return {as<F64>((U64(2046) << 52) - (as<U64>(inside) & (U64(0x7ff) << 52)))};
    }
    int exponent(size_t lane) const { return 1023 - int(as<U64>(factors)[lane] >> 52); }
};

template <class Item, class V>
struct Norm2Lanes : LaneTypes<Item, F64, Squares, is_same<Item, F64>> {
    Sums<F64, !is_same<V, F32>> squares;
    Scales scales = {splat(Norm2Lanes::looks ? 0.0 : 1.0)}; // the largest magnitudes, until aim()

    void look(Vec<F64> items) { scales.factors = maximum(magnitudes(items), scales.factors); }
    void aim() { scales = Scales::of(scales.factors); }
    void add(Vec<F64> items, int /*row*/) {
        const Vec<F64> scaled = Norm2Lanes::looks ? items * scales.factors : items;
        squares.add(scaled * scaled);
    }
    Squares state(size_t lane, const sp_host_tile & /*tile*/) const {
        return {squares.rounded()[lane], Norm2Lanes::looks ? scales.exponent(lane) : 0};
    }
};

// The first pass finds the mean, to within a rounding or two. The distances from it are then either so
// small that their sums are exact, or so spread that little cancels.
template <class Item, class V>
struct MomentsLanes : LaneTypes<Item, Choose<is_integer<Item>, Item, F64>, Spread, true> {
    using Lanes = Vec<typename MomentsLanes::Lane>;
    static constexpr bool is_scaled = is_same<Item, F64>;
    static constexpr F64 headroom = 2 * SP_HOST_TILE_ROWS; // keeps the first pass's sum finite

    Sums<F64, !is_same<V, F32>> sums, squares;
    Vec<F64> counts = {}, centres = {};
    Scales scales = {}; // the largest magnitudes are in `centres` until aim()

    void look(Lanes items) {
        if constexpr (is_integer<Item>) {
            const Halves halves = Halves::of(items);
            sums.add(halves.high + halves.low);
        } else if constexpr (is_scaled) {
            sums.add(items * (1 / headroom));
            centres = maximum(magnitudes(items), centres);
        } else {
            sums.add(items);
        }
        counts += 1;
    }
    void aim() {
        const Vec<F64> means = sums.rounded() / maximum(counts, splat(1.0));
        if constexpr (is_scaled) {
            scales = Scales::of(centres);
            centres = means * scales.factors * headroom;
        } else {
            centres = means;
        }
        if constexpr (is_integer<Item>) // A whole centre keeps the distances exact.
            for (size_t lane = 0; lane < lanes<F64>; lane++)
                centres[lane] = rint(centres[lane]);
        sums = {};
    }
    void add(Lanes items, int /*row*/) {
        Vec<F64> distances;
        if constexpr (is_integer<Item>) {
            const Halves halves = Halves::of(items);
            distances = (halves.high - centres) + halves.low;
        } else {
            distances = (is_scaled ? items * scales.factors : items) - centres;
        }
        sums.sum += distances;
        squares.add(distances * distances);
    }
    Spread state(size_t lane, const sp_host_tile & /*tile*/) const {
        const Vec<F64> shares = 1 / maximum(counts, splat(1.0));
        const Vec<F64> spreads = ((counts * squares.rounded()) - (sums.sum * sums.sum)) * shares;
        return {counts[lane], centres[lane], (sums.sum * shares)[lane], maximum(Vec<F64>{}, spreads)[lane],
                is_scaled ? scales.exponent(lane) : 0};
    }
};

template <class Item, class V>
struct LogSumExpLanes : LaneTypes<Item, V, typename HostFold<LogSumExp<V>>::State, true> {
    using Float = Choose<is_integer<V>, F64, V>;
    Vec<V> peaks = splat(lowest<V>());
    Sums<Float, true> sums; // of the terms below the peak
    Vec<Float> ties = {};   // the items at the peak, or NaN after a NaN

    void look(Vec<V> items) { peaks = maximum(items, peaks); }
    void aim() {}
    void add(Vec<V> items, int /*row*/) {
        const auto is_below = items < peaks;
        Vec<Float> ones = splat(Float(1));
        if constexpr (is_float<V>) // A true comparison sets every bit, which is a NaN.
            ones = as<V>(as<BitsOf<V>>(ones) |
                         as<BitsOf<V>>(items != items)); // NOLINT(misc-redundant-expression)
        sums.add(is_below ? decays(items, peaks) : Vec<Float>{});
        ties += is_below ? Vec<Float>{} : ones;
    }
    typename LogSumExpLanes::State state(size_t lane, const sp_host_tile & /*tile*/) const {
        return {peaks[lane], sum_of_others<Float>(F64(sums.sum[lane]) + F64(sums.error[lane]), ties[lane])};
    }
};

template <class Item, class V>
struct NonzeroLanes : LaneTypes<Item, V, U64> {
    Vec<BitsOf<V>> counts = {};

    void add(Vec<V> items, int /*row*/) { counts = items != 0 ? counts + 1 : counts; }
    U64 state(size_t lane, const sp_host_tile & /*tile*/) const { return counts[lane]; }
};

template <class Item, class Bits, streampol_op Op>
struct BitLanes : LaneTypes<Item, Bits, Bits> {
    Vec<Bits> bits = splat(Bitwise<Bits, Op>::identity());

    void add(Vec<Bits> items, int /*row*/) { bits = BitOperator<Op>()(bits, items); }
    Bits state(size_t lane, const sp_host_tile & /*tile*/) const { return bits[lane]; }
};

// Any of the above takes `next` in the lanes whose flag is set.
template <class Lanes, class Flags>
inline void take_where(Flags flags, Lanes &ours, const Lanes &next) {
#pragma GCC unroll 8
    for (size_t at = 0; at < sizeof(Lanes); at += vector_bytes) {
        Vec<typename Lanes::Lane> kept;
        Vec<typename Lanes::Lane> offered;
        memcpy(&kept, reinterpret_cast<const char *>(&ours) + at, vector_bytes);
        memcpy(&offered, reinterpret_cast<const char *>(&next) + at, vector_bytes);
        kept = flags ? offered : kept;
        memcpy(reinterpret_cast<char *>(&ours) + at, &kept, vector_bytes);
    }
}

// Any of the above for floats, which leaves a lane as it is where the item is NaN.
template <class Inner>
struct SkippingLanes
    : LaneTypes<typename Inner::Item, typename Inner::Lane, typename Inner::State, Inner::looks> {
    using Lanes = Vec<typename Inner::Lane>;
    Inner inner;
    Lanes counts = {};

    void look(Lanes items) {
        Inner next = inner;
        next.look(items);
        take_where(items == items, inner, next); // NOLINT(misc-redundant-expression)
    }
    void aim() { inner.aim(); }
    void add(Lanes items, int row) {
        Inner next = inner;
        next.add(items, row);
        take_where(items == items, inner, next);       // NOLINT(misc-redundant-expression)
        counts = items == items ? counts + 1 : counts; // NOLINT(misc-redundant-expression)
    }
    auto state(size_t lane, const sp_host_tile &tile) const { return inner.state(lane, tile); }
};

template <class Lanes>
inline constexpr bool skips = false;
template <class Inner>
inline constexpr bool skips<SkippingLanes<Inner>> = true;

} // namespace SP_TARGET

#endif
