// The folds of docs/bits.md's tree, with a slot or a node in each lane of a vector.
//
// A lane rounds exactly as the scalar fold does, unless a leaf overflows: see overflow.h. It does not matter
// here whether the lanes belong to one result or to many.
#ifndef SP_KERNELS_HOST_TREE_ARITHMETIC_H
#define SP_KERNELS_HOST_TREE_ARITHMETIC_H

#include "kernels/host/folds.h"
#include "kernels/host/products.h"

namespace SP_TARGET {

inline constexpr size_t tile_leaves = 32;

// A record in each lane: one vector for each of its fields.
template <class Lane, size_t Count>
struct Fields {
    Vec<Lane> of[Count];

    // field(0), field(1), ...
    template <class Field>
    static Fields from(Field field) {
        Fields fields;
#pragma GCC unroll 8
        for (size_t f = 0; f < Count; f++)
            fields.of[f] = field(f);
        return fields;
    }
};

// Items as a fold takes them: an empty slot holds its identity, and counts as 0 and not as 1.
template <class Lane>
struct Slots {
    Vec<Lane> items, counts;
};

// `RealFold` takes each of an item's `Parts`. If it `Skips` NaNs, a last field counts the other items.
template <class RealFold, bool Skips, size_t Parts = 1>
struct Arithmetic {
    using Fold = RealFold;
    using V = typename Fold::Value;
    static constexpr bool skips = Skips;
    static constexpr bool multiplies = is_same<Fold, FloatProd<V>>;
    static constexpr bool has_twins = is_same<Fold, PairwiseSum<V>>;
    static constexpr bool has_signs = multiplies || has_twins || is_same<Fold, Sum<V>>;

    static constexpr size_t leaf_items = 64 / sizeof(V);
    static constexpr size_t group_size = leaf_items / 4;
    static constexpr size_t tile_items = tile_leaves * leaf_items;
    static constexpr size_t part_words = sizeof(typename Fold::State) / sizeof(F64);

    using Lane = Choose<multiplies, F64, V>;
    // What the slots of a leaf join as, and what the leaves do. A node's fields are its state's words.
    using Terms = Fields<Lane, (multiplies ? 2 : Parts) + Skips>;
    using Nodes = Fields<F64, (Parts * part_words) + Skips>;

    static constexpr Lane identity = multiplies ? 1 : 0;
    template <class Any>
    static Any none() {
        Any empty = {};
        empty.of[0] += identity;
        return empty;
    }

    template <class AnyLane, size_t Count>
    static Fields<AnyLane, Count> join(Fields<AnyLane, Count> a, Fields<AnyLane, Count> b) {
        auto joined = Fields<AnyLane, Count>::from([&](size_t f) { return a.of[f] + b.of[f]; });
        if constexpr (multiplies) {
            joined.of[0] = a.of[0] * b.of[0];
            joined.of[1] = as<F64>(as<I64>(a.of[1]) + as<I64>(b.of[1]));
        }
        return joined;
    }

    // A product moves its exponent out of the mantissa at other times than the scalar fold. That is exact.
    static Nodes merge(Nodes a, Nodes b) {
        Nodes merged = join(a, b);
        if constexpr (multiplies) {
            const auto own = Products<false>{merged.of[0], as<I64>(merged.of[1])}.normalized();
            merged.of[0] = own.mantissas;
            merged.of[1] = as<F64>(own.exponents);
        }
        return merged;
    }

    // The first two halvings of a leaf: slots_of(q) are slots in the same places of its quarter q.
    template <class SlotsOf>
    static Terms of_quarters(SlotsOf slots_of) {
        const Slots<Lane> slots[] = {slots_of(0), slots_of(1), slots_of(2), slots_of(3)};
        const auto item = [&](int q) { return has_signs ? slots[q].items : magnitudes(slots[q].items); };
        Terms terms;
        if constexpr (multiplies) {
            Products<false> products;
            if constexpr (is_same<V, F32>) // four of them stay inside float64's range
                products = Products<false>::split(halving<4>(item, Times()));
            else
                products = halving<4>([&](int q) { return Products<false>::split(item(q)); }, Times());
            terms.of[0] = products.mantissas;
            terms.of[1] = as<F64>(products.exponents);
        } else {
            terms.of[0] = halving<4>(item, Plus());
        }
        if constexpr (Skips)
            terms.of[multiplies ? 2 : 1] = halving<4>([&](int q) { return slots[q].counts; }, Plus());
        return terms;
    }

    // Whole leaves as nodes. Float32 lanes make two vectors of them, and this is the one numbered `half`.
    static Nodes as_nodes(Terms leaves, size_t half) {
        return Nodes::from([&](size_t f) {
            if constexpr (is_same<Lane, F32>)
                return widen_half(leaves.of[f], half);
            else if constexpr (has_twins)
                return f % 2 == 0 ? leaves.of[f / 2] : leaves.of[f / 2] * shrink;
            else
                return leaves.of[f];
        });
    }
};

} // namespace SP_TARGET

#endif
