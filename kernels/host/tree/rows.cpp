// The tree over adjacent items: the lanes of a vector are neighbours in one result.
//
// The quarters of a tile add up as whole vectors, which is three quarters of the work. After that, each step
// joins the neighbouring lanes of two vectors into one, so the vectors stay full up to the last few nodes.
// A short tile is read with masks, and costs no copy.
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

// The even or the odd pairs of lanes.
template <size_t Odd>
constexpr size_t alternate_pairs(size_t i) {
    return (i / 2 * 4) + (2 * Odd) + (i % 2);
}

template <size_t (*Source)(size_t), class Lane, size_t Count>
Fields<Lane, Count> pick_fields(Fields<Lane, Count> a, Fields<Lane, Count> b) {
    return Fields<Lane, Count>::from([&](size_t f) { return pick<Source>(a.of[f], b.of[f]); });
}

template <class Item, class Fold, bool Skips>
struct Rows {
    using PartMath = Arithmetic<Fold, Skips>;
    using Load = Loader<Item, PartMath>;
    using Part = PartOf<Item>;
    static constexpr size_t parts = Load::parts;
    using Math = Arithmetic<Fold, Skips, parts>;
    using Lane = typename Math::Lane;
    using Terms = typename Math::Terms;
    using Nodes = typename Math::Nodes;
    using State = typename Fold::State;

    // One for each lane. Two chunks join cheaply, so with two of them a step takes eight of any type.
    static constexpr size_t step_leaves = vector_bytes == 32 ? 8 : lanes<Lane>;
    static constexpr size_t tile_steps = tile_leaves / step_leaves;
    static constexpr size_t step_items = Math::group_size * step_leaves; // of each quarter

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
        if constexpr (Distance == lanes<F64>)
            return nodes;
        else
            return root<2 * Distance>(Math::merge(nodes, pick_fields<flipped<Distance>>(nodes, nodes)));
    }

    // quarters(p) joins the slots from part p on in each quarter.
    template <class Quarters>
    static Nodes step(size_t number, Quarters quarters) {
        const auto terms = [&](size_t vector) {
            const size_t at = parts * ((number * step_items) + (vector * lanes<Lane>));
            if constexpr (parts == 1) {
                return quarters(at);
            } else {
                const auto a = quarters(at);
                const auto b = quarters(at + lanes<Lane>);
                return Terms::from([&](size_t f) {
                    return f == 1 ? pick<odds>(a.of[0], b.of[0]) : pick<evens>(a.of[f / 2], b.of[f / 2]);
                });
            }
        };
        const auto join = [](Terms a, Terms b) { return Math::join(a, b); };
        // Two slots are left of each leaf.
        const auto pairs = [&](size_t vector) {
            if constexpr (Math::group_size == 2) {
                return terms(vector);
            } else {
                const Terms a = terms(2 * vector);
                const Terms b = terms((2 * vector) + 1);
                if constexpr (is_same<Lane, F32>)
                    return join_in_chunks<2>(a, b, join);
                else
                    return join(pick_fields<alternate_pairs<0>>(a, b), pick_fields<alternate_pairs<1>>(a, b));
            }
        };
        // With two chunks, one then has the even leaves and the other the odd ones.
        const auto leaves = [&](size_t vector) {
            const Terms first = pairs(2 * vector);
            return join_in_chunks<1>(first, pairs((2 * vector) + 1), join);
        };
        const Terms first = leaves(0);
        if constexpr (vector_bytes == 32 && is_same<Lane, F32>) {
            return Math::merge(Math::as_nodes(first, 0), Math::as_nodes(first, 1));
        } else if constexpr (vector_bytes == 32) {
            const Terms second = leaves(1);
            return Math::merge(Math::as_nodes(pick_fields<alternate_pairs<0>>(first, second), 0),
                               Math::as_nodes(pick_fields<alternate_pairs<1>>(first, second), 0));
        } else if constexpr (is_same<Lane, F32>) {
            return parents(Math::as_nodes(in_order(first), 0), Math::as_nodes(in_order(first), 1));
        } else {
            return Math::as_nodes(in_order(first), 0);
        }
    }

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
        const auto quarters = [&](size_t at) {
            prefetch(tile, at);
            return PartMath::of_quarters([&](size_t q) { return Load::whole(tile + (q * quarter) + at); });
        };
        Nodes steps[tile_steps];
#pragma GCC unroll 4
        for (size_t s = 0; s < tile_steps; s++)
            steps[s] = step(s, quarters);
        return tree<tile_steps>([&](int s) { return steps[s]; }, parents);
    }

    static Nodes short_tile(const Part *tile, size_t count) {
        using PartTerms = typename PartMath::Terms;
        constexpr I64 each = lanes<Lane>;
        const size_t items = (count + Math::leaf_items - 1) / Math::leaf_items * Math::group_size;
        const I64 quarter = I64(parts * items);
        const I64 all = I64(parts * count);
        const auto quarters = [&](I64 at) {
            const auto whole = [&](I64 q) { return Load::whole(tile + (q * quarter) + at); };
            const auto first = [&](I64 q) {
                return Load::first(tile + (q * quarter) + at, int(all - (q * quarter) - at));
            };
            const PartTerms none = PartMath::template none<PartTerms>();
            if (at >= quarter)
                return none;
            prefetch(tile, size_t(at));
            if (at + each <= all - (3 * quarter))
                return PartMath::of_quarters(whole);
            // The lanes past a quarter's end read the next one, and are emptied afterwards.
            const PartTerms terms = PartMath::of_quarters(
                [&](I64 q) { return q < 3 && at + each <= all - (2 * quarter) ? whole(q) : first(q); });
            return PartTerms::from(
                [&](size_t f) { return keep_first(terms.of[f], int(quarter - at), none.of[f]); });
        };
        Nodes steps[tile_steps + 1];
        size_t number = 0;
        do
            steps[number] = step(number, quarters);
        while (++number * step_items < items);
        for (; number > 1; number = (number + 1) / 2) {
            steps[number] = Math::template none<Nodes>();
            for (size_t s = 0; s < number; s += 2)
                steps[s / 2] = parents(steps[s], steps[s + 1]);
        }
        return root(steps[0]);
    }

    SP_LOOP static Nodes tiles(const Part *items, size_t count) {
        // The subtrees that still wait for a neighbour of their size, like the digits of a binary counter.
        constexpr int most_levels = 12;
        static_assert(SP_HOST_RUN_BYTES / sizeof(Item) / Math::tile_items < 1 << most_levels);
        Nodes waiting[most_levels];
        int depth = 0;
        for (size_t tile = 0; tile < count / Math::tile_items; tile++, items += parts * Math::tile_items) {
            Nodes nodes = whole_tile(items);
            for (size_t carries = tile; carries % 2 == 1; carries /= 2)
                nodes = parents(waiting[--depth], nodes);
            waiting[depth++] = nodes;
        }
        const size_t rest = count % Math::tile_items;
        Nodes total = rest > 0 || depth == 0 ? short_tile(items, rest) : root(waiting[--depth]);
        while (depth > 0)
            total = Math::merge(root(waiting[--depth]), total);
        return total;
    }

    // A sum of one leaf needs no dealing, and no branch that depends on its length.
    template <size_t Distance = lanes<Lane> / 2>
    static Terms halve(Terms terms) {
        if constexpr (Distance == 0)
            return terms;
        else
            return halve<Distance / 2>(Math::join(terms, pick_fields<flipped<Distance>>(terms, terms)));
    }
    static Nodes one_leaf(const Part *items, size_t count) {
        const auto terms = [&](I64 vector) {
            const I64 at = vector * I64(lanes<Lane>);
            const Slots<Lane> slots = Load::first(items + at, int(I64(count) - at));
            const Vec<Lane> values = Math::has_signs ? slots.items : magnitudes(slots.items);
            return Terms::from([&](size_t f) { return f == 0 ? values : slots.counts; });
        };
        const auto join = [](Terms a, Terms b) { return Math::join(a, b); };
        return Math::as_nodes(halve(halving<Math::leaf_items / lanes<Lane>>(terms, join)), 0);
    }

    static const Item *items_of(const sp_host_runs &runs, size_t run) {
        return static_cast<const Item *>(runs.items) + (runs.starts[run] - runs.first_index);
    }

    SP_LOOP static void fold_plainly(const sp_host_runs *given, sp_host_states to) {
        constexpr size_t words = parts * Math::part_words;
        const sp_host_runs runs = *given;
        for (size_t i = 0; i < runs.number; i++) {
            const Part *items = reinterpret_cast<const Part *>(items_of(runs, i));
            const size_t count = size_t(runs.ends[i] - runs.starts[i]);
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
                if (count <= Math::leaf_items) {
                    keep(one_leaf(items, count));
                    continue;
                }
            }
            keep(tiles(items, count));
        }
    }

    static void fold(const sp_host_runs *runs, sp_host_states to) {
        fold_plainly(runs, to);
        if constexpr (needs_mending<Item, Math>) {
            if (!sp_float_take_overflow())
                return;
            for (size_t run = 0; run < runs->number; run++)
                mend<Item, Math>(static_cast<State *>(to.states) + (run * parts),
                                 size_t(runs->ends[run] - runs->starts[run]),
                                 [&](size_t i) { return items_of(*runs, run)[i]; });
        }
    }
};

template <class Item, class Fold>
void fold_run(const sp_host_run *run, sp_host_partial *partial) {
    const I64 bounds[] = {0, I64(run->count)};
    const sp_host_runs runs = {run->items, 0, bounds, bounds + 1, 1, run->skip_nan};
    const sp_host_states to = {partial->state, &partial->count};
    if (run->skip_nan)
        Rows<Item, Fold, true>::fold(&runs, to);
    else
        Rows<Item, Fold, false>::fold(&runs, to);
    partial->is_settled = false;
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
sp_host_kernel *find_tree_kernel(sp_fold fold, sp_type item, sp_type value) {
#define SP_RUN_CASE(F, Item, V) \
    case SP_KEY_OF(F, Item, V): return fold_run<Item, HostFold<F<PartOf<V>>>>;
    switch (key_of(fold, item, value)) {
        SP_TREES(SP_RUN_CASE)
    default: return nullptr;
    }
}

sp_host_runs_kernel *find_tree_runs_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan) {
#define SP_RUNS_CASE(F, Item, V)                                         \
    case SP_KEY_OF(F, Item, V):                                          \
        return skip_nan ? Rows<Item, HostFold<F<PartOf<V>>>, true>::fold \
                        : Rows<Item, HostFold<F<PartOf<V>>>, false>::fold;
    switch (key_of(fold, item, value)) {
        SP_TREES(SP_RUNS_CASE)
    default: return nullptr;
    }
}
// NOLINTEND(bugprone-macro-parentheses)

} // namespace SP_TARGET
