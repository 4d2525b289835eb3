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

// The rows that lie in the same place of each quarter, and what to prefetch for them: at byte i of quarter q,
// the line at ahead[q] + i * pace. From byte `turn` on, that would be in the gap before the next row.
struct Quarters {
    const char *rows[4];
    size_t filled; // the other rows are past the end
    const char *ahead[4];
    size_t pace, turn;
    I64 gap;
};

// Where the terms go: a field after the other, each with rows of the tile's width.
struct TermRows {
    void *first;
    size_t capacity; // of each field, in lanes
};

// Joins `count` parts from each quarter, and stores them from lane `to` on.
using JoinQuarters = void(const Quarters &quarters, size_t count, TermRows terms, size_t to);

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
    Lane *terms;      // see TermRows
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
    // states. Rows of a given `Width` fit half a vector, so each half takes half of a subtree.
    template <size_t Size, size_t Width = 0>
    SP_LOOP void merge_in(size_t first, size_t end, sp_host_states to, size_t parts) const {
        Leaves own = *this;
        if constexpr (Width > 0) { // or finding the addresses would take longer than the arithmetic
            own.width = Width;
            own.vectors = 1;
        }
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
                        if constexpr (Width > 0)
                            return Terms{{load_halves(at, at + (Size / 2 * Math::group_size * own.width))}};
                        else
                            return Terms::from(
                                [&](size_t f) { return load_cached(at + (f * own.capacity)); });
                    };
                    return as_halves(
                        halving<Math::group_size>(term, [](Terms a, Terms b) { return Math::join(a, b); }));
                };
                Halves nodes = tree<(Width > 0 ? Size / 2 : Size)>(leaf_at, merge_halves);
                if constexpr (Width > 0)
                    nodes.lower = Math::merge(nodes.lower, nodes.upper);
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
        size_t first = 0;
        if constexpr (halves == 2 && fields == 1) {
            constexpr size_t many = 16;
            if (width >= 2 && width <= smaller(lanes<F64>, size_t(4)))
                first = number / many * many;
            if (first > 0 && width == 2)
                merge_in<many, 2>(0, first, to, parts);
            else if (first > 0 && width == 3)
                merge_in<many, 3>(0, first, to, parts);
            else if (first > 0)
                merge_in<many, 4>(0, first, to, parts);
        }
        if (first < whole)
            merge_in<several>(first, whole, to, parts);
        if (whole < number)
            merge_in<1>(whole, number, to, parts);
        done += number;
    }

    SP_LOOP static void fold(const sp_host_tile *given, sp_host_states to, size_t parts, size_t item_size,
                             JoinQuarters *join_quarters) {
        constexpr size_t group = Math::group_size;
        const sp_host_tile tile = *given;
        const size_t height = size_t(tile.height);
        const I64 row_bytes = I64(tile.width * item_size);
        const I64 tile_bytes = row_bytes * I64(Math::tile_items);
        const I64 gap = tile.rows ? 0 : tile.pitch - row_bytes;
        const bool are_adjacent = !tile.rows && gap == 0;
        const bool skips_rows = gap != 0 && row_bytes < lead_bytes;
        const I64 lead = skips_rows ? tile.pitch * lead_rows : lead_bytes;
        // Streams this short are too much for the hardware, so the next tile is fetched from its start on.
        const bool fetches_tile = are_adjacent && tile_bytes <= most_prefetched_tile_bytes;
        Quarters quarters;
        quarters.pace = 1 + (3 * fetches_tile);
        quarters.turn = size_t(larger(row_bytes - lead_bytes, I64(0)));
        quarters.gap = skips_rows ? 0 : gap;

        Leaves leaves(tile, parts * tile.width);
        for (size_t top = 0; top < height; top += Math::tile_items) {
            const size_t count = smaller(height - top, Math::tile_items);
            const size_t quarter = (count + Math::leaf_items - 1) / Math::leaf_items * group;
            for (size_t first = 0, end; first < quarter; first = end) {
                end = smaller(first + (leaves.at_once * group), quarter);
                for (size_t row = first, taken; row < end; row += taken) {
                    quarters.filled = 0;
                    taken = are_adjacent ? end - row : 1;
#pragma GCC unroll 4
                    for (size_t q = 0; q < 4; q++) {
                        const size_t own = row + (q * quarter);
                        quarters.rows[q] = sp_tile_row(&tile, I64(top + smaller(own, count - 1)));
                        quarters.ahead[q] = fetches_tile ? quarters.rows[0] + tile_bytes +
                                                               (3 * I64(row) * row_bytes) + (64 * q)
                                                         : quarters.rows[q] + lead;
                        taken = smaller(taken, own < count ? count - own : taken);
                        quarters.filled += own < count;
                    }
                    join_quarters(quarters, taken * leaves.width, {leaves.terms, leaves.capacity},
                                  (row - first) * leaves.width);
                }
                leaves.merge((end - first) / group, to, parts);
            }
        }
    }
};

template <class Item, class Fold, bool Skips>
struct Columns {
    using Math = Arithmetic<Fold, Skips>;
    using Load = Loader<Item, Math>;
    // Float32 magnitudes, once taken, add up like any other terms.
    using Rest = Leaves<Arithmetic<Choose<is_same<Fold, Norm1<F32>>, Sum<F32>, Fold>, Skips>>;
    using Part = PartOf<Item>;
    using Lane = typename Math::Lane;

    SP_LOOP static void join_quarters(const Quarters &given, size_t count, TermRows terms, size_t to) {
        constexpr size_t line = 64 / sizeof(Part);
        const Quarters quarters = given;
        const auto part = [&](size_t q, size_t at) {
            return reinterpret_cast<const Part *>(quarters.rows[q]) + at;
        };
        const auto join = [&](size_t at, auto slots_of) {
            const auto joined = Math::of_quarters(slots_of);
#pragma GCC unroll 4
            for (size_t f = 0; f < Rest::fields; f++)
                memcpy(static_cast<Lane *>(terms.first) + (f * terms.capacity) + to + at, &joined.of[f],
                       vector_bytes);
        };
        size_t at = 0;
        for (; quarters.filled == 4 && at + line <= count; at += line) {
            const size_t byte = at * sizeof(Part);
#pragma GCC unroll 4
            for (const char *ahead : quarters.ahead)
                __builtin_prefetch(ahead + (byte * quarters.pace) +
                                   (byte < quarters.turn ? 0 : quarters.gap));
            for (size_t i = 0; i < line; i += lanes<Lane>)
                join(at + i, [&](size_t q) { return Load::whole(part(q, at + i)); });
        }
        if (count < lanes<Lane>) {
            join(0, [&](size_t q) { return Load::first(part(q, 0), q < quarters.filled ? int(count) : 0); });
            return;
        }
        for (; at < count; at += lanes<Lane>) {
            const size_t own = smaller(at, count - lanes<Lane>); // the last overlaps the one before it
            join(own,
                 [&](size_t q) { return q < quarters.filled ? Load::whole(part(q, own)) : Load::empty(); });
        }
    }

    // A sum of over half of `Rows` rows, which fill a vector. It needs no second loop.
    template <int Rows>
    SP_LOOP static void add_few(const sp_host_tile *tile, size_t width, sp_host_states to) {
        const int height = tile->height;
        const size_t last = width - lanes<Lane>;
        const Part *rows[Rows];
        for (int row = 0; row < Rows; row++)
            rows[row] = reinterpret_cast<const Part *>(sp_tile_row(tile, smaller(row, height - 1)));
        // Short rows are most often adjacent, and followed by those of the next tile.
        const I64 row_bytes = I64(width * sizeof(Part));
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
            Rest::write(Rest::as_halves({{halving<Rows>(item, Plus())}}), column, to, 1);
        }
    }

    static void fold_plainly(const sp_host_tile *tile, sp_host_states to) {
        // Only a skipped NaN ties the parts of a complex item together.
        using Reader = Columns<Choose<Skips, Item, Part>, Fold, Skips>;
        if constexpr (!Skips && !Math::multiplies) {
            constexpr int most = Math::leaf_items;
            static constexpr decltype(&Reader::template add_few<2>) by_log_height[] = {
                Reader::template add_few<2>, Reader::template add_few<4>, Reader::template add_few<8>,
                Reader::template add_few<most>};
            const size_t width = Load::parts * tile->width;
            if (tile->height > 1 && tile->height <= most && width >= lanes<Lane>) {
                by_log_height[31 - __builtin_clz(U32(tile->height - 1))](tile, width, to);
                return;
            }
        }
        Rest::fold(tile, to, Load::parts, sizeof(Item), Reader::join_quarters);
    }

    static void fold(const sp_host_tile *tile, sp_host_states to) {
        fold_plainly(tile, to);
        if (needs_mending<Item, Math> && sp_float_take(SP_FLOAT_OVERFLOW))
            sp_mend_sums(to.states, tile, code_of<Item>, Skips);
    }
};

} // namespace

sp_host_column_kernel *find_tree_column_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SP_CASE(F, Item, V, Skips) \
    case SP_TREE_KEY_OF(F, Item, V, Skips): return Columns<Item, HostFold<F<PartOf<V>>>, Skips>::fold;
    // NOLINTEND(bugprone-macro-parentheses)
    switch ((2 * key_of(fold, item, value)) + skip_nan) {
        SP_TREES(SP_CASE)
    default: return nullptr;
    }
}

} // namespace SP_TARGET
