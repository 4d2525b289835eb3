// The tree down the columns of rows: the lanes of a vector are different results, so nothing is shuffled.
//
// A first loop joins a row from each quarter of a tile. It reads four rising streams, and where rows are
// adjacent it runs straight through many of them, so narrow rows fill its vectors too. A second loop takes a
// quarter as much from the cache, finishes the leaves and merges them.
#include "kernels/host/scan.h"
#include "kernels/host/tree/kernels.h"
#include "kernels/host/tree/loader.h"
#include "kernels/host/tree/overflow.h"

namespace SP_TARGET {
namespace {

// Each stream is prefetched this far ahead, which covers the memory's latency.
constexpr I64 lead_bytes = 1024;
// Shorter rows with gaps between them prefetch a later row instead.
constexpr I64 lead_rows = 4;
// Such a tile and the next one stay near the L1 cache.
constexpr I64 most_prefetched_tile_bytes = 32768;

// All that does not depend on the items' type. A complex item counts as two columns.
template <class Math>
struct Leaves {
    using Lane = typename Math::Lane;
    using Terms = typename Math::Terms;
    using Nodes = typename Math::Nodes;
    static constexpr size_t fields = sizeof(Terms) / vector_bytes;
    static constexpr size_t halves = lanes<Lane> / lanes<F64>;

    // The nodes of a vector of terms. Float64 terms have no upper half.
    struct Halves {
        Nodes lower, upper;
    };
    static Halves as_halves(Terms leaves) { return {Math::as_nodes(leaves, 0), Math::as_nodes(leaves, 1)}; }

    size_t width, vectors;
    size_t at_once;   // leaves whose terms are kept; a power of two
    size_t capacity;  // of each field
    Lane *terms;      // a field after the other, each with rows of `width`
    Nodes *waiting;   // rows of subtrees that wait for a neighbour of their size, like a counter's digits
    size_t done, all; // leaves

    Leaves(const sp_host_tile &tile, size_t columns)
        : width(columns), vectors((columns + lanes<Lane> - 1) / lanes<Lane>),
          at_once(larger(SP_HOST_TREE_TERMS / Math::group_size >> (63 - __builtin_clzll((2 * columns) - 1)),
                         size_t(1))),
          capacity(lanes<Lane> * (2 + (at_once * Math::group_size * columns / lanes<Lane>))),
          terms(static_cast<Lane *>(tile.lanes)),
          waiting(reinterpret_cast<Nodes *>(terms + (fields * capacity))), done(0),
          all((size_t(tile.height) + Math::leaf_items - 1) / Math::leaf_items) {}

    // Unlike load(), it leaves the order of the loads to the compiler.
    static Vec<Lane> load_cached(const Lane *at) {
        Vec<Lane> vector;
        memcpy(&vector, at, sizeof vector);
        return vector;
    }

    void store(size_t at, Terms joined) const {
#pragma GCC unroll 4
        for (size_t f = 0; f < fields; f++)
            memcpy(terms + (f * capacity) + at, &joined.of[f], vector_bytes);
    }

    static void write(Nodes nodes, size_t column, sp_host_states to, size_t parts) {
        F64 *words = static_cast<F64 *>(to.states) + (column * Math::part_words);
        if constexpr (Math::part_words == 1)
            memcpy(words, &nodes.of[0], vector_bytes);
        else
            store_zipped(words, nodes.of[0], nodes.of[1]);
        if constexpr (Math::skips) {
            for (size_t lane = 0; lane < lanes<F64>; lane++)
                to.counts[(column + lane) >> (parts - 1)] = U32(nodes.of[Math::part_words][lane]);
        }
    }

    static void write(Halves nodes, size_t column, sp_host_states to, size_t parts) {
        write(nodes.lower, column, to, parts);
        if constexpr (halves == 2)
            write(nodes.upper, column + lanes<F64>, to, parts);
    }

    // Takes the leaves of `terms` from `first` to `end`, in subtrees of `Size`. The last of all writes the
    // states.
    template <size_t Size>
    SP_LOOP void merge_in(size_t first, size_t end, sp_host_states to, size_t parts) const {
        const Leaves own = *this;
        const size_t row = own.vectors * halves;
        const auto merge_halves = [](Halves a, Halves b) {
            return Halves{Math::merge(a.lower, b.lower), Math::merge(a.upper, b.upper)};
        };
        size_t depth = size_t(__builtin_popcountll(own.done + first));
        for (size_t leaf = first; leaf < end; leaf += Size, depth++) {
            const bool is_last = own.done + leaf + Size == own.all;
            const size_t merges = is_last ? depth : size_t(__builtin_ctzll(~((own.done + leaf) / Size)));
            depth -= merges;
            for (size_t v = 0; v < own.vectors; v++) {
                const auto leaf_at = [&](size_t next) {
                    const auto term = [&](size_t slot) {
                        const Lane *at = own.terms +
                                         ((((leaf + next) * Math::group_size) + slot) * own.width) +
                                         (v * lanes<Lane>);
                        return Terms::from([&](size_t f) { return load_cached(at + (f * own.capacity)); });
                    };
                    return as_halves(
                        halving<Math::group_size>(term, [](Terms a, Terms b) { return Math::join(a, b); }));
                };
                Halves nodes = tree<Size>(leaf_at, merge_halves);
                Nodes *kept = own.waiting + (depth * row) + (v * halves);
                for (size_t level = merges; level-- > 0;)
                    nodes = merge_halves({kept[level * row], kept[(level * row) + halves - 1]}, nodes);
                if (is_last) {
                    write(nodes, v * lanes<Lane>, to, parts);
                } else {
                    kept[0] = nodes.lower;
                    if constexpr (halves == 2)
                        kept[1] = nodes.upper;
                }
            }
        }
    }

    // Takes the first `number` leaves of `terms`.
    void merge(size_t number, sp_host_states to, size_t parts) {
        // For narrow rows, the counting would otherwise take longer than the arithmetic.
        constexpr size_t several = 4;
        const size_t whole = number / several * several;
        if (whole > 0)
            merge_in<several>(0, whole, to, parts);
        if (whole < number)
            merge_in<1>(whole, number, to, parts);
        done += number;
    }
};

template <class Item, class Fold, bool Skips>
struct Columns {
    using Math = Arithmetic<Fold, Skips>;
    using Load = Loader<Item, Math>;
    using Part = PartOf<Item>;
    using Lane = typename Math::Lane;

    // What to prefetch: for part i of quarter q, the line at from[q] + i * pace. From part `turn` on, that
    // would be in the gap before the next row.
    struct Ahead {
        const char *from[4];
        size_t pace, turn;
        I64 gap;
    };

    // `offset` is the row's number in its quarter.
    static Ahead ahead_of(const sp_host_tile &tile, const Part *const (&rows)[4], size_t offset) {
        const I64 row_bytes = I64(tile.width * sizeof(Item));
        const I64 tile_bytes = row_bytes * I64(Math::tile_items);
        const auto start = [&](size_t q) { return reinterpret_cast<const char *>(rows[q]); };
        // Streams this short are too much for the hardware, so the next tile is fetched from its start on.
        if (are_adjacent(tile) && tile_bytes <= most_prefetched_tile_bytes) {
            const char *next = start(0) + tile_bytes + (3 * I64(offset) * row_bytes);
            return {{next, next + 64, next + 128, next + 192}, 4 * sizeof(Part), 0, 0};
        }
        const I64 gap = tile.rows ? 0 : tile.pitch - row_bytes;
        const bool skips_rows = gap != 0 && row_bytes < lead_bytes;
        const I64 lead = skips_rows ? tile.pitch * lead_rows : lead_bytes;
        return {{start(0) + lead, start(1) + lead, start(2) + lead, start(3) + lead},
                sizeof(Part),
                size_t(larger(row_bytes - lead_bytes, I64(0))) / sizeof(Part),
                skips_rows ? 0 : gap};
    }

    static bool are_adjacent(const sp_host_tile &tile) {
        return !tile.rows && tile.pitch == I64(tile.width * sizeof(Item));
    }

    // Joins `count` parts from each of the first `filled` quarters.
    static void join_quarters(const Part *const (&rows)[4], size_t filled, size_t count, Ahead ahead,
                              Leaves<Math> leaves, size_t to) {
        constexpr size_t line = 64 / sizeof(Part);
        size_t at = 0;
        for (; filled == 4 && at + line <= count; at += line) {
#pragma GCC unroll 4
            for (const char *from : ahead.from)
                __builtin_prefetch(from + (at * ahead.pace) + (at < ahead.turn ? 0 : ahead.gap));
#pragma GCC unroll 2
            for (size_t i = at; i < at + line; i += lanes<Lane>)
                leaves.store(to + i, Math::of_quarters([&](size_t q) { return Load::whole(rows[q] + i); }));
        }
        for (; at + lanes<Lane> <= count; at += lanes<Lane>)
            leaves.store(to + at, Math::of_quarters([&](size_t q) {
                             return q < filled ? Load::whole(rows[q] + at) : Load::empty();
                         }));
        if (at < count)
            leaves.store(to + at, Math::of_quarters([&](size_t q) {
                             return q < filled ? Load::first(rows[q] + at, int(count - at)) : Load::empty();
                         }));
    }

    // A sum of over half of `Rows` rows, which fill a vector. It needs no second loop.
    template <int Rows>
    SP_LOOP static void add_few(const sp_host_tile *tile, sp_host_states to) {
        const int height = tile->height;
        const size_t last = (Load::parts * tile->width) - lanes<Lane>;
        const Part *rows[Rows];
        for (int row = 0; row < Rows; row++)
            rows[row] = reinterpret_cast<const Part *>(sp_tile_row(tile, smaller(row, height - 1)));
        // Short rows are most often adjacent, and followed by those of the next tile.
        const I64 row_bytes = I64(tile->width * sizeof(Item));
        const I64 lead = larger(lead_bytes, row_bytes < lead_bytes ? Rows * row_bytes : 0);
        for (size_t next = 0; next < last + lanes<Lane>; next += lanes<Lane>) {
            const size_t column = smaller(next, last);
            const auto item = [&](int row) {
                if (row > Rows / 2 && row >= height)
                    return Vec<Lane>{};
                __builtin_prefetch(reinterpret_cast<const char *>(rows[row] + column) + lead);
                const Vec<Lane> items = load<Lane>(rows[row] + column);
                return Math::has_signs ? items : magnitudes(items);
            };
            Leaves<Math>::write(Leaves<Math>::as_halves({{halving<Rows>(item, Plus())}}), column, to,
                                Load::parts);
        }
    }

    SP_LOOP static void fold_plainly(const sp_host_tile *given, sp_host_states to) {
        constexpr size_t group = Math::group_size;
        const sp_host_tile tile = *given;
        const size_t height = size_t(tile.height);
        Leaves<Math> leaves(tile, Load::parts * tile.width);
        for (size_t top = 0; top < height; top += Math::tile_items) {
            const size_t count = smaller(height - top, Math::tile_items);
            const size_t quarter = (count + Math::leaf_items - 1) / Math::leaf_items * group;
            for (size_t first = 0, end; first < quarter; first = end) {
                end = smaller(first + (leaves.at_once * group), quarter);
                for (size_t row = first, taken; row < end; row += taken) {
                    const auto row_at = [&](size_t r) {
                        return reinterpret_cast<const Part *>(
                            sp_tile_row(&tile, I64(top + smaller(r, count - 1))));
                    };
                    const Part *const rows[] = {row_at(row), row_at(row + quarter),
                                                row_at(row + (2 * quarter)), row_at(row + (3 * quarter))};
                    size_t filled = 0;
                    taken = are_adjacent(tile) ? end - row : 1;
#pragma GCC unroll 4
                    for (size_t q = 0; q < 4; q++) {
                        if (row + (q * quarter) < count) {
                            taken = smaller(taken, count - row - (q * quarter));
                            filled++;
                        }
                    }
                    join_quarters(rows, filled, taken * leaves.width, ahead_of(tile, rows, row), leaves,
                                  (row - first) * leaves.width);
                }
                leaves.merge((end - first) / group, to, Load::parts);
            }
        }
    }

    static void fold(const sp_host_tile *tile, sp_host_states to) {
        sp_host_column_kernel *kernel = fold_plainly;
        if constexpr (!Skips && !Math::multiplies) {
            constexpr int most = Math::leaf_items;
            constexpr sp_host_column_kernel *by_log_height[] = {add_few<2>, add_few<4>, add_few<8>,
                                                                add_few<most>};
            if (tile->height > 1 && tile->height <= most && Load::parts * tile->width >= lanes<Lane>)
                kernel = by_log_height[31 - __builtin_clz(U32(tile->height - 1))];
        }
        kernel(tile, to);
        if constexpr (needs_mending<Item, Math>) {
            if (!sp_float_take_overflow())
                return;
            for (size_t column = 0; column < tile->width; column++)
                mend<Item, Math>(static_cast<typename Fold::State *>(to.states) + (column * Load::parts),
                                 size_t(tile->height), [&](size_t row) {
                                     return reinterpret_cast<const Item *>(
                                         sp_tile_row(tile, I64(row)))[column];
                                 });
        }
    }
};

} // namespace

sp_host_column_kernel *find_tree_column_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SP_CASE(F, Item, V)                                                 \
    case SP_KEY_OF(F, Item, V):                                             \
        return skip_nan ? Columns<Item, HostFold<F<PartOf<V>>>, true>::fold \
                        : Columns<Item, HostFold<F<PartOf<V>>>, false>::fold;
    // NOLINTEND(bugprone-macro-parentheses)
    switch (key_of(fold, item, value)) {
        SP_TREES(SP_CASE)
    default: return nullptr;
    }
}

} // namespace SP_TARGET
