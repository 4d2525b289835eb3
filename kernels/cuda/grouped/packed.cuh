// The kernel for results of few items, such as the rows of an (N, 3) array.
//
// One result is then too little for a thread to load: it would have too few bytes in flight. So a warp
// loads the items of many results as one tile, stages it in shared memory, and folds it in rounds.
//
// Packed rows lie one after the other. The warp loads them as one run, and a result gets a lane for each
// leaf. Packed columns have any strides. Each lane loads whole results, one for each round.
#ifndef SP_KERNELS_CUDA_GROUPED_PACKED_CUH
#define SP_KERNELS_CUDA_GROUPED_PACKED_CUH

#include "kernels/cuda/grouped/results.cuh"
#include "kernels/cuda/grouped/twins.cuh"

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

    // The leaf's first N slots. What lies past its items in the stage is read too, and left out.
    template <int N>
    SP_INLINE Leaf<V, N> load(int count, bool skip_nan, const sp_packed_args &packed) const {
        constexpr int group = leaf_items<V> / SP_LEAF_GROUPS;
        Leaf<V, N> leaf;
        SP_UNROLL
        for (int i = 0; i < N; i++)
            leaf.values[i] = staged[N < leaf_items<V> ? i : packed.group_at[i / group] + (i % group)];
        if (count < N) {
            SP_UNROLL
            for (int i = 0; i < N; i++)
                leaf.values[i] = i < count ? leaf.values[i] : V();
        }
        leaf.set_mask(count, skip_nan);
        return leaf;
    }
    SP_INLINE void advance(const sp_packed_args &packed) {
        staged += packed.round_pitch;
        finish.out = static_cast<char *>(finish.out) + out_stride;
    }
};

// A custom op, which has no Kind.
template <class AnyFold>
struct OwnKind {
    using Fold = AnyFold;
    using Value = typename Fold::Value;
};

template <class Kind, class V, int N, class IndexOf>
SP_INLINE Partial<typename Kind::Fold> partial_of(const Leaf<V, N> &leaf, IndexOf index_of,
                                                  const sp_grouped_args &args) {
    using Fold = typename Kind::Fold;
    const int count = leaf.mask.count(N);
    if constexpr (is_custom_item<V>)
        return {count > 0 ? Fold::of_first(leaf.values, count) : Fold::identity(), U64(count)};
    else if constexpr (is_same<V, Twin>)
        return {Kind::state_of(leaf.values, leaf.mask, sp_type(args.twin_item)), U64(count)};
    else
        return {state_of_leaf<Kind>(leaf, index_of), U64(count)};
}

// With so few items, masks and options would cost more than the fold.
template <class Kind, int N, class V>
SP_INLINE void fold_short_rounds(Rounds<V> rounds, int items, const sp_grouped_args &args,
                                 const sp_packed_args &packed) {
    rounds.finish.has_init = false;
#pragma unroll 1
    for (int round = 0; round < rounds.own; round++, rounds.advance(packed)) {
        const auto partial =
            partial_of<Kind>(rounds.template load<N>(items, false, packed), [](int i) { return i; }, args);
        Kind::Fold::finish(partial.state, partial.count, rounds.finish);
    }
}

template <class Kind, bool MayShorten, class V>
SP_INLINE void fold_rounds(Rounds<V> rounds, const sp_grouped_args &args, const sp_packed_args &packed) {
    constexpr int size = leaf_items<V>;
    if constexpr (MayShorten && size >= 8) {
        if (packed.items <= size / 2 && !args.skip_nan && !rounds.finish.has_init) {
            if (packed.items == 2)
                fold_short_rounds<Kind, 2>(rounds, 2, args, packed);
            else if (size == 8 || packed.items <= 4)
                fold_short_rounds<Kind, 4>(rounds, packed.items, args, packed);
            else
                fold_short_rounds<Kind, size / 2>(rounds, packed.items, args, packed);
            return;
        }
    }
    const auto place = LeafPlace<size>::of(rounds.rank, packed.items);
#pragma unroll 1
    for (int round = 0; round < packed.rounds; round++, rounds.advance(packed)) {
        auto partial = partial_of<Kind>(
            rounds.template load<size>(place.count, args.skip_nan, packed),
            [&](int i) { return place.position_of(i); }, args);
#pragma unroll 1
        for (int distance = 1; distance < args.lanes; distance *= 2)
            partial = partial + from_lane_ahead(partial, distance);
        if (round < rounds.own)
            Kind::Fold::finish(partial.state, partial.count, rounds.finish);
    }
}

template <class V>
SP_INLINE void fold_target(const Passes<V> * /*folds*/, int fold, const Rounds<V> &rounds,
                           const sp_grouped_args &args, const sp_packed_args &packed) {
    with_kind<V>(fold, [&](auto kind) { fold_rounds<decltype(kind), false>(rounds, args, packed); });
}

template <class Kind, class V>
SP_INLINE void fold_target(const Single<Kind> * /*folds*/, int /*fold*/, const Rounds<V> &rounds,
                           const sp_grouped_args &args, const sp_packed_args &packed) {
    fold_rounds<Kind, may_shorten_leaves<Kind>>(rounds, args, packed);
}

template <class Fold, class V>
SP_INLINE void fold_target(const Running<Fold> * /*folds*/, int /*fold*/, const Rounds<V> &rounds,
                           const sp_grouped_args &args, const sp_packed_args &packed) {
    fold_rounds<OwnKind<Fold>, true>(rounds, args, packed);
}

// `results` matters for rows.
template <class V, int N>
SP_INLINE void load_tile(const char *first, int results, const sp_grouped_args &args,
                         const sp_packed_args &packed, V (&values)[N]) {
    const int lane = SP_TARGET::lane();
    const auto item = sp_type(args.source.item);
    if (packed.are_rows) {
        const int count = ((results * packed.items) - lane + warp_threads - 1) / warp_threads;
        load_items(item, Strided{first + (lane * args.source.stride), warp_threads * args.source.stride},
                   count, values);
    } else {
        load_items(item, [&](int i) { return first + packed.offsets[i]; }, N, values);
    }
}

template <class Folds>
SP_INLINE void reduce_packed(const sp_grouped_args &args, const sp_packed_args &packed) {
    using V = typename Folds::Value;
    constexpr int size = leaf_items<V>;
    __shared__ V stages[SP_GROUPED_WARPS][((size + 1) * warp_threads) + size];
    V *stage = stages[threadIdx.x / warp_threads];
    const int lane = SP_TARGET::lane();
    const int rank = lane & (args.lanes - 1);
    const int in_round = packed.are_rows ? lane / args.lanes : 0;
    const int number = (in_round * packed.items) + (rank * (size / SP_LEAF_GROUPS));
    const V *staged =
        stage + (packed.are_rows ? number + (number / warp_threads * (packed.slot_pitch - warp_threads))
                                 : lane * packed.lane_pitch);
    const I64 prefetched = packed.are_rows ? lane * size * args.source.stride : packed.offsets[lane % size];

    const I64 warps = I64(gridDim.x) * SP_GROUPED_WARPS;
    // Lanes past the last share do that one again.
    const auto number_of = [&](I64 tile) {
        return min(packed.are_rows ? tile : (tile * warp_threads) + lane, packed.shares - 1);
    };
    const auto in_input = [&](I64 tile) {
        return start_of(number_of(tile), [&](int d) { return args.digits[d].stride; }, args, packed);
    };
    const char *in = static_cast<const char *>(args.source.in);
    I64 tile = (I64(blockIdx.x) * SP_GROUPED_WARPS) + (threadIdx.x / warp_threads);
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
        for (int i = 0, pass = 0; i < args.num_targets; i++, pass += i == args.passes[pass].end_target) {
            const sp_target &target = args.targets[i];
            const I64 *strides = args.strides + target.first_stride;
            const I64 along = strides[packed.round_digit];
            sp_finish finish = target.finish;
            finish.out = static_cast<char *>(finish.out) + (in_round * along) +
                         start_of(number_of(tile), [&](int d) { return strides[d]; }, args, packed).offset;
            fold_target(static_cast<const Folds *>(nullptr), args.passes[pass].fold,
                        Rounds<V>{staged, rank, own_rounds, finish, along * packed.round_steps}, args,
                        packed);
        }
    }
}

} // namespace SP_TARGET

#endif
