// The kernel for axes and lists.
//
// A block works on a tile of results. Adjacent threads take `columns` adjacent results, each result has
// `lanes` threads, and as many such groups as fit make the tile. The planner picks both numbers so that a
// warp's loads are adjacent in memory, whichever way the axis runs. Where there are too few tiles to fill
// the GPU, several blocks share each, and blockIdx.y tells them apart.
#ifndef SP_KERNELS_CUDA_GROUPED_TILES_CUH
#define SP_KERNELS_CUDA_GROUPED_TILES_CUH

#include "kernels/cuda/grouped/masked.cuh"
#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/results.cuh"

namespace SP_TARGET {

struct BatchPlace {
    const char *first;
    I64 first_index;
    I64 left; // the steps to the end of the dimension that is cut into batches
};

SP_INLINE BatchPlace locate_batch(const sp_source &source, const sp_digit *all_digits, I64 batch) {
    const sp_digit *digits = all_digits + source.first_digit;
    BatchPlace at = {static_cast<const char *>(source.in), source.first_index, source.extent};
    for_each_digit(digits, source.num_digits, batch, [&](int d, I64 steps) {
        at.first += steps * digits[d].stride;
        at.first_index += steps * digits[d].index_stride;
        at.left -= steps * U32(digits[d].position_stride);
    });
    return at;
}

SP_INLINE const sp_source *find_part(const sp_tiles_args &list, I64 batch) {
    const sp_source *part = list.parts;
#pragma unroll 1
    for (I64 count = list.num_parts; count > 1; count -= count / 2)
        part += __ldg(&part[count / 2].first_batch) <= batch ? count / 2 : 0;
    return part;
}

// Adds this thread's share of the items of one result.
template <class Fold>
SP_INLINE void add_share(Partial<Fold> &partial, const sp_grouped_args &args, const sp_tiles_args &tiles,
                         I64 place, int rank) {
    using V = typename Fold::Value;
    constexpr int size = batch_items<V>;
    const I64 offset = offset_of_place(args, place);
    const int step = int(gridDim.y) * args.lanes;
#pragma unroll 1
    for (I64 batch = (int(blockIdx.y) * args.lanes) + rank; batch < tiles.batches;
         batch += step * I64(tiles.even_steps)) {
        BatchPlace at;
        I64 stride = args.source.stride;
        I64 index_stride = args.source.index_stride;
        int interleave = args.source.interleave;
        auto item = sp_type(args.source.item);
        if (tiles.parts) {
            const sp_source &part = *find_part(tiles, batch);
            at = locate_batch(part, tiles.part_digits, batch - part.first_batch);
            stride = part.stride;
            index_stride = part.index_stride;
            interleave = part.interleave;
            item = sp_type(part.item);
        } else {
            at = locate_batch(args.source, args.digits, batch);
            at.first += offset;
        }
        // Evenly spaced batches need no locating.
        int steps = tiles.even_steps - (batch + (step * I64(tiles.even_steps - 1)) >= tiles.batches);
#pragma unroll 1
        do {
            const int count = items_within<size>(at.left, interleave);
            V values[size];
            load_items(item, Strided{at.first, stride}, count, values);
            const auto index_of = [&](int i) { return at.first_index + (i * index_stride); };
            add_batch(partial, values, count, index_of, args);
            at = {at.first + tiles.step.stride, at.first_index + tiles.step.index_stride,
                  at.left - tiles.step.extent};
        } while (--steps > 0);
    }
}

template <class Fold>
SP_INLINE void reduce_tiles(const sp_grouped_args &args, const sp_tiles_args &tiles) {
    const int group_threads = args.columns * args.lanes;
    const int tile_results = args.columns * (SP_BLOCK_THREADS / group_threads);
    const int thread = int(threadIdx.x);
    const int rank = thread % group_threads / args.columns;
    const int in_tile = (thread / group_threads * args.columns) + (thread % args.columns);
    // The largest power of two of threads that no group and no warp cuts through.
    const int shuffled_threads =
        (args.columns & (args.columns - 1)) == 0 ? min(group_threads & -group_threads, warp_threads) : 0;

#pragma unroll 1
    for (I64 tile = blockIdx.x; tile < tiles.tiles; tile += gridDim.x) {
        const I64 place = (tile * tile_results) + in_tile;
        const bool has_result = in_tile < tile_results && place < args.kept_count;
        auto partial = Partial<Fold>::none();
        if (has_result)
            add_share(partial, args, tiles, place, rank);
#pragma unroll 1
        for (int distance = 1; distance < args.lanes; distance *= 2) {
            const int threads = distance * args.columns;
            merge_ahead(partial, threads, takes_in(rank, distance, args.lanes), threads < shuffled_threads);
        }
        if (has_result && rank == 0 &&
            merge_workers(partial, args.merge, place, 0, int(blockIdx.y), int(gridDim.y) - 1))
            write_results(partial, args, 0, place, tiles.batches == 0);
    }
}

} // namespace SP_TARGET

#endif
