// The kernel for wide rows by segment or by key, which it may gather and weigh: a sparse matrix times a dense
// one.
//
// A team of adjacent lanes takes a segment, with four columns to a lane, so a row comes in whole cache lines
// and no lane needs another's sums. Each keeps eight rows in flight, and the slots of the next eight.
//
// Where the columns have weights by head, each head is a matrix of its own.
//
// A long segment is cut into chunks. Think of all segments as laid end to end, with one more position for
// each. A team takes the chunks that start in a window of one chunk's length. So no skew gives it more than
// two chunks' worth of work, and the teams of a warp go from segment to segment each at its own pace.
#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/row_folds.cuh"
#include "kernels/cuda/grouped/spoil.cuh"
#include "kernels/cuda/store.cuh"

namespace SP_TARGET {

// The batches of a team, in order.
template <class Fold>
struct WindowWalk {
    const RowsCall &call;
    int limit;

    SP_INLINE RowStep first(int window) const {
        if (window >= call.more.windows)
            return {-1};
        const int segment = call.more.first_segments[window];
        RowStep at = enter(segment, call.more.offsets[segment], call.more.offsets[segment + 1]);
        // A segment's chunks start in successive windows.
        const int chunk = at.segment < 0 ? 0 : window - ((at.begin + segment) >> call.more.chunk_bits);
        at.step = chunk * call.chunk_steps();
        if (chunk > 0 && chunk << call.more.chunk_bits >= at.rows)
            return enter(segment + 1, at.begin + at.rows, end_of_next(at));
        return at;
    }

    SP_INLINE int end_of_next(const RowStep &at) const {
        return __ldg(call.more.offsets + min(at.segment + 2, call.more.segments));
    }

    SP_INLINE bool ends_chunk(const RowStep &at) const {
        return at.step + 1 == Fold::steps_of(at.rows) || ((at.step + 1) & (call.chunk_steps() - 1)) == 0;
    }

    SP_INLINE RowStep after(const RowStep &at, int next_end) const {
        if (!ends_chunk(at))
            return {at.segment, at.begin, at.rows, at.step + 1};
        if (at.segment < 0 || at.step + 1 < Fold::steps_of(at.rows))
            return {-1};
        return enter(at.segment + 1, at.begin + at.rows, next_end);
    }

private:
    SP_INLINE RowStep enter(int segment, int begin, int end) const {
        if (segment >= call.more.segments || begin + segment >= limit)
            return {-1};
        return {segment, begin, end - begin, 0};
    }
};

SP_INLINE void write_row(const sp_grouped_args &args, const RowStep &at, int place, int count,
                         const F64 (&results)[lane_columns]) {
    const sp_target &target = args.targets[0];
    const int size = target.finish.out_size;
    char *out = static_cast<char *>(target.finish.out) + (at.segment * target.group_stride) +
                (blockIdx.y * args.strides[1]) + (I64(place) * (lane_columns * size));
    if (at.rows == 0 && target.finish.has_fill) {
#pragma unroll 1
        for (int c = 0; c < count; c++)
            store_fill(out + (c * size), size, fill_of(args, target));
        return;
    }
    with_one_of<F32, F16, BF16>(sp_type(target.finish.out_type), [&](auto zero) {
        store_items<decltype(zero), lane_columns>(out, count, [&](int c) { return results[c]; });
    });
}

// `place` counts the lanes along a row, and this one has `count` columns.
template <class Fold>
SP_INLINE void finish_chunk(const RowsCall &call, const RowStep &at, int place, int count,
                            Partial<Fold> partial) {
    static_assert(sizeof partial <= SP_ROWS_PARTIAL_BYTES);
    const sp_grouped_args &args = call.args;
    const int bits = call.more.chunk_bits;
    const int column = (place * call.more.heads) + int(blockIdx.y);
    if (at.rows > 1 << bits && !merge_workers(partial, args.merge, args.passes[0], {at.begin >> bits, column},
                                              at.step * batch_rows >> bits, (at.rows - 1) >> bits))
        return;
    F64 results[lane_columns];
    if (Fold::results(partial.state, at.rows, args.targets[0].finish, results))
        write_row(args, at, place, count, results);
    else
        call.more.left_over[at.segment] = call.more.left_over[call.more.segments] = 1;
}

template <class Fold, class Item, int VectorBytes>
SP_INLINE void reduce_window(const RowsCall &call, typename Fold::Memory &memory) {
    const sp_grouped_args &args = call.args;
    const sp_rows_args &more = call.more;
    const U32 tile = blockIdx.x / more.tile_blocks;
    const int window =
        int(((blockIdx.x % more.tile_blocks * SP_ROWS_THREADS) + threadIdx.x) >> more.lane_bits);
    const int place = int((tile << more.lane_bits) + (threadIdx.x & ((1U << more.lane_bits) - 1)));
    const int count = min(more.width - (place * lane_columns), lane_columns);
    const RowLoader<Item> loader = {static_cast<const char *>(args.source.in) +
                                        (blockIdx.y * more.head_stride) +
                                        (I64(count > 0 ? place : 0) * lane_columns * sizeof(Item)),
                                    U32(args.source.stride), count * int(sizeof(Item))};

    Fold fold(memory);
    const WindowWalk<Fold> walk = {call, (window + 1) << more.chunk_bits};
    RowStep next = walk.first(window);
    BatchSlots slots = Fold::slots_at(call, next);
    int next_end = walk.end_of_next(next);
#pragma unroll 1
    while (__any_sync(~0U, next.segment >= 0)) {
        const RowStep at = next;
        const auto batch = loader.template load<VectorBytes>(slots);
        next = walk.after(at, next_end);
        next_end = walk.end_of_next(next);
        slots = Fold::slots_at(call, next);
        fold.add(batch, call, at, loader);
        if (at.segment >= 0 && loader.bytes > 0 && walk.ends_chunk(at))
            finish_chunk<Fold>(call, at, place, loader.bytes / int(sizeof(Item)), {fold.take(call, at), 0});
    }
}

template <class Fold, class Item>
SP_INLINE void reduce_rows(const RowsCall &call) {
    const sp_grouped_args &args = call.args;
    // Earlier kernels have checked the labels and the index. Where an exact kernel follows, it does the
    // spoiling.
    if (__ldcg(args.fault.word) & SP_FAULT_FOUND) {
        if (!Fold::may_leave_over && blockIdx.x == 0)
            for_each_result(args, call.more.segments,
                            [&](I64 segment, I64 place) { spoil_result(args, segment, place); });
        return;
    }
    // With this choice inside the loop, the compiler would wait for some loads before it starts the others.
    constexpr int widest = lane_columns * sizeof(Item);
    typename Fold::Memory memory;
    if (call.more.vector_bytes == widest)
        reduce_window<Fold, Item, widest>(call, memory);
    else if (widest > 8 && call.more.vector_bytes == 8)
        reduce_window<Fold, Item, 8>(call, memory);
    else
        reduce_window<Fold, Item, 4>(call, memory);
}

#define SP_KERNEL(name, Fold, Item, blocks)                                                        \
    extern "C" __global__ void __launch_bounds__(SP_ROWS_THREADS, blocks) sp_rows_##name##_##Item( \
        const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_rows_args more) { \
        reduce_rows<Fold, Item>({args, more});                                                     \
    }
#define SP_KERNELS(Item, blocks)                     \
    SP_KERNEL(tree, TreeRows, Item, blocks)          \
    SP_KERNEL(bounded, BoundedRows, Item, blocks)    \
    SP_KERNEL(min, ExtremeRows<false>, Item, blocks) \
    SP_KERNEL(max, ExtremeRows<true>, Item, blocks)
SP_KERNELS(F16, SP_ROWS_NARROW_BLOCKS)
SP_KERNELS(BF16, SP_ROWS_NARROW_BLOCKS)
SP_KERNELS(F32, SP_ROWS_BLOCKS)

} // namespace SP_TARGET
