// The kernel for segments, and for keys once they are sorted.
//
// Each row costs one unit and each segment a leaf's worth, and every warp is a worker with an equal
// share of the total. So a million tiny segments and one huge one keep the GPU equally busy. A worker
// goes through its share in rounds, giving each segment a team with a lane for each leaf, or else the whole
// warp. Long segments are cut into chunks that are subtrees, and a worker takes those that start in its
// share. Rows with several items get `columns` adjacent lanes in place of each one, and wider rows have a set
// of workers for each tile of columns.
//
// Offsets are checked as they are used, and a worker stops at a bad one. Every segment is some worker's
// whatever the offsets hold, so none goes unchecked. The last block then spoils every result.
#ifndef SP_KERNELS_CUDA_GROUPED_PIECES_CUH
#define SP_KERNELS_CUDA_GROUPED_PIECES_CUH

#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/grouped/merge.cuh"
#include "kernels/cuda/grouped/passes.cuh"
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
    int chunk_bits;

    SP_INLINE I64 cost_at(I64 row, I64 segment) const { return row - first_row + (segment * N); }
    SP_INLINE bool is_cut(Rows rows) const { return rows.end - rows.begin > I64(1) << chunk_bits; }
    SP_INLINE I64 chunks_in(I64 rows) const { return ((rows - 1) >> chunk_bits) + 1; }
    // The numbers of the segment's chunks that start in this share.
    SP_INLINE Rows own_chunks(Rows rows, I64 segment) const {
        const I64 start = (worker * size) - cost_at(rows.begin, segment);
        return {max(chunks_in(start), I64(0)), chunks_in(min(start + size, rows.end - rows.begin))};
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
    const int lane = SP_TARGET::lane();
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
        const Rows own = share.own_chunks(before, found.begin - 1);
        found.begin -= share.is_cut(before) && own.begin < own.end;
    }
    return found;
}

// What a round gives to one slot of a warp.
struct Assignment {
    int taken;   // the segments in the round
    int segment; // among those, or `taken` and up for none
    int rank, lanes;
};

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
    I64 begin;     // the first row of its segment, or of its chunk
    int rows;      // that it has from there
    int lane_bits; // of the largest team
    int steps;
};

// Lane i has examined the round's segment i, of `left`, and found `whole`. None is longer than a chunk.
template <int N, bool IsPlain>
SP_INLINE Turn share_out(Rows whole, int left, const Column<IsPlain> &column) {
    const int length = lane() < left ? int(whole.end - whole.begin) : 0;
    const int leaves = int(U32(length + N - 1) / N);
    int wanted = min(max(leaves, 1), column.slots);
    // Four long segments of like lengths share a round, which spares three quarters of its cost.
    const U32 are_long = __ballot_sync(~0U, leaves >= 16 && leaves <= 64);
    if (column.columns == 1 && (are_long & 0xf) == 0xf && lane() < 4)
        wanted = warp_threads / 4;
    const Assignment assigned =
        assign_slots(lane() < left ? wanted : warp_threads + 1, column.slot, column.slots);
    const bool is_taken = lane() < assigned.taken;
    const int lane_bits = 32 - __clz(int(or_across_warp(is_taken ? wanted - 1 : 0)));
    // Only teams that all have the same size take several steps.
    const int steps = max_across_warp(is_taken ? ((max(leaves, 1) - 1) >> lane_bits) + 1 : 1);
    return {assigned, __shfl_sync(~0U, whole.begin, assigned.segment),
            __shfl_sync(~0U, length, assigned.segment), lane_bits, steps};
}

// The same for any segments from `segment` on. A round ends before one that is cut. If that is its first, it
// has one `chunk` of it, and `next_chunk` becomes the one after that in this share, or 0.
template <int N, bool IsPlain>
SP_INLINE Turn next_turn(const Share<N> &share, const Column<IsPlain> &column, I64 segment, Rows whole,
                         int left, int &chunk, int &next_chunk) {
    if (column.columns == 1 && !__any_sync(~0U, whole.end - whole.begin > N))
        return {{min(left, warp_threads), lane(), 0, 1}, whole.begin, int(whole.end - whole.begin), 0, 1};
    const U32 are_cut = __ballot_sync(~0U, share.is_cut(whole));
    left = min(left, are_cut != 0 ? max(__ffs(int(are_cut)) - 1, 1) : warp_threads);
    if (are_cut & 1) {
        whole = {__shfl_sync(~0U, whole.begin, 0), __shfl_sync(~0U, whole.end, 0)};
        const Rows own = share.own_chunks(whole, segment);
        chunk = max(int(own.begin), next_chunk);
        next_chunk = chunk + 1 < own.end ? chunk + 1 : 0;
        // Where another offset is bad, the share may have no chunk.
        whole.begin = own.begin < own.end ? whole.begin + (I64(chunk) << share.chunk_bits) : whole.end;
        whole.end = min(whole.end, whole.begin + (I64(1) << share.chunk_bits));
    }
    return share_out<N>(whole, left, column);
}

// The operands beside a column, from the row `begin` on unless the rows are sorted.
SP_INLINE Sources sources_of(const sp_grouped_args &args, const sp_pieces_args &pieces, const char *column,
                             I64 place, I64 begin) {
    const sp_operands &operands = pieces.operands;
    Sources from =
        Sources::at(column, args.source.stride, sp_type(args.source.item), operands, args.skip_nan);
    from.first_row = pieces.order ? 0 : begin;
    from.items += operands.index.first ? 0 : from.first_row * from.stride;
    if (has_strides(operands))
        for_each_digit(args.digits, args.num_kept_digits, place,
                       [&](int d, I64 steps) { from.move(operands, d, steps); });
    return from;
}

template <bool IsPlain, class Folds>
SP_INLINE void add_turn(Folds &folds, const sp_pieces_args &pieces, const char *column, I64 kept_place,
                        const Turn &turn, int rows, const Team &team) {
    using V = typename Folds::Value;
    constexpr int size = leaf_items<V>;
    const sp_source &source = folds.args.source;
    const StridedLoader strided = {column + (turn.begin * source.stride), source.stride, turn.begin, 1};
    const GatheredLoader gathered = {column, source.stride, pieces.order + turn.begin};
    const bool is_sorted = !IsPlain && pieces.order;
    const bool has_operands = loads_operands<Folds>(pieces.operands);
    // Short segments wait for their offsets and then for their rows, so the rows are sent for early.
    const I64 ahead = turn.begin + U32(((IsPlain ? warp_threads : folds.args.lanes) + team.rank) * size);
    if (Folds::may_prefetch && !is_sorted && !has_operands && rows < 16 * size && ahead < source.extent)
        prefetch(column + (ahead * source.stride));
    const auto load_leaf = [&](LeafPlace<size> place) {
        if constexpr (Folds::loads != Loads::items) {
            if (has_operands)
                return load_for(folds, pieces.operands,
                                sources_of(folds.args, pieces, column, kept_place, turn.begin),
                                SegmentSlots<size>{place, is_sorted ? gathered.order : nullptr});
        }
        Leaf<V> leaf = {};
        if constexpr (Folds::loads != Loads::operands) {
            if (is_sorted)
                gathered.load(sp_type(source.item), place, leaf.values);
            else
                strided.load(sp_type(source.item), place, leaf.values);
            leaf.set_mask(place.count, folds.args.skip_nan);
        }
        return leaf;
    };
#pragma unroll 1
    for (Step step = {}; step.is_before_end(turn.steps); step = step.next(turn.steps)) {
        const auto place = LeafPlace<size>::of((step.number << team.bits) + team.rank, rows);
        Leaf<V> leaf = load_leaf(place);
        const auto index_of = [&](int slot) {
            return is_sorted ? gathered.index_of(place.position_of(slot))
                             : strided.index_of(place.position_of(slot));
        };
        folds.add(leaf, index_of, step, team);
    }
}

// False for a segment that rows.cu has done. The one past the last stands for any.
template <class Folds>
SP_INLINE bool is_wanted(const sp_pieces_args &pieces, I64 segment) {
    return !is_same<Folds, ExactSum<F32>> || !pieces.left_over || pieces.left_over[segment];
}

// True for the chunk that ends up with the whole segment. The limits matter only where some offset is bad.
template <class Fold, int N>
SP_INLINE bool merge_chunks(Partial<Fold> &partial, const Share<N> &share, I64 segment, int chunk, I64 place,
                            const sp_pass &pass, const sp_grouped_args &args, const sp_pieces_args &pieces) {
    const I64 begin = offset_within(pieces.offsets, segment, args.source.extent);
    const I64 last =
        share.chunks_in(offset_within(pieces.offsets, segment + 1, args.source.extent) - begin) - 1;
    const I64 first_boundary = share.cost_at(begin, segment) >> share.chunk_bits;
    return first_boundary >= 0 && first_boundary + last <= pieces.most_boundaries && chunk <= last &&
           merge_workers(partial, args.merge, pass, {first_boundary, place}, chunk, int(last));
}

template <int N>
SP_INLINE Share<N> share_of_worker(int worker, const sp_pieces_args &pieces, I64 all_rows) {
    Share<N> share = {offset_within(pieces.offsets, 0, all_rows), 0, worker, int(pieces.chunk_bits)};
    const I64 last_row = max(offset_within(pieces.offsets, pieces.segments, all_rows), share.first_row);
    const I64 cost = share.cost_at(last_row, pieces.segments);
    share.size = (cost / pieces.workers) + 1;
    while (pieces.most_boundaries > 0 && cost >> share.chunk_bits >= pieces.most_boundaries)
        share.chunk_bits++;
    return share;
}

template <class Folds, bool IsPlain>
SP_INLINE void work_through_share(const sp_grouped_args &args, const sp_pieces_args &pieces,
                                  typename Folds::Memory &memory) {
    constexpr int size = leaf_items<typename Folds::Value>;
    const I64 all_rows = args.source.extent;
    const I64 warp = (I64(blockIdx.x) * SP_GROUPED_WARPS) + warp_in_block();
    const int worker = int(IsPlain ? warp : warp / pieces.column_tiles);
    // The vote tells the compiler that the warp stays together, which spares registers.
    if (__any_sync(~0U, worker >= pieces.workers))
        return;
    const auto share = share_of_worker<size>(worker, pieces, all_rows);
    const Column<IsPlain> column(warp - (worker * pieces.column_tiles), args);

    int next_chunk = 0; // of the first segment
#pragma unroll 1
    for (Rows segments = find_segments(share, pieces, all_rows); segments.begin < segments.end;) {
        const int left = int(min(segments.end - segments.begin, I64(3 * warp_threads)));
        const I64 examined = segments.begin + min(lane(), left - 1);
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

        int chunk = -1;
        const Turn turn = next_turn(share, column, segments.begin, whole, left, chunk, next_chunk);
        const Assignment &assigned = turn.assigned;
        const I64 segment = segments.begin + assigned.segment;
        const bool is_assigned =
            column.exists && assigned.segment < assigned.taken && is_wanted<Folds>(pieces, segment);
        const Team team = {assigned.rank, turn.lane_bits, column.columns};
        const I64 shift = Folds::has_shifts && is_assigned ? pieces.shifts[segment] : 0;
        Folds folds(args, memory);
        add_turn<IsPlain>(folds, pieces, column.first + (shift * args.source.stride), column.place, turn,
                          is_assigned ? turn.rows : 0, team);
        const bool has_result = is_assigned && team.rank == 0;
        const auto write = [&](const auto &partial, const sp_pass &pass) {
            if (has_result)
                write_results<IsPlain>(partial, args, pass, segment, column.place, turn.rows == 0);
        };
        const auto merge = [&](auto &partial, const sp_pass &pass) {
            return has_result && (chunk < 0 || merge_chunks(partial, share, segment, chunk, column.place,
                                                            pass, args, pieces));
        };
        folds.finish({team, levels_of(turn.steps), is_assigned ? assigned.lanes : -1, chunk < 0}, write,
                     merge);
        segments.begin += next_chunk > 0 ? 0 : assigned.taken;
    }
}

// For the cheapest folds, the rounds are most of the cost, so they have a second copy for the common case.
template <class Folds>
SP_INLINE void reduce_pieces(const sp_grouped_args &args, const sp_pieces_args &pieces) {
    using V = typename Folds::Value;
    constexpr bool has_plain_copy = (is_float<V> && is_same<Folds, Single<SP_KIND(Sum, V)>>) ||
                                    is_same<Folds, Single<SP_KIND(Min, F32)>> ||
                                    is_same<Folds, Single<SP_KIND(Max, F32)>>;
    typename Folds::Memory memory;
    if (has_plain_copy && args.kept_count == 1 && !pieces.order)
        work_through_share<Folds, has_plain_copy>(args, pieces, memory);
    else if (is_wanted<Folds>(pieces, pieces.segments))
        work_through_share<Folds, false>(args, pieces, memory);
    if (must_spoil(args.fault))
        for_each_result(args, pieces.segments,
                        [&](I64 segment, I64 place) { spoil_result(args, segment, place); });
}

} // namespace SP_TARGET

#endif
