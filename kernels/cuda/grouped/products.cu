// The kernels for exact sums of products: see kernels/exact/products.h.
#include "kernels/cuda/grouped/entry.cuh"
#include "kernels/exact/products.h"

namespace SP_TARGET {

template <class P>
struct ProductsFold {
    using Value = Weighted<P>;
    using State = exact::Products<P>;

    SP_INLINE static void add(State &state, const State &other) { state.add(other); }
    SP_INLINE static void merge_lane_ahead(State &state, int distance, bool takes) {
        Exact<P>::merge_lane_ahead(state.sum, distance, takes);
        Exact<P>::merge_lane_ahead(state.weights, distance, takes);
    }
    SP_INLINE static void finish(const State &state, U64 count, const sp_finish &finish) {
        state.finish(count, finish);
    }
};

template <class P>
inline constexpr bool is_exact<ProductsFold<P>> = true;
template <class P>
inline constexpr bool is_large<ProductsFold<P>> = true;

// As in passes.cuh.
template <class P>
struct ExactProducts : ReadsMemory {
    using Value = Weighted<P>;
    using Memory = Partial<ProductsFold<P>>;
    static constexpr int size = leaf_items<P>;
    static constexpr Loads loads = Loads::operands;
    static constexpr int full_leaves = 0;
    static constexpr bool is_ordered = false;
    static_assert(sizeof(Memory) <= SP_PRODUCTS_PARTIAL_BYTES(code_of<P>));

    const sp_grouped_args &args;
    Memory &rest;
    exact::ProductAdder<P> adder;
    U32 count = 0;
    sp_type item_type = SP_TYPE_F32, weight_type = SP_TYPE_F32; // of the last leaf
    bool squares, needs_weights = false;

    SP_INLINE ExactProducts(const sp_grouped_args &args, Memory &memory)
        : args(args), rest(memory), adder{memory.state},
          squares(args.targets[0].finish.op == STREAMPOL_OP_NORM2) {
        rest.state.clear();
#pragma unroll 1
        for (int i = 0; i < args.num_targets; i++)
            needs_weights |= args.targets[i].finish.op == STREAMPOL_OP_MEAN;
    }

    // For an integer that float64 may not hold, a leaf has the bits.
    SP_INLINE static bool is_bits(sp_type type) { return is_same<P, F64> && exact::Factor::takes_bits(type); }
    SP_INLINE bool has_integers() const { return is_bits(item_type) || is_bits(weight_type); }

    template <class IndexOf>
    SP_INLINE void add(const Leaf<Value> &leaf, IndexOf /*index_of*/, Step /*step*/, const Team & /*team*/) {
        if (has_integers())
            add_integers(leaf);
        else
            add_floats(leaf);
    }

    // The weight of a complex item is its imaginary part.
    SP_INLINE void add_floats(const Leaf<Value> &leaf) {
        count += leaf.mask.count(size);
#pragma unroll 1
        for (int part = 0; part <= int(item_type >= SP_TYPE_C64) && leaf.mask.bits != 0; part++) {
            P items[size];
            P weights[size];
            SP_UNROLL
            for (int i = 0; i < size; i++) {
                const P item = part == 0 ? leaf.values[i].item : leaf.values[i].weight;
                items[i] = leaf.mask(i) ? item : P(-0.0);
                weights[i] = squares ? item : leaf.values[i].weight;
            }
            adder.add_products(items, weights);
        }
        if (needs_weights) {
            SP_UNROLL
            for (const Value &each : leaf.values)
                adder.add_weight(each.weight);
        }
    }

    SP_INLINE void add_integers(const Leaf<Value> &leaf) {
        Value values[size]; // in local memory
        memcpy(values, leaf.values, sizeof values);
#pragma unroll 1
        for (Mask left = leaf.mask; left.bits != 0; left.bits &= left.bits - 1) {
            const auto item = exact::Factor::of(values[left.first()].item, item_type);
            const auto weight = squares ? item : exact::Factor::of(values[left.first()].weight, weight_type);
            if (args.skip_nan && (is_nan(item.rounded) || is_nan(weight.rounded)))
                continue;
            count++;
            rest.state.add_product(item, weight);
            if (needs_weights)
                rest.state.add_weight(weight);
        }
    }

    template <class Write, class Merge>
    SP_INLINE void finish(const Ending &ending, Write write, Merge merge) {
        adder.flush();
        rest.count = count;
        merge_running(rest, ending);
        if (merge(rest, args.passes[0]))
            write(rest, args.passes[0]);
    }
};

template <class P, class Slots>
SP_INLINE auto load_for(ExactProducts<P> &folds, const sp_operands &operands, const Sources &given,
                        const Slots &slots) {
    folds.item_type = given.type;
    folds.weight_type = given.weight_type;
    Sources from = given;
    from.skip_nan = given.skip_nan && !folds.has_integers();
    from.type = folds.is_bits(given.type) ? SP_TYPE_F64 : given.type;
    from.weight_type = folds.is_bits(given.weight_type) ? SP_TYPE_F64 : given.weight_type;
    if (given.type >= SP_TYPE_C64) {
        from.type = given.type == SP_TYPE_C64 ? SP_TYPE_F32 : SP_TYPE_F64;
        from.second_parts = from.items + (given.type == SP_TYPE_C64 ? sizeof(F32) : sizeof(F64));
    }
    return load_with_operands<Weighted<P>, true>(operands, from, slots);
}

SP_KERNEL(tiles, products_F32, SP_WEIGHTED_BLOCKS, ExactProducts<F32>)
SP_KERNEL(pieces, products_F32, SP_WEIGHTED_BLOCKS, ExactProducts<F32>)
SP_KERNEL(tiles, products_F64, SP_WEIGHTED_BLOCKS, ExactProducts<F64>)
SP_KERNEL(pieces, products_F64, SP_WEIGHTED_BLOCKS, ExactProducts<F64>)

} // namespace SP_TARGET
