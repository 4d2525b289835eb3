// The kernel for results of few items, such as the rows of an (N, 3) array.
//
// One result is then too little for a thread to load: it would have too few bytes in flight. So a warp
// loads the items of many results as one tile, stages it in shared memory, and folds it in rounds.
//
// Packed rows lie one after the other. The warp loads them as one run, and a result may get several lanes.
// Packed columns have any strides. Each lane loads whole results, one for each round.
#ifndef SP_KERNELS_CUDA_GROUPED_PACKED_CUH
#define SP_KERNELS_CUDA_GROUPED_PACKED_CUH

#include "kernels/cuda/grouped/masked.cuh"
#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/results.cuh"

namespace SP_TARGET {

// Where a tile or a share starts, in the input or in an output.
struct Start {
    I64 offset; // in bytes
    I64 steps;  // along the dimension of the rounds
};

template <class StrideOf>
SP_INLINE Start start_of(I64 number, StrideOf stride_of, const sp_grouped_args &args,
                         const sp_packed_args &packed) {
    Start start = {};
    if (args.num_kept_digits == 1) { // the common case, with far fewer instructions
        start.steps = number * U32(packed.pitch);
        return {start.steps * stride_of(0), start.steps};
    }
    for_each_digit(args.digits, args.num_kept_digits, number, [&](int d, I64 steps) {
        if (d == packed.round_digit)
            start.steps = steps;
        else
            start.offset += steps * stride_of(d);
    });
    start.steps = min(start.steps * packed.pitch, packed.last_start);
    start.offset += start.steps * stride_of(packed.round_digit);
    return start;
}

// A lane's part in the rounds of a tile, for one target.
template <class V>
struct Rounds {
    const V *staged;
    int rank;
    int own; // it has a result in this many of the first rounds
    sp_finish finish;
    I64 out_stride;
    int member;

    // What lies past the lane's items in the stage is read too, and left out.
    template <class Fold, int N>
    SP_INLINE Partial<Fold> fold(int count, int first_item, bool skip_nan) const {
        V values[N];
        SP_UNROLL
        for (int i = 0; i < N; i++)
            values[i] = staged[i];
        return fold_batch<Fold>(values, count, [&](int i) { return first_item + i; }, skip_nan, 1U << member);
    }
    SP_INLINE void advance(const sp_packed_args &packed) {
        staged += packed.round_pitch;
        finish.out = static_cast<char *>(finish.out) + out_stride;
    }
};

// With so few items, masks and options would cost more than the fold.
template <class Fold, int N, class V>
SP_INLINE void fold_plain_rounds(Rounds<V> rounds, int items, const sp_packed_args &packed) {
    rounds.finish.has_init = false;
#pragma unroll 1
    for (int round = 0; round < rounds.own; round++, rounds.advance(packed))
        write_result(rounds.template fold<Fold, N>(items, 0, false), rounds.finish, rounds.member);
}

template <class Fold, class V>
SP_INLINE void fold_rounds(Rounds<V> rounds, const sp_grouped_args &args, const sp_packed_args &packed) {
    constexpr int size = batch_items<V>;
    if (!is_bundle<Fold> && sizeof(V) == 4 && packed.items <= 8 && !args.skip_nan &&
        !rounds.finish.has_init) {
        if (packed.items == 2)
            fold_plain_rounds<Fold, 2>(rounds, 2, packed);
        else if (packed.items <= 4)
            fold_plain_rounds<Fold, 4>(rounds, packed.items, packed);
        else
            fold_plain_rounds<Fold, 8>(rounds, packed.items, packed);
        return;
    }
    const int first_item = rounds.rank * packed.items_per_lane;
    const int count = max(min(packed.items_per_lane, packed.items - first_item), 0);
#pragma unroll 1
    for (int round = 0; round < packed.rounds; round++, rounds.advance(packed)) {
        auto partial = sizeof(V) > 4 && packed.items_per_lane <= size / 2
                           ? rounds.template fold<Fold, size / 2>(count, first_item, args.skip_nan)
                           : rounds.template fold<Fold, size>(count, first_item, args.skip_nan);
#pragma unroll 1
        for (int distance = 1; distance < args.lanes; distance *= 2)
            partial = partial + from_lane_ahead(partial, distance);
        if (round < rounds.own)
            write_result(partial, rounds.finish, rounds.member);
    }
}

// `results` matters for rows.
template <class V, int N>
SP_INLINE void load_tile(const char *first, int results, const sp_grouped_args &args,
                         const sp_packed_args &packed, V (&values)[N]) {
    const int lane = int(threadIdx.x % warp_threads);
    const auto item = sp_type(args.source.item);
    if (packed.are_rows) {
        const int count = ((results * packed.items) - lane + warp_threads - 1) / warp_threads;
        load_items(item, Strided{first + (lane * args.source.stride), warp_threads * args.source.stride},
                   count, values);
    } else {
        load_items(item, [&](int i) { return first + packed.offsets[i]; }, N, values);
    }
}

template <class Fold>
SP_INLINE void reduce_packed(const sp_grouped_args &args, const sp_packed_args &packed) {
    using V = typename Fold::Value;
    constexpr int size = batch_items<V>;
    __shared__ V stages[block_warps][((size + 1) * warp_threads) + size];
    V *stage = stages[threadIdx.x / warp_threads];
    const int lane = int(threadIdx.x % warp_threads);
    const int rank = lane & (args.lanes - 1);
    const int in_round = packed.are_rows ? lane / args.lanes : 0;
    const int number = (in_round * packed.items) + (rank * packed.items_per_lane);
    const V *staged =
        stage + (packed.are_rows ? number + (number / warp_threads * (packed.slot_pitch - warp_threads))
                                 : lane * packed.lane_pitch);
    const I64 prefetched = packed.are_rows ? lane * size * args.source.stride : packed.offsets[lane % size];

    const I64 warps = I64(gridDim.x) * block_warps;
    // Lanes past the last share do that one again.
    const auto number_of = [&](I64 tile) {
        return min(packed.are_rows ? tile : (tile * warp_threads) + lane, packed.shares - 1);
    };
    const auto in_input = [&](I64 tile) {
        return start_of(number_of(tile), [&](int d) { return args.digits[d].stride; }, args, packed);
    };
    const char *in = static_cast<const char *>(args.source.in);
    I64 tile = (I64(blockIdx.x) * block_warps) + (threadIdx.x / warp_threads);
#pragma unroll 1
    for (Start start = in_input(tile); tile < packed.tiles; tile += warps) {
        const int results = int(min(packed.row_results - start.steps, I64(args.columns)));
        const char *first = in + start.offset;
        start = in_input(tile + warps);
        if (packed.prefetches && tile + warps < packed.tiles)
            prefetch(in + start.offset + prefetched);
        V values[size];
        load_tile(first, results, args, packed, values);
        __syncwarp();
        SP_UNROLL
        for (int i = 0; i < size; i++)
            stage[(lane * packed.lane_pitch) + (i * packed.slot_pitch)] = values[i];
        __syncwarp();

        // A result with several lanes has a tile of one round.
        const int own_rounds = !packed.are_rows
                                   ? packed.rounds
                                   : (rank == 0) * ((results - in_round + warp_threads - 1) / warp_threads);
#pragma unroll 1
        for (int i = 0; i < (is_bundle<Fold> ? args.num_targets : 1); i++) {
            const sp_target &target = args.targets[i];
            const I64 *strides = args.strides + (is_bundle<Fold> ? target.first_stride : 0);
            const I64 along = strides[packed.round_digit];
            sp_finish finish = target.finish;
            finish.out = static_cast<char *>(finish.out) + (in_round * along) +
                         start_of(number_of(tile), [&](int d) { return strides[d]; }, args, packed).offset;
            fold_rounds<Fold>(
                Rounds<V>{staged, rank, own_rounds, finish, along * packed.round_steps, target.member}, args,
                packed);
        }
    }
}

} // namespace SP_TARGET

#endif
