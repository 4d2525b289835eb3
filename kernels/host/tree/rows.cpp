// The tree over adjacent items: the lanes of a vector are neighbours in one result.
//
// The quarters of a tile add up as whole vectors, which is three quarters of the work. After that, each step
// joins the neighbouring lanes of two vectors into one, so the vectors stay full up to the last few nodes.
//
// A short tile passes its joined quarters through a small buffer, so that its masks are compiled only once.
#include "kernels/host/scan.h"
#include "kernels/host/tree/kernels.h"
#include "kernels/host/tree/loader.h"
#include "kernels/host/tree/overflow.h"

namespace SP_TARGET {
namespace {

// Shuffles are cheapest inside the 16-byte chunks of a vector.
template <class Lane>
constexpr size_t chunk_lanes = 16 / sizeof(Lane);

// Fills each chunk with the even or the odd runs of `Width` lanes from that chunk of two vectors.
template <class Lane, size_t Width, size_t Odd>
constexpr size_t alternate_in_chunks(size_t i) {
    constexpr size_t chunk = chunk_lanes<Lane>;
    const size_t from = (2 * (i % chunk / Width * Width)) + (Odd * Width) + (i % Width);
    return (lanes<Lane> * (from / chunk)) + (i / chunk * chunk) + (from % chunk);
}

// Restores the order after such shuffles have left one lane from each chunk of each vector.
template <class Lane>
constexpr size_t across_chunks(size_t i) {
    constexpr size_t chunks = vector_bytes / 16;
    return (chunk_lanes<Lane> * (i % chunks)) + (i / chunks);
}

// The even or the odd chunks.
template <class Lane, size_t Odd>
constexpr size_t alternate_chunks(size_t i) {
    constexpr size_t chunk = chunk_lanes<Lane>;
    return (i / chunk * 2 * chunk) + (Odd * chunk) + (i % chunk);
}

template <size_t (*Source)(size_t), class Lane, size_t Count>
Fields<Lane, Count> pick_fields(Fields<Lane, Count> a, Fields<Lane, Count> b) {
    return Fields<Lane, Count>::from([&](size_t f) { return pick<Source>(a.of[f], b.of[f]); });
}

// All that does not depend on the items' type.
template <class Fold, bool Skips, size_t Parts>
struct Tiles {
    using PartMath = Arithmetic<Fold, Skips>;
    using PartTerms = typename PartMath::Terms;
    using Math = Arithmetic<Fold, Skips, Parts>;
    using Lane = typename Math::Lane;
    using Terms = typename Math::Terms;
    using Nodes = typename Math::Nodes;

    // One for each lane. Two chunks join cheaply, so with two of them a step takes eight of any type.
    static constexpr size_t step_leaves = vector_bytes == 32 ? 8 : lanes<Lane>;
    static constexpr size_t tile_steps = tile_leaves / step_leaves;
    static constexpr size_t step_vectors =
        Parts * Math::group_size * step_leaves / lanes<Lane>; // a quarter's

    template <size_t Width, class AnyLane, size_t Count, class Join>
    static auto join_in_chunks(Fields<AnyLane, Count> a, Fields<AnyLane, Count> b, Join join) {
        return join(pick_fields<alternate_in_chunks<AnyLane, Width, 0>>(a, b),
                    pick_fields<alternate_in_chunks<AnyLane, Width, 1>>(a, b));
    }
    template <class AnyLane, size_t Count>
    static auto in_order(Fields<AnyLane, Count> fields) {
        return pick_fields<across_chunks<AnyLane>>(fields, fields);
    }

    // The parents of the nodes of `a` and then of `b`.
    static Nodes parents(Nodes a, Nodes b) {
        if constexpr (vector_bytes == 32)
            return in_order(join_in_chunks<1>(a, b, Math::merge));
        else
            return Math::merge(pick_fields<evens>(a, b), pick_fields<odds>(a, b));
    }

    // Leaves the root of the nodes in the first lane.
    template <size_t Distance = 1>
    static Nodes root(Nodes nodes) {
        if constexpr (Distance >= lanes<F64>)
            return nodes;
        else
            return root<2 * Distance>(Math::merge(nodes, pick_fields<flipped<Distance>>(nodes, nodes)));
    }

    // A vector of whole leaves, with one from each chunk of several vectors in each chunk. So with two
    // chunks, one has the even leaves and the other the odd ones. quarters(v) joins vector v of each quarter.
    template <class Quarters>
    static Terms whole_leaves(size_t number, Quarters quarters) {
        const auto join = [](PartTerms a, PartTerms b) { return PartMath::join(a, b); };
        // A leaf in each chunk.
        const auto chunks = [&](size_t vector) {
            if constexpr (Parts * Math::group_size == chunk_lanes<Lane>) {
                return quarters(vector);
            } else {
                const PartTerms a = quarters(2 * vector);
                const PartTerms b = quarters((2 * vector) + 1);
                return join(pick_fields<alternate_chunks<Lane, 0>>(a, b),
                            pick_fields<alternate_chunks<Lane, 1>>(a, b));
            }
        };
        // A leaf in each pair of lanes.
        const auto pairs = [&](size_t vector) {
            if constexpr (is_same<Lane, F64>) {
                return chunks(vector);
            } else {
                const PartTerms first = chunks(2 * vector);
                return join_in_chunks<2>(first, chunks((2 * vector) + 1), join);
            }
        };
        const PartTerms a = pairs(2 * number);
        const PartTerms b = pairs((2 * number) + 1);
        const PartTerms lower = pick_fields<alternate_in_chunks<Lane, 1, 0>>(a, b);
        const PartTerms upper = pick_fields<alternate_in_chunks<Lane, 1, 1>>(a, b);
        if constexpr (Parts == 1)
            return join(lower, upper);
        else // the real parts, the imaginary ones and any counts
            return Terms::from([&](size_t f) { return f == 1 ? upper.of[0] : lower.of[f / 2]; });
    }

    template <class Quarters>
    static Nodes step(size_t number, Quarters quarters) {
        const auto leaves = [&](size_t vector) {
            return whole_leaves((number * (step_leaves / lanes<Lane>)) + vector, quarters);
        };
        const Terms first = leaves(0);
        if constexpr (vector_bytes == 32 && is_same<Lane, F32>) {
            return Math::merge(Math::as_nodes(first, 0), Math::as_nodes(first, 1));
        } else if constexpr (vector_bytes == 32) {
            const Terms second = leaves(1);
            return Math::merge(Math::as_nodes(pick_fields<alternate_chunks<F64, 0>>(first, second), 0),
                               Math::as_nodes(pick_fields<alternate_chunks<F64, 1>>(first, second), 0));
        } else if constexpr (is_same<Lane, F32>) {
            return parents(Math::as_nodes(in_order(first), 0), Math::as_nodes(in_order(first), 1));
        } else {
            return Math::as_nodes(in_order(first), 0);
        }
    }

    // `steps` has room for one more.
    static Nodes of_steps(Nodes *steps, size_t number) {
#pragma GCC unroll 1
        for (; number > 1; number = (number + 1) / 2) {
            steps[number] = Math::template none<Nodes>();
#pragma GCC unroll 1
            for (size_t s = 0; s < number; s += 2)
                steps[s / 2] = parents(steps[s], steps[s + 1]);
        }
        return steps[0];
    }

    // The nodes of a tile whose quarters have `vectors` each. `terms` has room for a step more.
    static Nodes of_terms(PartTerms *terms, size_t vectors) {
#pragma GCC unroll 8
        for (size_t v = 0; v + 1 < step_vectors; v++)
            terms[vectors + v] = PartMath::template none<PartTerms>();
        Nodes steps[tile_steps + 1];
        size_t number = 0;
        do
            steps[number] = step(number, [&](size_t v) { return terms[v]; });
        while (++number * step_vectors < vectors);
        return of_steps(steps, number);
    }

    // One copy for all item types, where a call is little beside the arithmetic.
    SP_LOOP static Nodes of_terms_apart(PartTerms *terms, size_t vectors) { return of_terms(terms, vectors); }

    // The root of subtrees that get smaller from first to last.
    SP_LOOP static Nodes total(const Nodes *subtrees, int count) {
        Nodes total = root(subtrees[--count]);
        while (count > 0)
            total = Math::merge(root(subtrees[--count]), total);
        return total;
    }

    // Joins lanes up to `Distance` apart, the farthest first.
    template <size_t Distance>
    static Terms halve(Terms terms) {
        if constexpr (Distance == 0)
            return terms;
        else
            return halve<Distance / 2>(Math::join(terms, pick_fields<flipped<Distance>>(terms, terms)));
    }

    // The root of the leaves in one vector of joined quarters.
    static Nodes of_vector(Terms terms) {
        constexpr size_t group = Math::group_size;
        const Terms leaves = halve<group / 2>(terms);
        const Nodes lower = root<group>(Math::as_nodes(leaves, 0));
        if constexpr (lanes<Lane> > lanes<F64> && lanes<Lane> > group)
            return Math::merge(lower, root<group>(Math::as_nodes(leaves, 1)));
        else
            return lower;
    }
};

template <class Item, class Fold, bool Skips>
struct Rows {
    using Part = PartOf<Item>;
    static constexpr size_t parts = is_complex<Item> ? 2 : 1;
    using Tile = Tiles<Fold, Skips, parts>;
    using PartMath = typename Tile::PartMath;
    using PartTerms = typename Tile::PartTerms;
    using Math = typename Tile::Math;
    using Load = Loader<Item, PartMath>;
    using Lane = typename Math::Lane;
    using Terms = typename Math::Terms;
    using Nodes = typename Math::Nodes;

    static constexpr bool is_plain_sum = !Skips && !Math::multiplies;

    // The loads jump between the quarters, which the hardware's prefetcher does not follow.
    // This asks for them in the order of memory, as much as the four loads at `at` take.
    static void prefetch(const Part *tile, size_t at) {
        constexpr size_t lead_bytes = 4096; // two tiles: one leaves too little time, and four gain nothing
#pragma GCC unroll 4
        for (size_t line = 0; line < 4 * lanes<Lane> * sizeof(Part); line += 64)
            __builtin_prefetch(reinterpret_cast<const char *>(tile + (4 * at)) + lead_bytes + line);
    }

    static Nodes whole_tile(const Part *tile) {
        constexpr size_t quarter = parts * Math::tile_items / 4;
        const auto quarters = [&](size_t vector) {
            const size_t at = vector * lanes<Lane>;
            prefetch(tile, at);
            return PartMath::of_quarters([&](size_t q) { return Load::whole(tile + (q * quarter) + at); });
        };
        Nodes steps[Tile::tile_steps + 1];
        if constexpr (is_plain_sum && parts == 1 && Tile::tile_steps <= 4) {
#pragma GCC unroll 4
            for (size_t s = 0; s < Tile::tile_steps; s++)
                steps[s] = Tile::step(s, quarters);
        } else { // unrolling these would gain little, and be slow to compile
#pragma GCC unroll 1
            for (size_t s = 0; s < Tile::tile_steps; s++)
                steps[s] = Tile::step(s, quarters);
        }
        if constexpr (Tile::tile_steps <= 4 || (is_plain_sum && parts == 1))
            return tree<Tile::tile_steps>([&](int s) { return steps[s]; }, Tile::parents);
        else
            return Tile::of_steps(steps, Tile::tile_steps);
    }

    // In parts.
    static int quarter_of(size_t count) {
        return int(parts * Math::group_size * ((count + Math::leaf_items - 1) / Math::leaf_items));
    }

    // Here and below, the memory up to `limit` may be read.
    SP_LOOP static Nodes short_tile(const Part *tile, size_t count, const Part *limit) {
        constexpr int each = lanes<Lane>;
        const int all = int(parts * count);
        const int quarter = quarter_of(count);
        PartTerms terms[(Tile::tile_steps + 1) * Tile::step_vectors];
        size_t vectors = 0;
        int at = 0;
        for (; at + each <= all - (3 * quarter); at += each) {
            prefetch(tile, size_t(at));
            terms[vectors++] =
                PartMath::of_quarters([&](I64 q) { return Load::whole(tile + (q * quarter) + at); });
        }
        const PartTerms none = PartMath::template none<PartTerms>();
        for (; at < quarter || at == 0; at += each) {
            // The lanes past a quarter's end read the next one, and are emptied afterwards.
            const PartTerms joined = PartMath::of_quarters([&](int q) {
                const int start = (q * quarter) + at;
                return q < 3 && at + each <= all - (2 * quarter)
                           ? Load::whole(tile + start)
                           : Load::first(tile + start, all - start, limit);
            });
            terms[vectors++] =
                PartTerms::from([&](size_t f) { return keep_first(joined.of[f], quarter - at, none.of[f]); });
        }
        return is_plain_sum ? Tile::of_terms(terms, vectors) : Tile::of_terms_apart(terms, vectors);
    }

    SP_LOOP static Nodes tiles(const Part *items, size_t count, const Part *limit) {
        // The subtrees that still wait for a neighbour of their size, like the digits of a binary counter.
        constexpr int most_levels = 12;
        static_assert(SP_HOST_RUN_BYTES / sizeof(Item) / Math::tile_items < 1 << most_levels);
        Nodes waiting[most_levels + 1];
        int depth = 0;
        for (size_t tile = 0; tile < count / Math::tile_items; tile++, items += parts * Math::tile_items) {
            Nodes nodes = whole_tile(items);
            for (size_t carries = tile; carries % 2 == 1; carries /= 2)
                nodes = Tile::parents(waiting[--depth], nodes);
            waiting[depth++] = nodes;
        }
        if (count % Math::tile_items > 0)
            waiting[depth++] = short_tile(items, count % Math::tile_items, limit);
        return Tile::total(waiting, depth);
    }

    // Runs up to this long take no branch that depends on their length. They read up to twice as far.
    static constexpr int few_items = 32;
    static Nodes few_leaves(const Part *items, size_t count) {
        const int quarter = quarter_of(count);
        const auto nodes = [&](int vector) {
            const int at = vector * int(lanes<Lane>);
            return Tile::of_vector(Math::of_quarters([&](int q) {
                const int kept = smaller(quarter, int(count) - (q * quarter)) - at;
                const auto bits = as<I32>(load<Lane>(items + (q * quarter) + at));
                return Slots<Lane>{as<Lane>(bits & mask_of_first<Lane>(kept)), {}};
            }));
        };
        return tree<((few_items / 4) + lanes<Lane> - 1) / lanes<Lane>>(nodes, Math::merge);
    }

    // One leaf needs no dealing either.
    static Nodes one_leaf(const Part *items, size_t count, const Part *limit) {
        const auto terms = [&](I64 vector) {
            const I64 at = vector * I64(lanes<Lane>);
            const Slots<Lane> slots = Load::first(items + at, int(I64(count) - at), limit);
            const Vec<Lane> values = Math::has_signs ? slots.items : magnitudes(slots.items);
            return Terms::from([&](size_t f) { return f == 0 ? values : slots.counts; });
        };
        const auto join = [](Terms a, Terms b) { return Math::join(a, b); };
        const Terms joined = halving<Math::leaf_items / lanes<Lane>>(terms, join);
        return Math::as_nodes(Tile::template halve<lanes<Lane> / 2>(joined), 0);
    }

    static const Item *items_of(const sp_host_runs &runs, size_t run) {
        return static_cast<const Item *>(runs.items) + (runs.starts[run] - runs.first_index);
    }

    SP_LOOP static void fold_plainly(const sp_host_runs *given, sp_host_states to) {
        constexpr size_t words = parts * Math::part_words;
        const sp_host_runs runs = *given;
        // Ragged runs would mispredict a choice between the two short ways, so the first longer one ends it.
        size_t one_leaf_items = Math::leaf_items;
        for (size_t i = 0; i < runs.number; i++) {
            const Part *items = reinterpret_cast<const Part *>(items_of(runs, i));
            const size_t count = size_t(runs.ends[i] - runs.starts[i]);
            const Part *limit = items + (parts * (larger(runs.ends[i], runs.readable_end) - runs.starts[i]));
            const auto keep = [&](Nodes total) {
#pragma GCC unroll 4
                for (size_t f = 0; f < words; f++) {
                    const F64 word = total.of[f][0];
                    memcpy(static_cast<F64 *>(to.states) + (i * words) + f, &word, sizeof word);
                }
                to.counts[i] = count;
                if constexpr (Skips)
                    to.counts[i] = U32(total.of[words][0]);
            };
            if constexpr (parts == 1 && !Math::multiplies) {
                if (count <= one_leaf_items) {
                    keep(one_leaf(items, count, limit));
                    continue;
                }
            }
            if constexpr (is_plain_sum && parts == 1) {
                if (count <= few_items && limit - items >= 2 * I64(few_items)) {
                    one_leaf_items = 0;
                    keep(few_leaves(items, count));
                    continue;
                }
            }
            keep(count < Math::tile_items ? Tile::root(short_tile(items, count, limit))
                                          : tiles(items, count, limit));
        }
    }

    static void fold(const sp_host_runs *runs, sp_host_states to) {
        fold_plainly(runs, to);
        if constexpr (needs_mending<Item, Math>) {
            if (!sp_float_take(SP_FLOAT_OVERFLOW))
                return;
            for (size_t run = 0; run < runs->number; run++) {
                sp_host_tile column = {};
                column.first = reinterpret_cast<const char *>(items_of(*runs, run));
                column.pitch = sizeof(Item);
                column.height = I32(runs->ends[run] - runs->starts[run]);
                column.width = 1;
                sp_mend_sums(static_cast<typename Fold::State *>(to.states) + (run * parts), &column,
                             code_of<Item>, Skips);
            }
        }
    }
};

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
sp_host_runs_kernel *find_tree_runs_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
#define SP_RUNS_CASE(F, Item, V, Skips) \
    case SP_TREE_KEY_OF(F, Item, V, Skips): return Rows<Item, HostFold<F<PartOf<V>>>, Skips>::fold;
    switch ((2 * key_of(fold, item, value)) + skip_nan) {
        SP_TREES(SP_RUNS_CASE)
    default: return nullptr;
    }
}
// NOLINTEND(bugprone-macro-parentheses)

} // namespace SP_TARGET
