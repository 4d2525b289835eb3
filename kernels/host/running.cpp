// Running sums and products down the columns of a key's rows. A lane takes one item after the other, just as
// a scalar scatter kernel does, and so gets its bits.
//
// They go along a few rows at once, so a vector's states are loaded and stored once for them all.
#include "kernels/host/scan.h"
#include "kernels/host/sums.h"
#include "kernels/host/tree/kernels.h"
#include "kernels/host/tree/loader.h"

namespace SP_TARGET {
namespace {

// A complex item counts as two columns.
template <class Item, class Fold, bool Skips>
struct Running {
    using V = typename Fold::Value;
    static constexpr bool multiplies = is_same<Fold, FloatProd<V>>;
    using Load = Loader<Item, Arithmetic<Choose<multiplies, FloatProd<F64>, PairwiseSum<F64>>, Skips>>;
    using Lanes = Choose<multiplies, Products<false>, Sums<F64, is_same<V, F64>>>;
    static constexpr size_t words = sizeof(Lanes) / vector_bytes;
    static_assert(sizeof(typename Fold::State) == words * sizeof(F64));

    static Lanes read(const F64 *states) {
        const Vec<F64> lower = load<F64>(states);
        if constexpr (words == 1) {
            return {lower};
        } else {
            const Vec<F64> upper = load<F64>(states + lanes<F64>);
            return {pick<evens>(lower, upper), as<Choose<multiplies, I64, F64>>(pick<odds>(lower, upper))};
        }
    }

    static void add(Lanes &running, Vec<F64> items) {
        if constexpr (multiplies)
            running =
                (running * (is_same<V, F64> ? Lanes::split(items) : Lanes{items, Vec<I64>{}})).normalized();
        else
            running.add(is_same<Fold, Sum<V>> ? items : magnitudes(items));
    }

    static void write(F64 *states, Lanes running) {
        if constexpr (multiplies)
            store_zipped(states, running.mantissas, as<F64>(running.exponents));
        else if constexpr (words == 2)
            store_zipped(states, running.sum, running.error);
        else
            memcpy(states, &running.sum, vector_bytes);
    }

    SP_LOOP static void fold(const sp_host_tile *given, sp_host_states to) {
        const sp_host_tile tile = *given;
        const size_t width = Load::parts * tile.width;
        for (int top = 0; top < tile.height; top += SP_HOST_ROWS_AT_ONCE) {
            const int bottom = int(sp_smaller(top + SP_HOST_ROWS_AT_ONCE, tile.height));
            for (size_t column = 0; column < width; column += lanes<F64>) {
                F64 *states = static_cast<F64 *>(to.states) + (column * words);
                Lanes running = read(states);
                Vec<F64> counts = {};
                for (int row = top; row < bottom; row++) {
                    const auto *at = reinterpret_cast<const PartOf<Item> *>(tile.rows[row]) + column;
                    __builtin_prefetch(tile.rows[row + SP_HOST_ROWS_AT_ONCE] + (column * sizeof *at), 0, 2);
                    const Slots<F64> slots =
                        column + lanes<F64> <= width ? Load::whole(at) : Load::first(at, int(width - column));
                    add(running, slots.items);
                    counts += slots.counts;
                }
                write(states, running);
                for (size_t lane = 0; Skips && lane < lanes<F64>; lane += Load::parts)
                    to.counts[(column + lane) / Load::parts] += U32(counts[lane]);
            }
        }
    }
};

} // namespace

sp_host_column_kernel *find_running_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SP_RUNNING_CASE(F, Item, V, Skips) \
    case SP_TREE_KEY_OF(F, Item, V, Skips): return Running<Item, F<PartOf<V>>, Skips>::fold;
    // NOLINTEND(bugprone-macro-parentheses)
    switch ((2 * key_of(fold, item, value)) + skip_nan) {
        SP_TREES(SP_RUNNING_CASE)
    default: return nullptr;
    }
}

} // namespace SP_TARGET
