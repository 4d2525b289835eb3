// The kernel for segments, and for keys once they are sorted.
//
// Each row costs one unit and each segment a batch's worth, and every warp is a worker with an equal
// share of the total. So a million tiny segments and one huge one keep the GPU equally busy. A worker
// goes through its share in rounds, giving each segment as many lanes as it has batches. Only long
// segments are cut between workers, who then merge. Rows with several items get `columns` adjacent lanes
// in place of each one, and wider rows have a set of workers for each tile of columns.
//
// Offsets are checked as they are used, and a worker stops at a bad one. Every segment is some worker's
// whatever the offsets hold, so none goes unchecked. The last block then spoils every result.
#ifndef SP_KERNELS_CUDA_GROUPED_PIECES_CUH
#define SP_KERNELS_CUDA_GROUPED_PIECES_CUH

#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/grouped/masked.cuh"
#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/spoil.cuh"

namespace SP_TARGET {

struct Rows {
    I64 begin, end;
};

// One worker's part of the cost. N is the cost of a segment.
template <int N>
struct Share {
    I64 first_row; // of the first segment
    I64 size;
    int worker;

    SP_INLINE I64 cost_at(I64 row, I64 segment) const { return row - first_row + (segment * N); }
    SP_INLINE bool may_cut(Rows rows) const {
        return rows.end - rows.begin > max(size / 8, I64(warp_threads) * N);
    }
    SP_INLINE Rows own_part(Rows rows, I64 segment) const {
        if (!may_cut(rows))
            return rows;
        const I64 start = (worker * size) - cost_at(0, segment);
        return {max(rows.begin, start), min(rows.end, start + size)};
    }
};

SP_OUTLINE I64 offset_within(const sp_labels &offsets, I64 position, I64 rows) {
    return min(max(load_label(offsets, position), I64(0)), rows);
}

SP_INLINE Rows rows_of(const sp_labels &offsets, I64 segment) {
    I64 bounds[2];
    load_labels(offsets, segment, 1, 2, bounds);
    return {bounds[0], bounds[1]};
}

// The segments that start within the share, and the one before them if it is cut. Each half of the warp
// searches for one end, sixteen probes at a time.
template <int N>
SP_INLINE Rows find_segments(const Share<N> &share, const sp_pieces_args &pieces, I64 rows) {
    const int lane = int(threadIdx.x % warp_threads);
    const int boundary = share.worker + (lane / 16);
    I64 low = boundary == pieces.workers ? pieces.segments : 0;
    I64 high = boundary == 0 ? 0 : pieces.segments;
    while (__any_sync(~0U, low < high)) {
        const I64 step = ((high - low) >> 4) + 1;
        const I64 probe = low + (((lane % 16) + 1) * step) - 1;
        const bool is_before = probe < high && share.cost_at(offset_within(pieces.offsets, probe, rows),
                                                             probe) < boundary * share.size;
        low += (__ffs(int(~(__ballot_sync(~0U, is_before) >> (lane & 16)))) - 1) * step;
        high = min(high, low + step - 1);
    }
    Rows found = {__shfl_sync(~0U, low, 0), __shfl_sync(~0U, low, 16)};
    if (found.begin > 0) {
        const Rows before = {offset_within(pieces.offsets, found.begin - 1, rows),
                             offset_within(pieces.offsets, found.begin, rows)};
        const Rows own = share.own_part(before, found.begin - 1);
        found.begin -= share.may_cut(before) && own.begin < own.end;
    }
    return found;
}

// What a round gives to one slot of a warp.
struct Assignment {
    int taken;   // the segments in the round
    int segment; // among those, or `taken` and up for none
    int rank, lanes;
};

SP_INLINE U32 or_across_warp(U32 bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(~0U, bits);
#else
    for (int distance = 1; distance < warp_threads; distance *= 2)
        bits |= __shfl_xor_sync(~0U, bits, distance);
    return bits;
#endif
}

// Lane i wants `wanted` slots, at least one, for the round's segment i. They are served in order, while
// `slots` last.
SP_INLINE Assignment assign_slots(int wanted, int slot, int slots) {
    int upto = wanted;
    SP_UNROLL
    for (int distance = 1; distance < warp_threads; distance *= 2) {
        const int before = __shfl_up_sync(~0U, upto, distance);
        upto += int(threadIdx.x % warp_threads) >= distance ? before : 0;
    }
    // The first slots of the segments, up to this slot, from the top bit down.
    const U32 firsts = or_across_warp(__funnelshift_lc(0, 1, upto - wanted)) << (31 - slot);
    const int segment = __popc(firsts) - 1;
    return {__popc(__ballot_sync(~0U, upto <= slots)), segment, __clz(int(firsts)),
            __shfl_sync(~0U, wanted, segment)};
}

// Whether the offsets count the rows of segments that are laid end to end. See custom/bounds.cuh.
template <class Fold>
inline constexpr bool has_shifts = false;
// Whether every row up to the source's extent is in memory.
template <class Fold>
inline constexpr bool may_prefetch = true;

// These two add every `assigned.lanes`th row of the column that starts at `column`.
template <class Fold>
SP_INLINE void add_rows(Partial<Fold> &partial, const char *column, Rows rows, const Assignment &assigned,
                        int slots, const sp_grouped_args &args) {
    using V = typename Fold::Value;
    constexpr int size = batch_items<V>;
    const I64 stride = args.source.stride;
    const I64 first_row = rows.begin + assigned.rank;
    // Short segments wait for their offsets and then for their rows, so the rows are sent for early.
    const I64 ahead = rows.begin + U32((slots + assigned.rank) * size);
    if (may_prefetch<Fold> && rows.end - rows.begin < 16 * size && ahead < args.source.extent)
        prefetch(column + (ahead * stride));
    Strided batch = {column + (first_row * stride), U32(assigned.lanes) * stride};
#pragma unroll 1
    for (I64 left = rows.end - first_row; left > 0;
         left -= assigned.lanes * size, batch.at += batch.stride * size) {
        const int count = items_within<size>(left, assigned.lanes);
        V values[size];
        load_items(sp_type(args.source.item), batch, count, values);
        add_batch(
            partial, values, count, [&](int i) { return rows.end - left + (i * assigned.lanes); }, args);
    }
}

template <class Fold>
SP_INLINE void add_sorted_rows(Partial<Fold> &partial, const char *column, Rows rows,
                               const Assignment &assigned, const sp_grouped_args &args,
                               const sp_keyed_row *order) {
    using V = typename Fold::Value;
    constexpr int size = batch_items<V>;
#pragma unroll 1
    for (I64 row = rows.begin + assigned.rank; row < rows.end; row += assigned.lanes * size) {
        const int count = items_within<size>(rows.end - row, assigned.lanes);
        U32 sorted[size];
        load_items(
            SP_TYPE_U32,
            Strided{reinterpret_cast<const char *>(&order[row].row), I64(assigned.lanes * sizeof *order)},
            count, sorted);
        V values[size];
        load_items(
            sp_type(args.source.item), [&](int i) { return column + (sorted[i] * args.source.stride); },
            count, values);
        add_batch(
            partial, values, count, [&](int i) { return I64(order[row + (i * assigned.lanes)].row); }, args);
    }
}

// The limits matter only where some offset is bad.
template <class Fold, int N>
SP_INLINE bool merge_over_segment(Partial<Fold> &partial, const Share<N> &share, I64 segment, I64 place,
                                  const sp_grouped_args &args, const sp_pieces_args &pieces) {
    const auto worker_at = [&](int end) {
        return share.cost_at(offset_within(pieces.offsets, segment + end, args.source.extent) - end,
                             segment) /
               share.size;
    };
    const int first = int(min(max(worker_at(0), I64(0)), I64(share.worker)));
    const int last = int(min(max(worker_at(1), I64(share.worker)), pieces.workers - 1));
    return merge_workers(partial, args.merge, place, first, share.worker, last);
}

// A thread's place in the rows. `IsPlain` says that they are single items and not sorted.
template <bool IsPlain>
struct Column {
    int columns, slots, slot;
    I64 place;
    bool exists;
    const char *first;

    SP_INLINE Column(I64 tile, const sp_grouped_args &args)
        : columns(IsPlain ? 1 : args.columns), slots(IsPlain ? warp_threads : args.lanes),
          slot(min(int(threadIdx.x % warp_threads) / columns, warp_threads - 1)),
          place(IsPlain ? 0 : (tile * columns) + (threadIdx.x % warp_threads % columns)),
          exists(IsPlain || (slot < slots && place < args.kept_count)),
          first(static_cast<const char *>(args.source.in) + (IsPlain ? 0 : offset_of_place(args, place))) {}
};

// A lane's work in one round.
struct Turn {
    Assignment assigned;
    Rows rows;
    bool is_cut;
};

// Lane i has examined the round's segment i, of `left`, and found `whole`.
template <int N, bool IsPlain>
SP_INLINE Turn share_out(Rows whole, I64 examined, int left, const Share<N> &share,
                         const Column<IsPlain> &column) {
    const int lane = int(threadIdx.x % warp_threads);
    const int length = int(min(whole.end - whole.begin, I64(INT32_MAX)));
    if (column.columns == 1 && !__any_sync(~0U, length > N))
        return {{left, lane, 0, 1}, whole, false};
    Rows own = whole;
    int wanted = int(U32(min(max(length, 1), column.slots * N) + N - 1) / N);
    U32 are_cut = 0;
    if (__any_sync(~0U, length >= 16 * N)) {
        own = share.own_part(whole, examined);
        const I64 rows = own.end - own.begin;
        are_cut = __ballot_sync(~0U, rows != whole.end - whole.begin);
        wanted = int(min(max((rows + N - 1) / N, I64(1)), I64(column.slots)));
        // Four long segments of like lengths share a round, which spares three quarters of its cost.
        const U32 are_long = __ballot_sync(~0U, lane < left && rows >= 16 * N && rows <= 64 * N);
        if (column.columns == 1 && (are_long & 0xf) == 0xf && lane < 4)
            wanted = warp_threads / 4;
    }
    const Assignment assigned =
        assign_slots(lane < left ? wanted : warp_threads + 1, column.slot, column.slots);
    return {assigned,
            {__shfl_sync(~0U, own.begin, assigned.segment), __shfl_sync(~0U, own.end, assigned.segment)},
            ((are_cut >> assigned.segment) & 1) != 0};
}

template <class Fold, bool IsPlain>
SP_INLINE void work_through_share(const sp_grouped_args &args, const sp_pieces_args &pieces) {
    constexpr int size = batch_items<typename Fold::Value>;
    const I64 all_rows = args.source.extent;
    const I64 warp = (I64(blockIdx.x) * block_warps) + (threadIdx.x / warp_threads);
    Share<size> share = {offset_within(pieces.offsets, 0, all_rows), 0,
                         int(IsPlain ? warp : warp / pieces.column_tiles)};
    // The vote tells the compiler that the warp stays together, which spares registers.
    if (__any_sync(~0U, share.worker >= pieces.workers))
        return;
    const I64 last_row = max(offset_within(pieces.offsets, pieces.segments, all_rows), share.first_row);
    share.size = (share.cost_at(last_row, pieces.segments) / pieces.workers) + 1;
    const Column<IsPlain> column(warp - (share.worker * pieces.column_tiles), args);

#pragma unroll 1
    for (Rows segments = find_segments(share, pieces, all_rows); segments.begin < segments.end;) {
        const int left = int(min(segments.end - segments.begin, I64(3 * warp_threads)));
        const I64 examined = segments.begin + min(int(threadIdx.x % warp_threads), left - 1);
        const Rows whole = rows_of(pieces.offsets, examined);
        if (left == 3 * warp_threads)
            prefetch(static_cast<const char *>(pieces.offsets.first) +
                     ((examined + (2 * warp_threads)) * pieces.offsets.stride));
        const bool is_bad = U64(whole.begin) > U64(whole.end) || U64(whole.end) > U64(all_rows);
        if (__any_sync(~0U, is_bad)) {
            if (is_bad)
                report_offsets(args.fault, pieces.offsets, examined, whole.begin, whole.end, all_rows);
            return;
        }
        const auto [assigned, rows, is_cut] =
            share_out(whole, examined, min(left, warp_threads), share, column);
        const bool is_assigned = column.exists && assigned.segment < assigned.taken;

        auto partial = Partial<Fold>::none();
        if (is_assigned && has_shifts<Fold>)
            add_rows(partial,
                     column.first + (pieces.shifts[segments.begin + assigned.segment] * args.source.stride),
                     rows, assigned, column.slots, args);
        else if (is_assigned && !IsPlain && pieces.order)
            add_sorted_rows(partial, column.first, rows, assigned, args, pieces.order);
        else if (is_assigned)
            add_rows(partial, column.first, rows, assigned, column.slots, args);
#pragma unroll 1
        for (int distance = 1; __any_sync(~0U, is_assigned && distance < assigned.lanes); distance *= 2)
            merge_ahead(partial, distance * column.columns, takes_in(assigned.rank, distance, assigned.lanes),
                        true);
        const I64 segment = segments.begin + assigned.segment;
        if (is_assigned && assigned.rank == 0 &&
            (!is_cut || merge_over_segment(partial, share, segment, column.place, args, pieces)))
            write_results<IsPlain>(partial, args, segment, column.place, rows.begin == rows.end);
        segments.begin += assigned.taken;
    }
}

// For the cheapest folds, the rounds are most of the cost, so they have a second copy for the common case.
template <class Fold>
SP_INLINE void reduce_pieces(const sp_grouped_args &args, const sp_pieces_args &pieces) {
    using V = typename Fold::Value;
    constexpr bool is_cheap = is_same<Fold, Sum<V>> || is_same<Fold, Min<V>> || is_same<Fold, Max<V>>;
    if (is_cheap && is_float<V> && args.kept_count == 1 && !pieces.order)
        work_through_share<Fold, is_cheap && is_float<V>>(args, pieces);
    else
        work_through_share<Fold, false>(args, pieces);
    if (must_spoil(args.fault))
        for_each_result(args, pieces.segments,
                        [&](I64 segment, I64 place) { spoil_result(args, segment, place); });
}

} // namespace SP_TARGET

#endif
