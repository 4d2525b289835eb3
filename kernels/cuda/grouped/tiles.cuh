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
template <int N>
struct Located {
    StridedLoader run;
    LeafPlace<N> place;
    int items; // from the start of `run` on
    sp_type type;
};

template <int N>
SP_INLINE Located<N> locate(const sp_source &source, const sp_digit *all_digits, const char *start,
                            I64 leaf) {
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
    return {run.from(window.start), window.place(), window.items, sp_type(source.item)};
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
    bool prefetches;

    SP_INLINE Chunk(const sp_grouped_args &args, const sp_tiles_args &tiles, I64 place, I64 first_leaf,
                    int leaves)
        : args(args), tiles(tiles), first_leaf(first_leaf), leaves(place < args.kept_count ? leaves : 0),
          start(static_cast<const char *>(args.source.in) + offset_of_place(args, place)), items(0), part(0),
          prefetches(tiles.prefetches && place + tiles.results_ahead < args.kept_count) {
        if (tiles.is_one_run) {
            const auto window = Window<size>::at(first_leaf, args.source.extent);
            start += window.start * args.source.stride;
            items = this->leaves > 0 ? window.items : 0;
        }
    }

    // The same code serves both, but one run has far fewer instructions with a copy of its own.
    SP_INLINE void load(int leaf, Leaf<V> &loaded) {
        if (tiles.is_one_run)
            load_located(in_one_run(leaf), loaded);
        else
            load_located(in_any_run(leaf), loaded);
    }

    // Only the arg ops ask, so it is not worth the registers to remember.
    SP_INLINE I64 index_of(int leaf, int slot) {
        const Located<size> at = tiles.is_one_run ? in_one_run(leaf) : in_any_run(leaf);
        return at.run.index_of(at.place.position_of(slot));
    }

private:
    SP_INLINE Located<size> in_one_run(int leaf) const {
        const sp_source &source = args.source;
        const I64 first_index = (first_leaf & -SP_TILE_LEAVES) * size * source.index_stride;
        auto place = LeafPlace<size>::of(int(first_leaf & (SP_TILE_LEAVES - 1)) + leaf, items);
        place.count = leaf < leaves ? place.count : 0;
        return {{start, source.stride, first_index, source.index_stride}, place, items, sp_type(source.item)};
    }

    SP_INLINE Located<size> in_any_run(int leaf) {
        I64 number = first_leaf + leaf;
        bool exists = leaf < leaves;
        Located<size> at;
        if (tiles.parts) {
            part = find_part(tiles, number, part);
            const sp_source &source = tiles.parts[part];
            number -= source.first_leaf;
            exists = exists && number < source.leaves;
            at = locate<size>(source, tiles.part_digits, static_cast<const char *>(source.in), number);
        } else {
            at = locate<size>(args.source, args.digits, start, number);
        }
        at.place.count = exists ? at.place.count : 0;
        return at;
    }

    SP_INLINE void load_located(const Located<size> &at, Leaf<V> &loaded) const {
        // Each lane sends for one slot of a later leaf, so that the warp asks once for each sector.
        if (prefetches && at.place.count > 0) {
            constexpr int group = size / SP_LEAF_GROUPS;
            const int slot = ((lane() % SP_LEAF_GROUPS) * group) + (lane() / SP_LEAF_GROUPS % group);
            const int position = at.place.position_of(slot) + tiles.items_ahead;
            if (position < at.items)
                prefetch(at.run.start + (U32(position) * at.run.stride) + tiles.bytes_ahead);
        }
        at.run.load(at.type, at.place, loaded.values);
        loaded.set_mask(at.place.count, args.skip_nan);
    }
};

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
            Chunk<typename Folds::Value> chunk(args, tiles, place, first_leaf, own_leaves);
            Folds folds(args, memory);
#pragma unroll 1
            for (Step step = {}; step.is_before_end(steps); step = step.next(steps)) {
                const int leaf = (step.number << team.bits) + team.rank;
                Leaf<typename Folds::Value> loaded;
                chunk.load(leaf, loaded);
                folds.add(loaded, [&](int slot) { return chunk.index_of(leaf, slot); }, step, team);
            }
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

} // namespace SP_TARGET

#endif
