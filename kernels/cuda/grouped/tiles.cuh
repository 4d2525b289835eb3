// The kernel for axes and lists.
//
// A team of adjacent lanes takes a result, and a warp's teams take adjacent results. The planner sizes the
// teams so that a warp's loads are adjacent in memory, whichever way the axis runs. A long result is cut into
// chunks that are subtrees. Several warps of a block may take one each, and where that leaves too few blocks
// to fill the GPU, several blocks do.
#ifndef SP_KERNELS_CUDA_GROUPED_TILES_CUH
#define SP_KERNELS_CUDA_GROUPED_TILES_CUH

#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/passes.cuh"
#include "kernels/cuda/grouped/results.cuh"

namespace SP_TARGET {

// A leaf, and the items around it.
struct Located {
    StridedLoader run;
    int leaf, items; // from the start of `run` on
    sp_type type;
    bool leads_run; // the next leaves are those of the same run
};

template <int N>
SP_INLINE Located locate(const sp_source &source, const sp_digit *all_digits, const char *start, I64 leaf) {
    const sp_digit *digits = all_digits + source.first_digit;
    StridedLoader run = {start, source.stride, source.first_index, source.index_stride};
    I64 in_run = leaf;
    if (source.num_digits > 1) {
        for_each_digit(digits, source.num_digits, leaf, [&](int d, I64 steps) {
            run.start += steps * digits[d].stride;
            run.first_index += steps * digits[d].index_stride;
            in_run = d == source.leaf_digit ? steps : in_run;
        });
    }
    const auto window = Window<N>::at(in_run, source.extent);
    return {run.from(window.start), window.leaf, window.items, sp_type(source.item), source.leaf_digit == 0};
}

// The array of a list that has `leaf`, given one that is not after it.
SP_INLINE int find_part(const sp_tiles_args &list, I64 leaf, int from) {
    if (__ldg(&list.parts[from + 1].first_leaf) > leaf)
        return from;
#pragma unroll 1
    for (int count = int(list.num_parts) - from; count > 1; count -= count / 2)
        from += __ldg(&list.parts[from + (count / 2)].first_leaf) <= leaf ? count / 2 : 0;
    return from;
}

// A team's chunk of one result.
template <class V>
struct Chunk {
    static constexpr int size = leaf_items<V>;

    const sp_grouped_args &args;
    const sp_tiles_args &tiles;
    I64 first_leaf;
    int leaves;
    // Of the result's items or, if they are one run, of the chunk's window on it.
    const char *start;
    int items;
    int part; // of a list: the last that was read

    SP_INLINE Chunk(const sp_grouped_args &args, const sp_tiles_args &tiles, I64 place, I64 first_leaf,
                    int leaves)
        : args(args), tiles(tiles), first_leaf(first_leaf), leaves(leaves),
          start(static_cast<const char *>(args.source.in) + offset_of_place(args, place)), items(0), part(0) {
        if (tiles.is_one_run) {
            const auto window = Window<size>::at(first_leaf, args.source.extent);
            start += window.start * args.source.stride;
            items = window.items;
        }
    }

    // One that is past the chunk has no items.
    SP_INLINE Located locate(int leaf) {
        Located at = tiles.is_one_run ? in_one_run(leaf) : in_any_run(leaf);
        at.items = leaf < leaves ? at.items : 0;
        return at;
    }

    // The operands beside locate(leaf), of the result at `place`.
    SP_INLINE Sources sources_of(const Located &at, I64 place, int leaf) const {
        const sp_operands &operands = tiles.operands;
        const sp_source &source = args.source;
        Sources from = Sources::at(at.run.start, at.run.stride, at.type, operands, args.skip_nan);
        if (!has_strides(operands))
            return from;
        for_each_digit(args.digits, args.num_kept_digits, place,
                       [&](int d, I64 steps) { from.move(operands, d, steps); });
        I64 in_run = first_leaf;
        if (!tiles.is_one_run) {
            for_each_digit(args.digits + source.first_digit, source.num_digits, first_leaf + leaf,
                           [&](int d, I64 steps) {
                               from.move(operands, int(source.first_digit) + d, steps);
                               in_run = d == source.leaf_digit ? steps : in_run;
                           });
        }
        from.first_row = Window<size>::at(in_run, source.extent).start;
        return from;
    }

private:
    SP_INLINE Located in_one_run(int leaf) const {
        const sp_source &source = args.source;
        const I64 first_index = (first_leaf & -SP_TILE_LEAVES) * size * source.index_stride;
        return {{start, source.stride, first_index, source.index_stride},
                int(first_leaf & (SP_TILE_LEAVES - 1)) + leaf,
                items,
                sp_type(source.item),
                true};
    }

    SP_INLINE Located in_any_run(int leaf) {
        I64 number = first_leaf + leaf;
        if (!tiles.parts)
            return SP_TARGET::locate<size>(args.source, args.digits, start, number);
        part = find_part(tiles, number, part);
        const sp_source &source = tiles.parts[part];
        number -= source.first_leaf;
        Located at =
            SP_TARGET::locate<size>(source, tiles.part_digits, static_cast<const char *>(source.in), number);
        at.items = number < source.leaves ? at.items : 0;
        return at;
    }
};

// Takes as many of `most` steps from `first` on as have full leaves in one run in every lane, and returns
// their number. Most of a long result goes this way.
template <class Folds>
SP_INLINE int add_full_steps(Folds &folds, const Located &at, int first, int most, const Team &team) {
    using V = typename Folds::Value;
    using Place = LeafPlace<leaf_items<V>>;
    constexpr int count = Folds::full_leaves;
    if (most < count || first % count != 0 || folds.args.skip_nan)
        return 0;
    const bool suits = at.leads_run && at.run.stride == int(at.run.stride) && is_common<V>(at.type);
    const int own = suits ? ((Place::full_from(at.leaf, at.items) - 1) >> team.bits) + 1 : 0;
    const int steps = min(-max_across_warp(-own), most) & -count;
    if (steps <= 0)
        return 0;
    const auto loader = FullLoader<V>::of(at.run, Place::of(at.leaf, at.items).gap, at.type);
    const auto index_in = [&](int leaf, int slot) {
        return at.run.index_of(Place{Place::first_of(leaf), loader.gap}.position_of(slot));
    };
    const int apart = 1 << team.bits;
    if constexpr (Folds::takes_pairs) {
        const int of_team = at.leaf - team.rank;
        if (steps > 1 && first % 2 == 0 && LeafPair<V>::suits(loader) &&
            __all_sync(~0U, of_team >= 0 && of_team % 2 == 0)) {
            const bool is_aligned = LeafPair<V>::is_aligned(loader);
            int leaf = of_team + (2 * team.pair());
#pragma unroll 1
            for (int number = first; number + 1 < first + steps; number += 2, leaf += 2 * apart)
                folds.add_pair(
                    LeafPair<V>(loader, leaf, is_aligned), at.type,
                    [&](int k, int slot) { return index_in(leaf + k, slot); }, number, team);
            return steps & -2;
        }
    }
    int leaf = at.leaf;
#pragma unroll 1
    for (int number = first; number < first + steps; number += count, leaf += count * apart) {
        V values[count][leaf_items<V>];
        loader.load(leaf, apart, values);
        folds.add_full(
            values, [&](int k, int slot) { return index_in(leaf + (k * apart), slot); }, number, team);
    }
    return steps;
}

// The same for a kind that always has operands. None of those has an arg op.
template <class Folds, class V>
SP_INLINE int add_full_steps(Folds &folds, const Chunk<V> &chunk, I64 result, const Located &at, int first,
                             const Team &team) {
    using Place = LeafPlace<leaf_items<V>>;
    using Slots = FullSlots<leaf_items<V>>;
    const sp_operands &operands = chunk.tiles.operands;
    const bool suits =
        at.leads_run && Slots::template suit<Unweighted<V>>(at.type, at.run.stride) &&
        Slots::template suit<Unweighted<V>>(sp_type(operands.weight_type), operands.weights.stride);
    const int own = suits ? ((Place::full_from(at.leaf, at.items) - 1) >> team.bits) + 1 : 0;
    const int steps = min(-max_across_warp(-own), (chunk.leaves >> team.bits) - first);
    if (steps <= 0)
        return 0;
    const Sources from = chunk.sources_of(at, result, (first << team.bits) + team.rank);
    Slots slots = {at.leaf, Place::of(at.leaf, at.items).gap};
#pragma unroll 1
    for (int step = first; step < first + steps; step++, slots.leaf += 1 << team.bits) {
        auto leaf = load_for(folds, operands, from, slots);
        folds.add(leaf, [](int) { return 0; }, {step, 0}, team);
    }
    return steps;
}

// The chunk's leaf with this number, which is `at` and has its slots at `place`.
template <class Folds, class V, int N>
SP_INLINE Leaf<V> load_leaf(Folds &folds, const Chunk<V> &chunk, const Located &at, LeafPlace<N> place,
                            I64 result, int number) {
    if constexpr (Folds::loads != Loads::items) {
        if (loads_operands<Folds>(chunk.tiles.operands))
            return load_for(folds, chunk.tiles.operands, chunk.sources_of(at, result, number),
                            RunSlots<N>{place});
    }
    Leaf<V> leaf = {};
    if constexpr (Folds::loads != Loads::operands) {
        at.run.load(at.type, place, leaf.values);
        leaf.set_mask(place.count, folds.args.skip_nan);
    }
    return leaf;
}

template <class Folds, class V>
SP_INLINE void add_chunk(Folds &folds, Chunk<V> chunk, I64 result, int steps, const Team &team) {
#pragma unroll 1
    for (Step step = {}; Folds::is_ordered ? step.is_before_end(steps) : step.number < steps;) {
        Located at = {};
        LeafPlace<leaf_items<V>> place = {};
        Leaf<V> leaf = {};
        if (step.number < steps) {
            const int number = (step.number << team.bits) + team.rank;
            at = chunk.locate(number);
            int taken = 0;
            if constexpr (Folds::loads == Loads::operands) {
                if constexpr (is_float<Unweighted<V>>)
                    taken = add_full_steps(folds, chunk, result, at, step.number, team);
            } else if constexpr (Folds::full_leaves > 0) {
                const int most = loads_operands<Folds>(chunk.tiles.operands)
                                     ? 0
                                     : (chunk.leaves >> team.bits) - step.number;
                taken = add_full_steps(folds, at, step.number, most, team);
            }
            if (taken > 0) {
                step = Step::at(step.number + taken, steps);
                continue;
            }
            place = LeafPlace<leaf_items<V>>::of(at.leaf, at.items);
            leaf = load_leaf(folds, chunk, at, place, result, number);
        }
        folds.add(leaf, [&](int slot) { return at.run.index_of(place.position_of(slot)); }, step, team);
        step = step.next(steps);
    }
}

template <class Folds>
SP_INLINE void reduce_chunks(const sp_grouped_args &args, const sp_tiles_args &tiles, const Team &team,
                             typename Folds::Memory &memory) {
    // Adjacent warps take adjacent results. Those past the last part only keep the barriers company.
    const int part = int(U32(warp_in_block()) * tiles.part_multiplier >> 8);
    const int in_tile = (int(threadIdx.x) - (part * tiles.part_threads)) >> team.bits;

#pragma unroll 1
    for (int split = int(blockIdx.y); split < tiles.splits; split += int(gridDim.y)) {
        const I64 first_leaf = ((I64(split) * tiles.parts_in_block) + part) << (tiles.levels + team.bits);
        const I64 left = part < tiles.parts_in_block ? tiles.leaves - first_leaf : 0;
        const int steps = int(max(min(((left - 1) >> team.bits) + 1, I64(1) << tiles.levels), I64(1)));
        const int own_leaves = int(max(min(left, I64(steps) << team.bits), I64(0)));
#pragma unroll 1
        for (I64 place = (I64(blockIdx.x) * tiles.tile_results) + in_tile; place - in_tile < args.kept_count;
             place += I64(gridDim.x) * tiles.tile_results) {
            const bool has_result = place < args.kept_count;
            // Teams past the last result read that one again.
            const Chunk<typename Folds::Value> chunk(args, tiles, min(place, args.kept_count - 1), first_leaf,
                                                     own_leaves);
            Folds folds(args, memory);
            add_chunk(folds, chunk, min(place, args.kept_count - 1), steps, team);
            const auto write = [&](const auto &partial, const sp_pass &pass) {
                if (has_result && team.rank == 0)
                    write_results(partial, args, pass, 0, place, tiles.leaves == 0);
            };
            const auto merge = [&](auto &partial, const sp_pass &pass) {
                merge_parts(partial, {part, tiles.parts_in_block, tiles.part_threads}, team.rank == 0);
                return has_result && team.rank == 0 && part == 0 &&
                       merge_workers(partial, args.merge, pass, {0, place}, split, tiles.splits - 1);
            };
            folds.finish({team, levels_of(steps), 0, tiles.parts_in_block == 1 && tiles.splits == 1}, write,
                         merge);
        }
    }
}

// Results of one run and at most one tile, with a team each. With no chunks to find and to merge, they take
// half the instructions.
template <class Folds>
SP_INLINE void reduce_short(const sp_grouped_args &args, const sp_tiles_args &tiles, const Team &team,
                            typename Folds::Memory &memory) {
    using V = typename Folds::Value;
    const sp_source &source = args.source;
    const int in_tile = int(threadIdx.x) >> team.bits;
    const int steps = ((int(tiles.leaves) - 1) >> team.bits) + 1;
#pragma unroll 1
    for (I64 first = I64(blockIdx.x) * tiles.tile_results; first < args.kept_count;
         first += I64(gridDim.x) * tiles.tile_results) {
        const I64 place = first + in_tile;
        const int items = place < args.kept_count ? int(source.extent) : 0;
        const StridedLoader run = {static_cast<const char *>(source.in) + offset_of_place(args, place),
                                   source.stride, 0, source.index_stride};
        Folds folds(args, memory);
#pragma unroll 1
        for (Step step = {}; Folds::is_ordered ? step.is_before_end(steps) : step.number < steps;
             step = step.next(steps)) {
            auto at = LeafPlace<leaf_items<V>>::in_last_tile((step.number << team.bits) + team.rank,
                                                             int(source.extent));
            at.count = items > 0 ? at.count : 0;
            Leaf<V> leaf;
            run.load(sp_type(source.item), at, leaf.values);
            leaf.set_mask(at.count, args.skip_nan);
            folds.add(leaf, [&](int slot) { return run.index_of(at.position_of(slot)); }, step, team);
        }
        const auto write = [&](const auto &partial, const sp_pass &pass) {
            write_results(partial, args, pass, 0, place, false);
        };
        folds.finish({team, levels_of(steps), 0, true}, write,
                     [&](auto &, const sp_pass &) { return items > 0 && team.rank == 0; });
    }
}

template <class Folds>
SP_INLINE void reduce_tiles(const sp_grouped_args &args, const sp_tiles_args &tiles) {
    const Team team = {lane() & ((1 << tiles.lane_bits) - 1), tiles.lane_bits, 1};
    typename Folds::Memory memory;
    if constexpr (Folds::has_short_copy) {
        if (tiles.is_short) {
            reduce_short<Folds>(args, tiles, team, memory);
            return;
        }
    }
    reduce_chunks<Folds>(args, tiles, team, memory);
}

} // namespace SP_TARGET

#endif
