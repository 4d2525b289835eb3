// From each thread's partial result to the caller's output, in the same launch.
//
// A block merges its threads with shuffles, writes its partial to scratch memory and takes a ticket. The
// block that draws the last ticket merges the partials by their index. Which block that is varies, but
// the tree does not, so neither do the bits.
//
// Instances of one graph may run at once, with the same arguments and so the same scratch memory. Their
// blocks take turns: in the order in which they start, each gridDim.x of them make one reduction, whichever
// launches they belong to, and wait for the turn before. A block waits only for blocks that have started,
// so this cannot deadlock. A launch that is not a turn by itself has a block in a later turn than its
// first, so no launch ends before a result has been written.
#ifndef SP_KERNELS_CUDA_GRID_CUH
#define SP_KERNELS_CUDA_GRID_CUH

#include "kernels/cuda/tree.cuh"

namespace SP_TARGET {

// From sm_90 on, a launch may overlap the end of the kernel before it, which hides a microsecond or two.
// Nothing may touch global memory before this.
SP_INLINE void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Volatile, so that the place holds no register while the items are read.
SP_INLINE volatile U32 &place_in_turn() {
    __shared__ U32 place;
    return place;
}

// Which of a reduction's blocks this is, once it has waited for its turn.
SP_INLINE U32 block_number(const sp_scratch &scratch) {
    if (scratch.takes_turns)
        return place_in_turn();
    return blockIdx.x;
}

// The whole block calls this.
SP_INLINE void wait_for_turn(const sp_scratch &scratch) {
    if (!scratch.takes_turns)
        return;
    if (threadIdx.x == 0) {
        auto *counters = reinterpret_cast<sp_scratch_counters *>(scratch.counters);
        const U32 arrival = atomicAdd(&counters->started, 1U);
        U32 retired = 0;
        do {
            asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                         : "=r"(retired)
                         : "l"(&counters->retired)
                         : "memory");
        } while (arrival - retired >= gridDim.x);
        place_in_turn() = arrival - retired;
    }
    __syncthreads();
}

// Lane 0 gets the merge of the first 2^bits. `levels` are as for Team::bit_at.
template <class Fold>
SP_INLINE Partial<Fold> merge_lanes(Partial<Fold> partial, int bits, int levels, bool with_count) {
    int distance = Team{0, bits, 1}.bit_at(levels);
#pragma unroll 1
    for (int left = bits; left > 0; left--, distance = 2 * distance == 1 << bits ? 1 : 2 * distance) {
        partial.state = Fold::merge(partial.state, from_lane_ahead(partial.state, distance));
        if (with_count)
            partial.count += __shfl_down_sync(~0U, partial.count, distance);
    }
    return partial;
}

// Lane 0 gets the merge of all.
template <class Fold>
SP_INLINE Partial<Fold> merge_warps(const Words<Partial<Fold>> (&of_warp)[block_warps], bool with_count) {
    static_assert(block_warps == 1 << 4);
    return merge_lanes(of_warp[threadIdx.x % block_warps].open(), 4, 0, with_count);
}

// Thread 0 gets the merge of all.
template <class Fold>
SP_INLINE Partial<Fold> merge_whole_block(Partial<Fold> partial, bool with_count) {
    __shared__ Words<Partial<Fold>> of_warp[block_warps];
    partial = merge_lanes(partial, 5, 0, with_count);
    if (lane() == 0)
        of_warp[threadIdx.x / warp_threads] = Words<Partial<Fold>>::of(partial);
    __syncthreads();
    return threadIdx.x < warp_threads ? merge_warps(of_warp, with_count) : partial;
}

// True in every thread of the block that arrives last, which then sees what all the others wrote.
SP_INLINE bool arrives_last(U32 *tickets) {
    bool is_last = false;
    if (threadIdx.x == 0) {
        U32 ticket = 0;
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(ticket)
                     : "l"(tickets), "r"(gridDim.x - 1)
                     : "memory");
        is_last = ticket == gridDim.x - 1;
    }
    return __syncthreads_or(is_last) != 0;
}

// For the thread that has written the result.
SP_INLINE void release_scratch(const sp_scratch &scratch) {
    auto *counters = reinterpret_cast<sp_scratch_counters *>(scratch.counters);
    if (scratch.counts_finish)
        asm volatile("red.relaxed.gpu.global.add.u64 [%0], 1;" ::"l"(&counters->finished) : "memory");
    if (scratch.takes_turns)
        asm volatile("red.release.gpu.global.add.u32 [%0], %1;" ::"l"(&counters->retired), "r"(gridDim.x)
                     : "memory");
}

// The partials that this thread of the last block merges: one, or several adjacent ones.
template <bool HasMany, class Fold>
SP_INLINE Partial<Fold> from_units(const Words<Partial<Fold>> *of_unit, U32 units) {
    constexpr int most = SP_MOST_WHOLE_UNITS / SP_BLOCK_THREADS;
    const auto partial_of = [&](U32 unit) {
        auto all = Words<Partial<Fold>>::of(Partial<Fold>::none());
        SP_UNROLL
        for (int i = 0; i < all.size; i++)
            all.words[i] = unit < units ? __ldcg(&of_unit[unit].words[i]) : all.words[i];
        return all.open();
    };
    if (!HasMany || units <= SP_BLOCK_THREADS)
        return partial_of(threadIdx.x);
    return tree<most>([&](int i) { return partial_of((threadIdx.x * most) + i); }, Plus());
}

template <class Fold>
SP_INLINE bool counts_items(const sp_whole_args &args) {
    return !is_integer<typename Fold::Value> && args.skip_nan; // else the count is known
}

// A thread has the partial of `unit`, unless that is past the last. `HasMany` allows several for each block.
template <bool HasMany, class Fold>
SP_INLINE void finish_units(Partial<Fold> partial, U32 unit, const sp_whole_args &args) {
    if (args.units > 1) {
        auto *of_unit = reinterpret_cast<Words<Partial<Fold>> *>(args.scratch.partials);
        if (unit < args.units)
            of_unit[unit] = Words<Partial<Fold>>::of(partial);
        if (HasMany && args.units > gridDim.x)
            __syncthreads();
        if (!arrives_last(&reinterpret_cast<sp_scratch_counters *>(args.scratch.counters)->ticket))
            return;
        partial = merge_whole_block(from_units<HasMany>(of_unit, args.units), counts_items<Fold>(args));
    }
    if (threadIdx.x != 0)
        return;
    Fold::finish(partial.state, counts_items<Fold>(args) ? partial.count : args.count, args.finish);
    release_scratch(args.scratch);
}

// Each thread has a partial, and each block is a unit.
template <class Fold>
SP_INLINE void finish_grid(Partial<Fold> partial, const sp_whole_args &args) {
    finish_units<false>(merge_whole_block(partial, counts_items<Fold>(args)),
                        threadIdx.x == 0 ? block_number(args.scratch) : args.units, args);
}

} // namespace SP_TARGET

#endif
