// Brings together the partial results of threads: in a warp, in a block, or anywhere in the grid.
#ifndef SP_KERNELS_CUDA_GROUPED_MERGE_CUH
#define SP_KERNELS_CUDA_GROUPED_MERGE_CUH

#include "kernels/cuda/exact/fold.cuh"
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/grouped/arguments.h"

namespace SP_TARGET {

// A partial as an array of words.
template <class Fold>
struct PartialWords {
    static constexpr int size = sizeof(Partial<Fold>) / sizeof(U64);
    U64 words[size];

    SP_INLINE static PartialWords of(const Partial<Fold> &partial) { return bit_cast<PartialWords>(partial); }
    SP_INLINE Partial<Fold> open() const { return bit_cast<Partial<Fold>>(*this); }
};

// The partial of the thread `distance` further on. The whole warp calls it.
template <class Fold>
SP_INLINE Partial<Fold> from_lane_ahead(const Partial<Fold> &partial, int distance) {
    auto ours = PartialWords<Fold>::of(partial);
    SP_UNROLL
    for (U64 &word : ours.words)
        word = __shfl_down_sync(~0U, word, distance);
    return ours.open();
}

// The same at any distance. The whole block calls it.
template <class Fold>
SP_INLINE Partial<Fold> from_thread_ahead(const Partial<Fold> &partial, int distance) {
    constexpr int size = PartialWords<Fold>::size;
    constexpr int room = size < 6 ? size : 6;
    __shared__ U64 shelf[room][SP_BLOCK_THREADS];
    auto ours = PartialWords<Fold>::of(partial);
    SP_UNROLL
    for (int first = 0; first < size; first += room) {
        SP_UNROLL
        for (int i = 0; i < room && first + i < size; i++)
            shelf[i][threadIdx.x] = ours.words[first + i];
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < room && first + i < size; i++)
            ours.words[first + i] = shelf[i][(threadIdx.x + distance) % SP_BLOCK_THREADS];
        __syncthreads();
    }
    return ours.open();
}

// Those that `take` merge the partial of the thread `distance` further on. The whole warp calls it, or the
// whole block unless that thread `is_in_warp`.
template <class Fold>
SP_INLINE void merge_ahead(Partial<Fold> &partial, int distance, bool takes, bool is_in_warp) {
    if constexpr (is_exact<Fold>) {
        if (is_in_warp) {
            const U64 count = __shfl_down_sync(~0U, partial.count, distance);
            partial.count += takes ? count : 0;
            Fold::merge_lane_ahead(partial.state, distance, takes);
            return;
        }
    }
    const auto ahead = !is_exact<Fold> && is_in_warp ? from_lane_ahead(partial, distance)
                                                     : from_thread_ahead(partial, distance);
    if (takes)
        partial = partial + ahead;
}

// Whether `rank`, of `lanes`, takes in the one `distance` ahead at this level of a binary tree.
SP_INLINE bool takes_in(int rank, int distance, int lanes) {
    return (rank & ((2 * distance) - 1)) == 0 && rank + distance < lanes;
}

enum Ticket : U32 { ticket_taken = 1, ticket_filled = 2 };

SP_INLINE U32 take_ticket(U32 *ticket) {
    U32 before = 0;
    asm volatile("atom.acquire.gpu.global.or.b32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(ticket), "r"(U32(ticket_taken))
                 : "memory");
    return before;
}

SP_INLINE void mark_filled(U32 *ticket) {
    asm volatile("red.release.gpu.global.or.b32 [%0], %1;" ::"l"(ticket), "r"(U32(ticket_filled)) : "memory");
}

// Workers `first` to `last` each hold a part of one result, and each calls this from one thread. True in
// the one that ends up with the whole.
//
// They merge as a binary tree over the workers' numbers, so the bits do not depend on who is quickest.
// A node is named by the boundary between its halves. The half that gets there first leaves its part
// and is done. The other waits at most for that write, never for a thread that has yet to start.
template <class Fold>
SP_INLINE bool merge_workers(Partial<Fold> &partial, const sp_merge_nodes &merge, I64 column, int first,
                             int worker, int last) {
#pragma unroll 1
    for (int half = 1; half <= (first ^ last); half *= 2) {
        const int boundary = (worker & -half) | half;
        if (boundary <= first || boundary > last)
            continue;
        const I64 node = ((boundary - 1) * merge.width) + column;
        auto ours = PartialWords<Fold>::of(partial);
        U32 ticket = take_ticket(&merge.tickets[node]);
        if (ticket == 0) {
            SP_UNROLL
            for (int i = 0; i < ours.size; i++)
                merge.words[(i * merge.nodes) + node] = ours.words[i];
            mark_filled(&merge.tickets[node]);
            return false;
        }
        while (!(ticket & ticket_filled))
            ticket = take_ticket(&merge.tickets[node]);
        auto later = ours;
        SP_UNROLL
        for (int i = 0; i < ours.size; i++) {
            const U64 theirs = __ldcg(&merge.words[(i * merge.nodes) + node]);
            later.words[i] = worker < boundary ? theirs : ours.words[i];
            ours.words[i] = worker < boundary ? ours.words[i] : theirs;
        }
        partial = ours.open() + later.open();
    }
    return true;
}

} // namespace SP_TARGET

#endif
