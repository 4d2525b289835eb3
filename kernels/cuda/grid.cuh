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

#include "kernels/cuda/launch.h"
#include "kernels/folds/folds.h"

namespace SP_TARGET {

inline constexpr int warp_threads = 32;
inline constexpr int block_warps = SP_BLOCK_THREADS / warp_threads;

// An item as a custom op's fold takes it. It loads itself. See custom/items.cuh.
template <class V>
inline constexpr bool is_custom_item = false;

// From sm_90 on, a launch may overlap the end of the kernel before it, which hides a microsecond or two.
// Nothing may touch global memory before this.
SP_INLINE void wait_for_earlier_work() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

SP_INLINE void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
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

// Any partial as plain words, for shuffles and for memory.
template <class Fold>
struct Words {
    static constexpr int count = (sizeof(typename Fold::State) + 7) / 8;
    U64 state[count];
    U64 items;

    SP_INLINE static Words of(const Partial<Fold> &partial) {
        Words words = {{}, partial.count};
        memcpy(words.state, &partial.state, sizeof partial.state);
        return words;
    }
    // The partial in which each word is read(word). Unless `with_count`, its count is zero.
    template <class Read>
    SP_INLINE Partial<Fold> partial(Read read, bool with_count = true) const {
        U64 words[count];
        SP_UNROLL
        for (int i = 0; i < count; i++)
            words[i] = read(state[i]);
        Partial<Fold> partial;
        memcpy(&partial.state, words, sizeof partial.state);
        partial.count = with_count ? read(items) : 0;
        return partial;
    }
};

// Lane 0 gets the merge of the first `lanes`.
template <class Fold>
SP_INLINE Partial<Fold> merge_lanes(Partial<Fold> partial, int lanes, bool with_count) {
#pragma unroll 1
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        partial = partial + Words<Fold>::of(partial).partial(
                                [&](U64 word) { return __shfl_down_sync(~0U, word, distance); }, with_count);
    return partial;
}

// Thread 0 gets the merge of all.
template <class Fold>
SP_INLINE Partial<Fold> merge_block(Partial<Fold> partial, bool with_count) {
    __shared__ Words<Fold> of_warp[block_warps];
    partial = merge_lanes(partial, warp_threads, with_count);
    if (threadIdx.x % warp_threads == 0)
        of_warp[threadIdx.x / warp_threads] = Words<Fold>::of(partial);
    __syncthreads();
    if (threadIdx.x >= warp_threads)
        return partial;
    return merge_lanes(of_warp[threadIdx.x % block_warps].partial([](U64 word) { return word; }), block_warps,
                       with_count);
}

// True in every thread of the block that arrives last, which then sees what all the others wrote.
SP_INLINE bool arrives_last(sp_scratch_counters *counters) {
    bool is_last = false;
    if (threadIdx.x == 0) {
        U32 ticket = 0;
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(ticket)
                     : "l"(&counters->ticket), "r"(gridDim.x - 1)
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

template <class Fold>
SP_INLINE void finish_grid(Partial<Fold> partial, const sp_whole_args &args) {
    auto *counters = reinterpret_cast<sp_scratch_counters *>(args.scratch.counters);
    auto *of_block = reinterpret_cast<Words<Fold> *>(args.scratch.partials);
    const bool counts_items = !is_integer<typename Fold::Value> && args.skip_nan; // else it is known
    // A loop, so that the code of merge_block is there once.
#pragma unroll 1
    for (bool has_all = gridDim.x == 1;; has_all = true) {
        partial = merge_block(partial, counts_items);
        if (has_all)
            break;
        if (threadIdx.x == 0)
            of_block[block_number(args.scratch)] = Words<Fold>::of(partial);
        if (!arrives_last(counters))
            return;
        static_assert(SP_SCRATCH_BYTES / SP_PARTIAL_BYTES(SP_FOLD_Sum, SP_TYPE_F32) <= SP_BLOCK_THREADS);
        partial = Partial<Fold>::none();
        if (threadIdx.x < gridDim.x)
            partial = of_block[threadIdx.x].partial([](const U64 &word) { return __ldcg(&word); });
    }
    if (threadIdx.x != 0)
        return;
    Fold::finish(partial.state, counts_items ? partial.count : args.count, args.finish);
    release_scratch(args.scratch);
}

} // namespace SP_TARGET

#endif
