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

// A leaf of any result, and the run of items that it is in.
struct LeafInRun {
    StridedLoader run;
    I64 items, leaf;
    sp_type type;
};

SP_INLINE LeafInRun locate_leaf(const sp_source &source, const sp_digit *all_digits, I64 offset, I64 leaf) {
    const sp_digit *digits = all_digits + source.first_digit;
    LeafInRun at = {{static_cast<const char *>(source.in) + offset, source.stride, source.first_index,
                     source.index_stride},
                    source.extent,
                    leaf,
                    sp_type(source.item)};
    if (source.num_digits > 1) {
        for_each_digit(digits, source.num_digits, leaf, [&](int d, I64 steps) {
            at.run.start += steps * digits[d].stride;
            at.run.first_index += steps * digits[d].index_stride;
            at.leaf = d == source.leaf_digit ? steps : at.leaf;
        });
    }
    return at;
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

// Where a thread is among the items of its result.
struct Cursor {
    I64 offset; // of the result's first
    int part;   // of a list
    bool prefetches;
};

template <class Folds>
SP_INLINE void add_leaf(Folds &folds, Cursor &cursor, I64 leaf, bool exists, Step step, const Team &team,
                        const sp_tiles_args &tiles) {
    using V = typename Folds::Value;
    constexpr int size = leaf_items<V>;
    const sp_grouped_args &args = folds.args;
    LeafInRun at;
    if (tiles.parts) {
        cursor.part = find_part(tiles, leaf, cursor.part);
        const sp_source &part = tiles.parts[cursor.part];
        exists = exists && leaf - part.first_leaf < part.leaves;
        at = locate_leaf(part, tiles.part_digits, 0, leaf - part.first_leaf);
    } else {
        at = locate_leaf(args.source, args.digits, cursor.offset, leaf);
    }
    auto place = LeafPlace<size>::of(at.leaf, at.items);
    place.count = exists ? place.count : 0;
    // Each lane sends for one slot of a later leaf, so that the warp asks once for each sector.
    if (cursor.prefetches && exists) {
        constexpr int group = size / SP_LEAF_GROUPS;
        const int slot = ((lane() % SP_LEAF_GROUPS) * group) + (lane() / SP_LEAF_GROUPS % group);
        const I64 position = place.position_of(slot) + tiles.items_ahead;
        if (position < at.items)
            prefetch(at.run.start + (position * at.run.stride) +
                     (tiles.results_ahead * args.digits[0].stride));
    }
    Leaf<V> loaded;
    at.run.load(at.type, place, loaded.values);
    loaded.set_mask(place.count, args.skip_nan);
    folds.add(loaded, [&](int slot) { return at.run.index_of(place.position_of(slot)); }, step, team);
}

template <class Folds>
SP_INLINE void reduce_tiles(const sp_grouped_args &args, const sp_tiles_args &tiles) {
    const Team team = {lane() & ((1 << tiles.lane_bits) - 1), tiles.lane_bits, 1};
    // Adjacent warps take adjacent results. Those past the last part only keep the barriers company.
    const int part = int(U32(warp_in_block()) * tiles.part_multiplier >> 8);
    const int in_tile = (int(threadIdx.x) - (part * tiles.part_threads)) >> team.bits;
    typename Folds::Memory memory;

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
            const bool has_later = tiles.results_ahead != 0 && place + tiles.results_ahead < args.kept_count;
            Cursor cursor = {offset_of_place(args, place), 0, tiles.items_ahead != 0 || has_later};
            Folds folds(args, memory);
#pragma unroll 1
            for (Step step = {}; step.is_before_end(steps); step = step.next(steps)) {
                const int leaf = (step.number << team.bits) + team.rank;
                add_leaf(folds, cursor, first_leaf + leaf, has_result && leaf < own_leaves, step, team,
                         tiles);
            }
            folds.finish(levels_of(steps), [&](auto &&partial, const sp_pass &pass) {
                merge_block(partial, team, 1 << team.bits, levels_of(steps),
                            {part, tiles.parts_in_block, tiles.part_threads});
                if (has_result && team.rank == 0 && part == 0 &&
                    merge_workers(partial, args.merge, pass, {0, place}, split, tiles.splits - 1))
                    write_results(partial, args, pass, 0, place, tiles.leaves == 0);
            });
        }
    }
}

} // namespace SP_TARGET

#endif
