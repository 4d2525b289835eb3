// The column kernels: one result in each lane, so nothing is joined across a vector.
//
// They go along a few rows at once. Memory is then read as that many rising streams, and a vector's
// running state is loaded and stored once for them all. The last vector of a row overlaps the one before
// it, which needs no mask and gives the shared columns the same states twice.
#include "kernels/host/column_sums.h"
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

// Replaces the suspect totals. See large_sums.h.
template <class Lanes>
SP_LOOP static void mend_columns(const sp_host_tile &tile, typename Lanes::State *totals) {
    sweep<Lanes, true>(
        tile, [](Lanes &running, Vec<F64> items, int row) { running.add(items, row); },
        [&](Lanes running, Lanes & /*kept*/, size_t column) {
            for (size_t lane = 0; lane < lanes<F64> && column + lane < tile.width; lane++)
                if (is_suspect(totals[column + lane]))
                    totals[column + lane] = running.state(lane, tile);
        });
}

namespace {
// The lanes that mend the totals of `Lanes`, if those may overflow. Only sum_columns adds in float32.
template <class Lanes>
struct Mending {
    using Type = void;
};
template <class Item, class V>
struct Mending<FloatSumLanes<Item, V, false>> {
    using Type = Choose<may_overflow<Item, V>, LargeSumLanes<Item, V>, void>;
};
template <>
struct Mending<SkippingLanes<FloatSumLanes<F64, F64, false>>> {
    using Type = SkippingLanes<LargeSumLanes<F64, F64>>;
};
} // namespace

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

template <class Lanes>
static void fold_columns(const sp_host_tile *tile, sp_host_states to) {
    const auto fold = [&] {
        if constexpr (is_same<Lanes, FloatSumLanes<typename Lanes::Item, F32, false>>)
            sum_columns<typename Lanes::Item>(tile, to);
        else
            sweep_columns<Lanes>(tile, to);
    };
    using Large = typename Mending<Lanes>::Type;
    if constexpr (is_same<Large, void>)
        fold();
    else if (overflows(fold))
        mend_columns<Large>(*tile, static_cast<typename Lanes::State *>(to.states));
}

// The lanes of a fold. Types that differ only in sign share them where they can.

template <class Item>
using Unsigned = Choose<is_integer<Item>, BitsOf<Item>, Item>;

template <class Item, class V>
using SumLanes = Choose<is_float<V>, FloatSumLanes<Item, V, false>,
                        Choose<sizeof(V) == 8, WideSumLanes<V, false>, NarrowSumLanes<Item, V>>>;
template <class Item, class V>
using Norm1Lanes = Choose<is_float<V>, FloatSumLanes<Item, V, true>, WideSumLanes<V, is_signed<V>>>;
template <class Item, class V>
using ProdLanes = Choose<is_float<V>, FloatProdLanes<Item, V>, IntegerProdLanes>;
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

static constexpr int key_of(sp_fold fold, sp_type item, sp_type value) {
    return (((fold * SP_TYPE_COUNT) + item) * SP_TYPE_COUNT) + value;
}

// The cheap folds read every type in place. Beside the others' arithmetic, widening an integer is little.
// clang-format off
#define SP_ON_FLOATS(X, F)   X(F, F32, F32) X(F, F64, F64)
#define SP_ON_COMMON(X, F)   SP_ON_FLOATS(X, F) SP_ON_WIDEST_INTEGERS(X, F) X(F, F16, F32) X(F, BF16, F32)
#define SP_FLOAT_FOLDS(CHEAP, COSTLY, X) \
    CHEAP(X, Sum) CHEAP(X, Min) CHEAP(X, Max) CHEAP(X, ArgMin) CHEAP(X, ArgMax) \
    COSTLY(X, Prod) COSTLY(X, Moments) COSTLY(X, Norm1) COSTLY(X, Norm2) COSTLY(X, LogSumExp)
#define SP_CASE(F, Item, V, Lanes) \
    case key_of(SP_FOLD_##F, SP_TYPE_##Item, SP_TYPE_##V): return fold_columns<Lanes<Item, V>>;
#define SP_PLAIN(F, Item, V)    SP_CASE(F, Item, V, F##Lanes)
#define SP_COUNTING(F, Item, V) SP_CASE(F, Item, V, CountingLanes)
#define SP_SKIPPING(F, Item, V) \
    case key_of(SP_FOLD_##F, SP_TYPE_##Item, SP_TYPE_##V): return fold_columns<SkippingLanes<F##Lanes<Item, V>>>;

sp_host_column_kernel *find_column_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
    if (skip_nan) {
        switch (key_of(fold, item, value)) {
        SP_FLOAT_FOLDS(SP_ON_FLOATS, SP_ON_FLOATS, SP_SKIPPING)
        SP_SKIPPING(Nonzero, F64, F64)
        default: return nullptr;
        }
    }
    switch (key_of(fold, item, value)) {
    SP_FLOAT_FOLDS(SP_ON_REALS, SP_ON_COMMON, SP_PLAIN)
    SP_PLAIN(Sum, F32, F64)
    SP_ON_REALS(SP_COUNTING, Nonzero)
    SP_ON_INTEGERS(SP_PLAIN, BitAnd)
    SP_ON_INTEGERS(SP_PLAIN, BitOr)
    SP_ON_INTEGERS(SP_PLAIN, BitXor)
    default: return nullptr;
    }
}
// clang-format on

} // namespace SP_TARGET
