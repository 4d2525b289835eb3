// A softmax is a logsumexp that leaves a Normalizer for each result, and then a kernel that takes each item
// to its share. For rows that the caches hold, one kernel does both, along the same tree and so with the same
// bits.
#include "kernels/cuda/folds.cuh"
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/grouped/results.cuh"
#include "kernels/cuda/load/operands.cuh"
#include "kernels/cuda/softmax/arguments.h"
#include "kernels/cuda/store.cuh"
#include "kernels/cuda/tree.cuh"

namespace SP_TARGET {

template <class V>
SP_INLINE V share_of_item(V item, Normalizer<V> normalizer, bool is_log) {
    return is_log ? (item - normalizer.peak) - normalizer.scale
                  : exp(item - normalizer.peak) * normalizer.scale;
}

// ---- Any shape

inline constexpr int strip_items = SP_STRIP_ITEMS;

// Finds the segment that has a row. A thread's rows mostly rise, so it looks on from the last one's, in steps
// that double.
struct SegmentFinder {
    const sp_shares &shares;
    I64 segment = -1, begin = 0, end = 0;

    // -1 or the number of segments for a row in none.
    SP_INLINE I64 find(I64 row) {
        if (row >= begin && row < end)
            return segment;
        I64 step = 1;
        segment = row >= begin ? segment : -1;
        for (; start_of(segment + step) <= row; step *= 2)
            segment += step;
        for (step /= 2; step > 0; step /= 2)
            segment += start_of(segment + step) <= row ? step : 0;
        begin = row;
        end = start_of(segment + 1);
        return segment;
    }

private:
    SP_INLINE I64 start_of(I64 number) const {
        const sp_labels &offsets = shares.labels;
        const char *at = static_cast<const char *>(offsets.first) + (number * offsets.stride);
        if (number > shares.groups)
            return INT64_MAX;
        return offsets.type == SP_TYPE_I64 ? load_item<I64>(at) : load_label(offsets, number);
    }
};

// A few items along the innermost dimension.
struct Strip {
    const char *in, *normalizers;
    char *out;
    I64 row;
    int count;

    SP_INLINE static Strip at(const sp_shares_args &args, I64 number) {
        const sp_shares &shares = args.shares;
        Strip strip = {static_cast<const char *>(shares.in), static_cast<const char *>(shares.normalizers),
                       static_cast<char *>(shares.out)};
        for_each_digit(args.digits, shares.ndim, number, [&](int d, I64 steps) {
            const sp_share_dim &dim = shares.dims[d];
            if (d == 0) {
                steps *= strip_items;
                strip.count = int(min(dim.extent - steps, I64(strip_items)));
            }
            strip.in += steps * dim.in;
            strip.out += steps * dim.out;
            strip.normalizers += steps * dim.normalizers;
            strip.row = d == shares.row_dim ? steps : strip.row;
        });
        return strip;
    }

    template <class V>
    SP_INLINE void load(const sp_shares &shares, V (&items)[strip_items]) const {
        const I64 stride = shares.dims[0].in;
        if (is_same<V, F32> && shares.item == SP_TYPE_F32 && stride == sizeof(F32) && count == strip_items &&
            reinterpret_cast<uintptr_t>(in) % sizeof items == 0) {
            const uint4 vector = __ldg(reinterpret_cast<const uint4 *>(in));
            memcpy(items, &vector, sizeof vector);
        } else {
            load_any(shares.item, Strided{in, stride}, count, items);
        }
    }

    template <class V>
    SP_INLINE void store(const sp_shares &shares, const V (&values)[strip_items]) const {
        with_one_of<V, F32, F16, BF16>(shares.out_type, [&](auto zero) {
            using Item = decltype(zero);
            const I64 stride = shares.dims[0].out;
            if constexpr (sizeof(Item) <= 4) {
                if (stride == sizeof(Item)) {
                    store_items<Item, strip_items>(out, count, [&](int i) { return values[i]; });
                    return;
                }
            }
            SP_UNROLL
            for (int i = 0; i < strip_items; i++)
                if (i < count)
                    *reinterpret_cast<Item *>(out + (i * stride)) = rounded_to<Item>(values[i]);
        });
    }
};

// A warp takes adjacent strips.
template <class V>
SP_INLINE void share_out(const sp_shares_args &args) {
    const sp_shares &shares = args.shares;
    const bool is_spoiled = args.fault_word && *args.fault_word & SP_FAULT_FOUND;
    const I64 warp = (I64(blockIdx.x) * SP_GROUPED_WARPS) + (threadIdx.x / warp_threads);
    const int rows_apart = shares.row_dim == 0;
    I64 number = (warp * args.rounds * warp_threads) + lane();
    SegmentFinder finder = {shares};
#pragma unroll 1
    for (int round = 0; round < args.rounds && number < args.strips; round++, number += warp_threads) {
        const Strip strip = Strip::at(args, number);
        V items[strip_items];
        strip.load(shares, items);
        I64 groups[strip_items] = {};
        if (shares.grouping == SP_BY_KEYS) {
            load_labels(shares.labels, strip.row, rows_apart, strip.count, groups);
        } else if (shares.grouping == SP_BY_OFFSETS) {
            SP_UNROLL
            for (int i = 0; i < strip_items; i++)
                groups[i] = finder.find(strip.row + (i * rows_apart));
        }
        SP_UNROLL
        for (int i = 0; i < strip_items; i++) {
            Normalizer<V> normalizer = {0, 1};
            if (i < strip.count && U64(groups[i]) < U64(shares.groups))
                normalizer = *reinterpret_cast<const Normalizer<V> *>(
                    strip.normalizers + (groups[i] * shares.group_stride) + (i * shares.dims[0].normalizers));
            else
                items[i] = lowest<V>();
            items[i] = is_spoiled ? V(NAN) : share_of_item(items[i], normalizer, shares.is_log);
        }
        strip.store(shares, items);
    }
}

extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS)
    sp_shares_F32(const __grid_constant__ sp_shares_args args) {
    share_out<F32>(args);
}

extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS)
    sp_shares_F64(const __grid_constant__ sp_shares_args args) {
    share_out<F64>(args);
}

// ---- Rows of adjacent items

using RowKind = SP_KIND(LogSumExp, F32);
using RowState = RowKind::Fold::State;

// The state of all of a row's threads, in each of them. The whole block calls it.
SP_INLINE RowState merge_row(RowState state, const Team &team, const sp_softmax_args &more) {
    __shared__ RowState of_warps[SP_GROUPED_WARPS];
    U32 count = 0;
    merge_team<RowKind::Fold>(state, count, team, more.levels);
    const int warp_bits = more.thread_bits - team.bits;
    if (warp_bits > 0) {
        const int warp = int(threadIdx.x / warp_threads);
        if (lane() == 0)
            of_warps[warp] = state;
        __syncthreads();
        const int others = (1 << warp_bits) - 1;
        state = of_warps[(warp & ~others) + (lane() & others)];
        merge_team<RowKind::Fold>(state, count, {lane() & others, warp_bits, 1}, 0);
    }
    return {__shfl_sync(~0U, state.peak, lane() - team.rank),
            __shfl_sync(~0U, state.sum, lane() - team.rank)};
}

// A thread with one leaf keeps it. Others load theirs again, from the last to the first.
template <class Item>
SP_INLINE void softmax_rows(const sp_grouped_args &args, const sp_softmax_args &more) {
    constexpr int size = leaf_items<F32>;
    constexpr int group = LeafPlace<size>::group;
    using Levels = LevelsOf<RowKind, SP_GROUPED_THREADS, 4>;
    const int lane_bits = min(more.thread_bits, 5);
    const Team team = {lane() & ((1 << lane_bits) - 1), lane_bits, 1};
    const I64 row = ((I64(blockIdx.x) * SP_GROUPED_THREADS) + threadIdx.x) >> more.thread_bits;
    const I64 own_row = min(row, args.kept_count - 1);
    const int items = row < args.kept_count ? int(args.source.extent) : 0;
    const int warp_in_row = int(threadIdx.x & ((1U << more.thread_bits) - 1)) >> lane_bits;
    const StridedLoader run = {static_cast<const char *>(args.source.in) + offset_of_place(args, own_row),
                               sizeof(Item), 0, 0};
    const int steps = 1 << more.levels;
    Leaf<F32> leaf;
    LeafPlace<size> place = {};
    const auto load = [&](int step) {
        place = LeafPlace<size>::of((((warp_in_row * steps) + step) << lane_bits) + team.rank, items);
        run.load(code_of<Item>, place, leaf.values);
    };

    Levels::Memory memory;
    Levels levels = {memory, {}};
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        load(step);
        leaf.set_mask(place.count, false);
        push<RowKind>(levels, state_of_leaf<RowKind>(leaf, [](int) { return 0; }), {step, 0}, team);
    }
    const RowState state = merge_row(levels.load(more.levels), team, more);

    const sp_finish finish = finish_at(args, args.targets[0], args.strides, 0, own_row);
    const auto normalizer = Normalizer<F32>::of(state.peak, state.sum, finish.op);
#pragma unroll 1
    for (int step = steps - 1; step >= 0; step--) {
        if (step < steps - 1)
            load(step);
        SP_UNROLL
        for (int g = 0; g < SP_LEAF_GROUPS; g++)
            store_items<Item, group>(static_cast<Item *>(finish.out) + place.position_of(g * group),
                                     place.count - (g * group), [&](int i) {
                                         return share_of_item(leaf.values[(g * group) + i], normalizer,
                                                              finish.op == SP_OP_LOG_SOFTMAX);
                                     });
    }
}

#define SP_KERNEL(Item)                                                                                    \
    extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS, SP_SOFTMAX_BLOCKS) sp_softmax_##Item( \
        const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_softmax_args more) {      \
        softmax_rows<Item>(args, more);                                                                    \
    }
SP_KERNEL(F16)
SP_KERNEL(BF16)
SP_KERNEL(F32)

} // namespace SP_TARGET
