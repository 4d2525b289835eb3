// Gets rows.cu its work in one plain form, and checks the offsets and the index on the way. In that kernel,
// each of these loads would wait for the one before it, and come again for every tile of columns.
#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/grouped/labels.cuh"

namespace SP_TARGET {

// Adjacent threads take the heads of one position, whose weights are likely to be adjacent too.
SP_INLINE void fill_slots(const sp_row_slots_args &args) {
    constexpr int size = SP_ROWS_LOOKED_UP_BY_A_THREAD;
    const I64 first = (I64(blockIdx.x) * SP_GROUPED_THREADS * size) + threadIdx.x;
    const int heads = args.to.heads;
    const int count = items_within<size>((args.rows * heads) - first, SP_GROUPED_THREADS);
    I64 rows[size];
    I64 named[size];
    I64 weight_offsets[size];
    I64 places[size];
    F32 weights[size];
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        const I64 slot = first + (i * SP_GROUPED_THREADS);
        const I64 position = heads == 1 ? slot : slot / heads;
        const I64 head = slot - (position * heads);
        const I64 segment = args.offsets.first ? 0 : U32(position) / U32(args.offsets.stride);
        named[i] = rows[i] = args.order && i < count ? __ldg(args.order + position) : position;
        weight_offsets[i] = ((head + segment) * args.weight_outer_stride) -
                            (segment * args.offsets.stride * args.weight_stride);
        places[i] = (head * args.rows) + position;
        weights[i] = 1;
    }
    const auto in = [&](const void *start, I64 stride) {
        return
            [&rows, start, stride](int i) { return static_cast<const char *>(start) + (rows[i] * stride); };
    };
    if (args.pairs) {
        U64 pairs[size];
        load_as<U64>(in(args.pairs, sizeof *args.pairs), count, pairs);
        SP_UNROLL
        for (int i = 0; i < size; i++)
            if (i < count)
                args.to.slots[places[i]] = bit_cast<sp_row_slot>(pairs[i]);
        return;
    }
    if (args.weights)
        load_items(
            args.weight_type,
            [&](int i) { return in(args.weights, args.weight_stride)(i) + weight_offsets[i]; }, count,
            weights);
    if (args.index.first)
        load_labels_at(args.index, rows, count, named);
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        if (i >= count)
            continue;
        if (args.index.first && U64(named[i]) >= U64(args.source_rows))
            report_fault(args.fault, args.index, SP_FAULT_ROW, rows[i], named[i], args.source_rows);
        args.to.slots[places[i]] = {U32(named[i]), weights[i]};
    }
}

SP_INLINE I64 offset_of(const sp_row_slots_args &args, I64 segment) {
    return args.offsets.first ? load_label(args.offsets, segment) : segment * args.offsets.stride;
}

SP_INLINE void copy_offset(const sp_row_slots_args &args, I64 segment) {
    const I64 begin = offset_of(args, segment);
    const I64 end = offset_of(args, min(segment + 1, I64(args.to.segments)));
    if (segment < args.to.segments && (U64(begin) > U64(end) || U64(end) > U64(args.rows)))
        report_offsets(args.fault, args.offsets, segment, begin, end, args.rows);
    args.to.offsets[segment] = int(begin);
    args.to.left_over[segment] = 0;
}

SP_INLINE void find_first_segment(const sp_row_slots_args &args, I64 window) {
    int low = 0;
#pragma unroll 1
    for (int count = args.to.segments; count > 1; count -= count / 2) {
        const int probe = low + (count / 2);
        low = U64(offset_of(args, probe)) + probe <= U64(window) << args.to.chunk_bits ? probe : low;
    }
    args.to.first_segments[window] = low;
}

extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS)
    sp_row_slots(const __grid_constant__ sp_row_slots_args args) {
    const I64 thread = (I64(blockIdx.x) * SP_GROUPED_THREADS) + threadIdx.x;
    fill_slots(args);
    if (args.to.windows > 0 && thread <= args.to.segments)
        copy_offset(args, thread);
    if (thread < args.to.windows)
        find_first_segment(args, thread);
}

} // namespace SP_TARGET
