// The whole-array kernels for a line of items whose result depends on the order of the merges.
//
// The array is cut into units of 16 runs of 2^levels steps, which are all subtrees (tree.cuh). The grid stays
// resident. A block takes every nth unit, with a run for each warp, and the warps meet only after the last.
#ifndef SP_KERNELS_CUDA_ORDERED_CUH
#define SP_KERNELS_CUDA_ORDERED_CUH

#include "kernels/cuda/batch.cuh"
#include "kernels/cuda/folds.cuh"
#include "kernels/cuda/grid.cuh"

namespace SP_TARGET {

// The logsumexp of narrow integers is bound by its table, which is twice as quick in shared memory.
struct TabledLogSumExp : LogSumExp<I32> {
    static constexpr U32 copies = 16;
    static constexpr U32 size = (DecayTable::last_near + 1) * copies;

    SP_INLINE static U64 *table() {
        __shared__ U64 decays[size];
        return decays;
    }
    // The whole block calls it.
    SP_INLINE static void fill_table() {
        for (U32 i = threadIdx.x; i < size; i += SP_BLOCK_THREADS)
            table()[i] = decay_table.of_gap[i / copies];
        __syncthreads();
    }
    template <int N, class IndexOf>
    SP_INLINE static State of(const I32 (&items)[N], IndexOf /*index_of*/) {
        const U64 *own = table() + (threadIdx.x % copies);
        return by_all_terms(items, [&](I32 item, I32 peak) {
            return bit_cast<F64>(own[min(U32(peak) - U32(item), DecayTable::last_near) * copies]);
        });
    }
};

template <class Plain>
struct TabledKind : Plain {
    using Fold = TabledLogSumExp;
};

// These give the state of the `leaves` adjacent leaves that a thread takes in a step.

// Contiguous items of a type that is known when it is compiled. Narrow ones make several leaves of 64 bytes.
template <class Kind, class Item>
struct DirectNodes {
    using V = typename Kind::Value;
    static constexpr int size = leaf_items<V>;
    static constexpr int group = size / SP_LEAF_GROUPS;
    static constexpr int leaves = Batch<Item>::size / size;

    SP_INLINE static const char *first_line(I64 first_leaf, const sp_whole_args &args) {
        return static_cast<const char *>(args.in) + (first_leaf * size * sizeof(Item));
    }

    SP_INLINE static typename Kind::Fold::State state_of(I64 first_leaf, const sp_whole_args &args,
                                                         U32 &count) {
        const auto *items = static_cast<const Item *>(args.in);
        const I64 warp_end = (first_leaf + ((warp_threads - lane()) * leaves)) * size;
        U32 counts = size * 0x01010101U; // a byte for each leaf
        Batch<Item> batch;
        if (warp_end <= args.count) {
            const auto window = Window<size>::at(first_leaf, args.count);
            const auto *first = items + window.start + (window.leaf * group);
            batch = Batch<Item>::load(reinterpret_cast<const char *>(first),
                                      SP_TILE_LEAVES * group * sizeof(Item),
                                      reinterpret_cast<uintptr_t>(items) % vector_bytes == 0);
        } else {
            counts = load_last(first_leaf, args, batch);
        }
        const auto state_at = [&](int k) {
            Leaf<V> leaf;
            SP_UNROLL
            for (int i = 0; i < size; i++)
                leaf.values[i] = convert<V>(item_in<Item>(batch, place_in_batch(k, i)));
            leaf.set_mask((counts >> (8 * k)) & 0xff, args.skip_nan);
            count += leaf.mask.count(size);
            return state_of_leaf<Kind, Item>(leaf, [](int) { return 0; });
        };
        return tree<leaves>(state_at, [](auto a, auto b) { return Kind::Fold::merge(a, b); });
    }

private:
    SP_INLINE static constexpr int place_in_batch(int leaf, int slot) {
        return (slot / group * leaves * group) + (leaf * group) + (slot % group);
    }

    SP_INLINE static U32 load_last(I64 first_leaf, const sp_whole_args &args, Batch<Item> &batch) {
        Item items[Batch<Item>::size] = {};
        const auto window = Window<size>::at(first_leaf, args.count);
        U32 counts = 0;
        SP_UNROLL
        for (int k = 0; k < leaves; k++) {
            const auto place = window.place(k);
            const Item *first = static_cast<const Item *>(args.in) + window.start + place.first;
            counts |= place.count << (8 * k);
            SP_UNROLL
            for (int i = 0; i < size; i++)
                if (i < place.count)
                    items[place_in_batch(k, i)] = first[(i / group * place.gap) + (i % group)];
        }
        memcpy(batch.words, items, sizeof items);
        return counts;
    }
};

// Any stride, and any type of item that converts to the fold's.
template <class Kind>
struct StridedNodes {
    using V = typename Kind::Value;
    static constexpr int size = leaf_items<V>;
    static constexpr int leaves = 1;

    SP_INLINE static const char *first_line(I64 first_leaf, const sp_whole_args &args) {
        return static_cast<const char *>(args.in) + (first_leaf * size * args.stride);
    }

    SP_INLINE static typename Kind::Fold::State state_of(I64 first_leaf, const sp_whole_args &args,
                                                         U32 &count) {
        constexpr int group = size / SP_LEAF_GROUPS;
        const auto window = Window<size>::at(first_leaf, args.count);
        const auto place = window.place();
        const char *first = static_cast<const char *>(args.in) + ((window.start + place.first) * args.stride);
        Leaf<V> leaf;
        load_items(sp_type(args.item),
                   Grouped<group>{first, args.stride, (place.gap - group + 1) * args.stride}, place.count,
                   leaf.values);
        leaf.set_mask(place.count, args.skip_nan);
        count += leaf.mask.count(size);
        return state_of_leaf<Kind>(leaf, [](int) { return 0; });
    }
};

template <class Kind, class Nodes>
SP_INLINE Partial<typename Kind::Fold> reduce_run(I64 first_leaf, I64 leaves, const sp_whole_args &args) {
    using Fold = typename Kind::Fold;
    constexpr int step_leaves = warp_threads * Nodes::leaves;
    if (first_leaf >= leaves)
        return Partial<Fold>::none();
    const int steps =
        int(min(I64(U64(leaves - first_leaf + step_leaves - 1) / step_leaves), I64(1) << args.levels));
    constexpr int most_levels = SP_WHOLE_LEVELS(Kind::code, code_of<typename Kind::Value>);
    using Levels = LevelsOf<Kind, SP_BLOCK_THREADS, most_levels>;
    typename Levels::Memory memory;
    Levels levels = {memory, {}};
    const Team team = {lane(), 5, 1};
    U32 count = 0;
#pragma unroll 1
    for (Step step = {}; step.is_before_end(steps); step = step.next(steps)) {
        auto state = Fold::identity();
        if (step.number < steps)
            state = Nodes::state_of(first_leaf + (step.number * step_leaves) + (lane() * Nodes::leaves), args,
                                    count);
        push<Kind>(levels, state, step, team);
    }
    return merge_lanes(Partial<Fold>{levels.load(levels_of(steps)), count}, 5, levels_of(steps),
                       args.skip_nan);
}

template <class Kind, class Nodes>
SP_INLINE void reduce_ordered(const sp_whole_args &args) {
    using Fold = typename Kind::Fold;
    __shared__ Words<Partial<Fold>> of_run[SP_MOST_BLOCK_UNITS][block_warps];
    const I64 leaves = I64(U64(args.count + Nodes::size - 1) / Nodes::size);
    const int warp = warp_in_block();
    const auto first_leaf = [&](U32 unit) {
        return I64(((unit * block_warps) + warp) * warp_threads * Nodes::leaves) << args.levels;
    };
    // The first step travels to the L2 cache while the kernel before this one ends. That cache is coherent,
    // so the loads below still see everything that kernel wrote.
    if (first_leaf(blockIdx.x) + (lane() * Nodes::leaves) < leaves)
        prefetch(Nodes::first_line(first_leaf(blockIdx.x) + (lane() * Nodes::leaves), args));
    wait_for_earlier_work();
    wait_for_turn(args.scratch);

    const auto unit_at = [&](int turn) { return block_number(args.scratch) + (turn * gridDim.x); };
#pragma unroll 1
    for (int turn = 0; unit_at(turn) < args.units; turn++) {
        const auto partial = reduce_run<Kind, Nodes>(first_leaf(unit_at(turn)), leaves, args);
        if (lane() == 0)
            of_run[turn][warp] = Words<Partial<Fold>>::of(partial);
    }
    __syncthreads();
    static_assert(SP_MOST_BLOCK_UNITS <= block_warps);
    auto partial = Partial<Fold>::none();
    if (unit_at(warp) < args.units)
        partial = merge_warps(of_run[warp], args.skip_nan);
    finish_units<true>(partial, lane() == 0 ? unit_at(warp) : args.units, args);
}

} // namespace SP_TARGET

#endif
