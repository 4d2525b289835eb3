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
        // From C++, the address alone takes three instructions.
        const U32 own = keep_narrow(U32(__cvta_generic_to_shared(table() + (threadIdx.x % copies))));
        return by_all_terms(items, [&](I32 item, I32 peak) {
            F64 decay = 0;
            asm("ld.shared.f64 %0, [%1];"
                : "=d"(decay)
                : "r"(own + (min(U32(peak) - U32(item), DecayTable::last_near) * copies * 8)));
            return decay;
        });
    }
};

template <class Plain>
struct TabledKind : Plain {
    using Fold = TabledLogSumExp;
};

// Any leaf of a line. load(addresses, count, values) is as load_items.
template <class Kind, class Load>
SP_INLINE typename Kind::Fold::State state_of_any_leaf(I64 number, const sp_whole_args &args, U32 &count,
                                                       Load load) {
    using V = typename Kind::Value;
    constexpr int group = leaf_items<V> / SP_LEAF_GROUPS;
    const auto window = Window<leaf_items<V>>::at(number, args.count);
    const auto place = window.place();
    const char *first = static_cast<const char *>(args.in) + ((window.start + place.first) * args.stride);
    Leaf<V> leaf;
    load(Grouped<group>{first, args.stride, (place.gap - group + 1) * args.stride}, place.count, leaf.values);
    leaf.set_mask(place.count, args.skip_nan);
    count += leaf.mask.count(leaf_items<V>);
    return state_of_leaf<Kind>(leaf, [](int) { return 0; });
}

// These give the state of the `leaves` adjacent leaves that a thread takes in a step.

// Contiguous items of a type that is known when it is compiled. Narrow ones make several leaves of 64 bytes.
template <class Kind, class Item>
struct DirectNodes {
    using V = typename Kind::Value;
    using Fold = typename Kind::Fold;
    static constexpr int size = leaf_items<V>;
    static constexpr int group = size / SP_LEAF_GROUPS;
    static constexpr int leaves = Batch<Item>::size / size;

    SP_INLINE static typename Fold::State state_of(I64 first_leaf, const sp_whole_args &args, U32 &count) {
        const auto *items = static_cast<const Item *>(args.in);
        bool is_plain = (first_leaf + ((warp_threads - lane()) * leaves)) * size <= args.count;
        Batch<Item> batch;
        if (is_plain) {
            const auto window = Window<size>::at(first_leaf, args.count);
            batch = Batch<Item>::load(
                reinterpret_cast<const char *>(items + window.start + (window.leaf * group)),
                SP_TILE_LEAVES * group * sizeof(Item),
                reinterpret_cast<uintptr_t>(items) % vector_bytes == 0);
            is_plain = is_integer<V> || !args.skip_nan || !__any_sync(~0U, batch.template has_nan<V>());
        }
        if (!is_plain)
            return one_by_one(first_leaf, args, count);
        count += leaves * size;
        const auto state_at = [&](int k) {
            Leaf<V> leaf = {{}, Leaf<V>::full()};
            SP_UNROLL
            for (int i = 0; i < size; i++)
                leaf.values[i] = convert<V>(
                    item_in<Item>(batch, (i / group * leaves * group) + (k * group) + (i % group)));
            return state_of_leaf<Kind, Item>(leaf, [](int) { return 0; });
        };
        return tree<leaves>(state_at, [](auto a, auto b) { return Fold::merge(a, b); });
    }

private:
    SP_INLINE static typename Fold::State one_by_one(I64 first_leaf, const sp_whole_args &args, U32 &count) {
        static_assert(leaves <= 4);
        auto state = Fold::identity();
        auto first_half = state;
        SP_DO_NOT_UNROLL
        for (int k = 0; k < leaves; k++) {
            first_half = k == 2 ? state : first_half;
            const auto next =
                state_of_any_leaf<Kind>(first_leaf + k, args, count, [](auto at, int items, auto &values) {
                    load_as<Item>(at, items, values);
                });
            state = k % 2 == 0 ? next : Fold::merge(state, next);
        }
        return leaves == 4 ? Fold::merge(first_half, state) : state;
    }
};

// Any stride, and any type of item that converts to the fold's.
template <class Kind>
struct StridedNodes {
    static constexpr int size = leaf_items<typename Kind::Value>;
    static constexpr int leaves = 1;

    SP_INLINE static typename Kind::Fold::State state_of(I64 first_leaf, const sp_whole_args &args,
                                                         U32 &count) {
        return state_of_any_leaf<Kind>(first_leaf, args, count, [&](auto at, int items, auto &values) {
            load_items(sp_type(args.item), at, items, values);
        });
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
    // Long runs start a large power of two apart, where the warps would crowd the same parts of the memory.
    const int twist = steps == 1 << args.levels
                          ? int(U32(first_leaf >> args.levels) * 0x9e3779b1U >> 12) & (steps - 1) & -4
                          : 0;
    U32 count = 0;
#pragma unroll 1
    for (Step step = {}; step.is_before_end(steps); step = step.next(steps)) {
        auto state = Fold::identity();
        if (step.number < steps)
            state = Nodes::state_of(
                first_leaf + ((step.number ^ twist) * step_leaves) + (lane() * Nodes::leaves), args, count);
        push<Kind>(levels, state, step, team, twist);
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
    const I64 own_first = first_leaf(blockIdx.x) + (lane() * Nodes::leaves);
    if (own_first < leaves)
        prefetch(static_cast<const char *>(args.in) + (own_first * Nodes::size * args.stride));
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
