// Turns a custom op's segments, which may overlap and come in any order, into offsets for pieces.cuh.
//
// The offsets count the rows as if the segments lay end to end, so the work is still shared out by rows. A
// segment's shift leads back to its true rows. Each block takes a run of segments. One launch adds up each
// run's lengths, and the next starts each run from the total of those before it.
#ifndef SP_KERNELS_CUDA_CUSTOM_BOUNDS_CUH
#define SP_KERNELS_CUDA_CUSTOM_BOUNDS_CUH

#include "kernels/cuda/grouped/pieces.cuh"

namespace SP_TARGET {

// A bad segment is reported, and counts as empty.
template <class Bounds>
SP_INLINE Rows checked_bounds(I64 segment, const sp_bounds_args &args, const sp_fault_line &line) {
    long long begin = 0;
    long long end = 0;
    Bounds::sp_call(segment, &begin, &end);
    if (begin >= end)
        return {0, 0};
    if (begin >= 0 && end <= args.rows)
        return {begin, end};
    report_fault(line, {}, SP_FAULT_BOUND, segment, begin < 0 ? begin : end, args.rows);
    return {0, 0};
}

struct RunningSum {
    I64 before, all; // of the threads before this one, and of the whole block
};

SP_INLINE RunningSum sum_over_block(I64 own) {
    __shared__ I64 of_warp[block_warps];
    const int warp = int(threadIdx.x / warp_threads);
    I64 upto = own;
    SP_UNROLL
    for (int distance = 1; distance < warp_threads; distance *= 2) {
        const I64 before = __shfl_up_sync(~0U, upto, distance);
        upto += int(threadIdx.x % warp_threads) >= distance ? before : 0;
    }
    if (threadIdx.x % warp_threads == warp_threads - 1)
        of_warp[warp] = upto;
    __syncthreads();
    RunningSum sum = {upto - own, 0};
    SP_UNROLL
    for (int other = 0; other < block_warps; other++) {
        sum.before += other < warp ? of_warp[other] : 0;
        sum.all += of_warp[other];
    }
    __syncthreads();
    return sum;
}

// There are no more blocks than one has threads.
template <class Bounds>
SP_INLINE void lay_end_to_end(const sp_bounds_args &args, const sp_fault_line &line) {
    const I64 first = blockIdx.x * args.block_segments;
    const I64 end = min(first + args.block_segments, args.segments);
    I64 total = sum_over_block(args.offsets && threadIdx.x < blockIdx.x ? args.totals[threadIdx.x] : 0).all;
#pragma unroll 1
    for (I64 round = first; round < end; round += SP_BLOCK_THREADS) {
        const I64 segment = round + threadIdx.x;
        const Rows rows = segment < end ? checked_bounds<Bounds>(segment, args, line) : Rows{0, 0};
        const RunningSum sum = sum_over_block(rows.end - rows.begin);
        if (args.offsets && segment < end) {
            args.offsets[segment] = total + sum.before;
            args.shifts[segment] = rows.begin - (total + sum.before);
        }
        total += sum.all;
    }
    if (threadIdx.x == 0 && !args.offsets)
        args.totals[blockIdx.x] = total;
    if (threadIdx.x == 0 && args.offsets && blockIdx.x == gridDim.x - 1)
        args.offsets[args.segments] = total;
}

} // namespace SP_TARGET

#endif
