// The column kernels: one result in each lane, so nothing is joined across a vector.
//
// They go along a few rows at once. Memory is then read as that many rising streams, and a vector's
// running state is loaded and stored once for them all. The last vector of a row overlaps the one before
// it, which needs no mask and gives the shared columns the same states twice.
//
// A short run goes through the same lanes as a column does, and so gets the same bits.
#include "kernels/host/lanes.h"
#include "kernels/host/scan.h"

namespace SP_TARGET {

// Rows whose distance is a multiple of a large power of two compete for the same cache sets. Prefetched
// ones would then evict those in use, which was measured to cost up to three quarters of the speed.
static bool prefetch_pays(const char *const *rows) {
    return (rows[1] - rows[0]) % 8192 != 0;
}

// Calls step(lanes, items, row) for each vector of each row, and done(lanes, column) after the last row.
template <class Lanes, bool Starts, class Step, class Done>
static void sweep(const sp_host_tile &tile, Step step, Done done) {
    using Item = typename Lanes::Item;
    using Lane = typename Lanes::Lane;
    const char *const *rows = tile.rows;
    const int height = tile.height;
    const size_t last = larger(tile.width, lanes<Lane>) - lanes<Lane>;
    const bool prefetches = Starts && prefetch_pays(rows);
    for (int top = 0; top < height; top += SP_HOST_ROWS_AT_ONCE) {
        const int bottom = int(sp_smaller(top + SP_HOST_ROWS_AT_ONCE, height));
        Lanes *kept = static_cast<Lanes *>(tile.lanes);
        for (size_t next = 0; next < last + lanes<Lane>; next += lanes<Lane>, kept++) {
            const size_t column = next < last ? next : last;
            Lanes running = Starts && top == 0 ? Lanes() : *kept;
            for (int row = top; row < bottom; row++) {
                if (prefetches)
                    __builtin_prefetch(rows[row + SP_HOST_ROWS_AT_ONCE] + (column * sizeof(Item)), 0, 2);
                step(running, load<Lane>(reinterpret_cast<const Item *>(rows[row]) + column), row);
            }
            if (bottom == height)
                done(running, *kept, column);
            else
                *kept = running;
        }
    }
}

template <class Lanes>
SP_LOOP static void sweep_columns(const sp_host_tile *given, sp_host_states to) {
    using Lane = typename Lanes::Lane;
    static_assert(sizeof(Lanes) <= SP_HOST_LANE_BYTES * lanes<Lane>);
    const sp_host_tile tile = *given;
    if constexpr (Lanes::looks) {
        sweep<Lanes, true>(
            tile, [](Lanes &running, Vec<Lane> items, int /*row*/) { running.look(items); },
            [](Lanes running, Lanes &kept, size_t /*column*/) {
                running.aim();
                kept = running;
            });
    }
    sweep<Lanes, !Lanes::looks>(
        tile, [](Lanes &running, Vec<Lane> items, int row) { running.add(items, row); },
        [&](Lanes running, Lanes & /*kept*/, size_t column) {
            const Lanes final = running; // Indexing a vector puts it in memory, so that is a copy's fate.
            for (size_t lane = 0; lane < lanes<Lane>; lane++) {
                static_cast<typename Lanes::State *>(to.states)[column + lane] = final.state(lane, tile);
                if constexpr (skips<Lanes>)
                    to.counts[column + lane] = U32(final.counts[lane]);
            }
        });
}

// As many runs as there are lanes become the columns of a small tile. A lane rests once its run has ended.
template <class Lanes>
SP_LOOP static void sweep_runs(const sp_host_runs *given, sp_host_states to) {
    using Lane = typename Lanes::Lane;
    const sp_host_runs runs = *given;
    Lane rows[SP_HOST_SHORT_BLOCK_ITEMS][lanes<Lane>] = {};
    for (size_t first = 0; first < runs.number; first += lanes<Lane>) {
        const size_t width = smaller(lanes<Lane>, runs.number - first);
        Lane counts[lanes<Lane>] = {};
        int height = 0;
        for (size_t lane = 0; lane < width; lane++) {
            const I64 start = runs.starts[first + lane];
            const auto *items =
                static_cast<const typename Lanes::Item *>(runs.items) + (start - runs.first_index);
            const int count = int(runs.ends[first + lane] - start);
            for (int row = 0; row < count; row++)
                rows[row][lane] = convert<Lane>(items[row]);
            counts[lane] = Lane(count);
            height = larger(height, count);
        }

        Lanes running = Lanes();
        const Vec<Lane> ends = load<Lane>(counts);
        const auto for_each_row = [&](auto step) {
            for (int row = 0; row < height; row++) {
                Lanes next = running;
                step(next, load<Lane>(rows[row]), row);
                take_where(Lane(row) < ends, running, next);
            }
        };
        if constexpr (Lanes::looks) {
            for_each_row([](Lanes &next, Vec<Lane> items, int /*row*/) { next.look(items); });
            running.aim();
        }
        for_each_row([](Lanes &next, Vec<Lane> items, int row) { next.add(items, row); });

        const Lanes final = running;
        for (size_t lane = 0; lane < width; lane++) {
            static_cast<typename Lanes::State *>(to.states)[first + lane] = final.state(lane, sp_host_tile());
            to.counts[first + lane] = U32(counts[lane]);
            if constexpr (skips<Lanes>)
                to.counts[first + lane] = U32(final.counts[lane]);
        }
    }
}

// The lanes of a fold. Types that differ only in sign share them where they can.

template <class Item>
using Unsigned = Choose<is_integer<Item>, BitsOf<Item>, Item>;

template <class Item, class V>
using SumLanes = Choose<sizeof(V) == 8, WideSumLanes<V, false>, NarrowSumLanes<Item, V>>;
template <class Item, class V>
using Norm1Lanes = WideSumLanes<V, is_signed<V>>;
template <class Item, class V>
using ProdLanes = IntegerProdLanes;
template <class Item, class V>
using MinLanes = ExtremeLanes<Item, V, false>;
template <class Item, class V>
using MaxLanes = ExtremeLanes<Item, V, true>;
template <class Item, class V>
using ArgMinLanes = ArgLanes<Item, V, false>;
template <class Item, class V>
using ArgMaxLanes = ArgLanes<Item, V, true>;
template <class Item, class V>
using CountingLanes = NonzeroLanes<Choose<is_same<Item, B8>, U8, Unsigned<Item>>, Unsigned<V>>;
template <class Item, class V>
using BitAndLanes = BitLanes<Unsigned<Item>, BitsOf<V>, STREAMPOL_OP_BIT_AND>;
template <class Item, class V>
using BitOrLanes = BitLanes<Unsigned<Item>, BitsOf<V>, STREAMPOL_OP_BIT_OR>;
template <class Item, class V>
using BitXorLanes = BitLanes<Unsigned<Item>, BitsOf<V>, STREAMPOL_OP_BIT_XOR>;

// The cheap folds read every type in place. Beside the others' arithmetic, widening an integer is little.
// clang-format off
#define SP_ON_FLOATS(X, F)   X(F, F32, F32) X(F, F64, F64)
#define SP_ON_COMMON(X, F)   SP_ON_FLOATS(X, F) SP_ON_WIDEST_INTEGERS(X, F) X(F, F16, F32) X(F, BF16, F32)
#define SP_EXTREMES(ON, X)   ON(X, Min) ON(X, Max) ON(X, ArgMin) ON(X, ArgMax)
#define SP_STATISTICS(ON, X) ON(X, Moments) ON(X, Norm2) ON(X, LogSumExp)
#define SP_COLUMNS(F, Item, V, ...) case SP_KEY_OF(F, Item, V): return {nullptr, sweep_columns<__VA_ARGS__>};
#define SP_BOTH(F, Item, V, ...) \
    case SP_KEY_OF(F, Item, V): return {sweep_runs<__VA_ARGS__>, sweep_columns<__VA_ARGS__>};
#define SP_PLAIN(F, Item, V)         SP_COLUMNS(F, Item, V, F##Lanes<Item, V>)
#define SP_COUNTING(F, Item, V)      SP_COLUMNS(F, Item, V, CountingLanes<Item, V>)
#define SP_SKIPPING(F, Item, V)      SP_COLUMNS(F, Item, V, SkippingLanes<F##Lanes<Item, V>>)
#define SP_BOTH_PLAIN(F, Item, V)    SP_BOTH(F, Item, V, F##Lanes<Item, V>)
#define SP_BOTH_SKIPPING(F, Item, V) SP_BOTH(F, Item, V, SkippingLanes<F##Lanes<Item, V>>)

sp_host_batch_kernels find_lane_kernels(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
    if (skip_nan) {
        switch (key_of(fold, item, value)) {
        SP_EXTREMES(SP_ON_FLOATS, SP_SKIPPING)
        SP_STATISTICS(SP_ON_FLOATS, SP_BOTH_SKIPPING)
        SP_SKIPPING(Nonzero, F64, F64)
        default: return {};
        }
    }
    switch (key_of(fold, item, value)) {
    SP_EXTREMES(SP_ON_REALS, SP_PLAIN)
    SP_STATISTICS(SP_ON_COMMON, SP_BOTH_PLAIN)
    SP_ON_INTEGERS(SP_PLAIN, Sum)
    SP_ON_WIDEST_INTEGERS(SP_PLAIN, Prod)
    SP_ON_WIDEST_INTEGERS(SP_PLAIN, Norm1)
    SP_ON_REALS(SP_COUNTING, Nonzero)
    SP_ON_INTEGERS(SP_PLAIN, BitAnd)
    SP_ON_INTEGERS(SP_PLAIN, BitOr)
    SP_ON_INTEGERS(SP_PLAIN, BitXor)
    default: return {};
    }
}
// clang-format on

} // namespace SP_TARGET
