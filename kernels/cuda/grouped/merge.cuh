// Brings together the partial results of threads: in a block, or anywhere in the grid.
#ifndef SP_KERNELS_CUDA_GROUPED_MERGE_CUH
#define SP_KERNELS_CUDA_GROUPED_MERGE_CUH

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/tree.cuh"

namespace SP_TARGET {

inline constexpr int shelf_words = 3;

// One for all the folds of a kernel.
SP_INLINE auto &shared_shelf() {
    __shared__ U64 shelf[shelf_words][SP_GROUPED_THREADS];
    return shelf;
}

// The partial of the thread `distance` further on. The whole block calls it.
template <class Fold>
SP_INLINE Partial<Fold> from_thread_ahead(const Partial<Fold> &partial, int distance) {
    constexpr int size = Words<Partial<Fold>>::size;
    constexpr int room = shelf_words;
    auto &shelf = shared_shelf();
    auto ours = Words<Partial<Fold>>::of(partial);
    SP_UNROLL
    for (int first = 0; first < size; first += room) {
        SP_UNROLL
        for (int i = 0; i < room && first + i < size; i++)
            shelf[i][threadIdx.x] = ours.words[first + i];
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < room && first + i < size; i++)
            ours.words[first + i] = shelf[i][(threadIdx.x + distance) % SP_GROUPED_THREADS];
        __syncthreads();
    }
    return ours.open();
}

// Each copy of the largest exact states costs the GPU 200 MB of local memory. So they move a few words at a
// time, and merge in place, through the fold's add(state, other).
template <class Fold>
inline constexpr bool is_large = false;

template <class Fold>
SP_INLINE U64 word_of(const Partial<Fold> &partial, int i) {
    U64 word = 0;
    memcpy(&word, reinterpret_cast<const U64 *>(&partial) + i, sizeof word);
    return word;
}

// Adds the partial whose words are read(0), read(1), ...
template <class Fold, class Read>
SP_INLINE void add_words(Partial<Fold> &partial, bool takes, Read read) {
    Partial<Fold> other;
#pragma unroll 12
    for (int i = 0; i < Words<Partial<Fold>>::size; i++) {
        const U64 word = read(i);
        memcpy(reinterpret_cast<U64 *>(&other) + i, &word, sizeof word);
    }
    if (takes) {
        Fold::add(partial.state, other.state);
        partial.count += other.count;
    }
}

// The whole block calls it.
template <class Fold>
SP_INLINE void add_thread_ahead(Partial<Fold> &partial, int distance, bool takes) {
    auto &shelf = shared_shelf();
    add_words(partial, takes, [&](int i) {
        // While one row is read, the next may be written, but not the one after.
        shelf[i % 2][threadIdx.x] = word_of(partial, i);
        __syncthreads();
        return shelf[i % 2][(threadIdx.x + distance) % SP_GROUPED_THREADS];
    });
    __syncthreads();
}

// The warps of a block that have adjacent chunks of one result.
struct Parts {
    int rank, count;
    int pitch; // from each to the next, in threads
};

// The first part gets the merge of all. The whole block calls it.
template <class Fold>
SP_INLINE void merge_parts(Partial<Fold> &partial, Parts parts, bool has_partial) {
#pragma unroll 1
    for (int bit = 1; bit < parts.count; bit *= 2) {
        const bool takes =
            has_partial && (parts.rank & ((2 * bit) - 1)) == 0 && parts.rank + bit < parts.count;
        if constexpr (is_large<Fold>) {
            add_thread_ahead(partial, bit * parts.pitch, takes);
        } else {
            const auto ahead = from_thread_ahead(partial, bit * parts.pitch);
            if (takes)
                partial = partial + ahead;
        }
    }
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

// The boundaries between a result's workers are numbered from `first_boundary` on.
struct NodePlace {
    I64 first_boundary, column;
};

// The words of a node are `pitch` apart.
template <class Fold>
SP_INLINE void leave_in_node(const Partial<Fold> &partial, U64 *words, I64 pitch) {
    if constexpr (is_large<Fold>) {
#pragma unroll 4
        for (int i = 0; i < Words<Partial<Fold>>::size; i++)
            words[i * pitch] = word_of(partial, i);
    } else {
        const auto ours = Words<Partial<Fold>>::of(partial);
        SP_UNROLL
        for (int i = 0; i < ours.size; i++)
            words[i * pitch] = ours.words[i];
    }
}

template <class Fold>
SP_INLINE void merge_with_node(Partial<Fold> &partial, const U64 *words, I64 pitch, bool is_earlier) {
    if constexpr (is_large<Fold>) {
        add_words(partial, true, [&](int i) { return __ldcg(&words[i * pitch]); });
    } else {
        auto ours = Words<Partial<Fold>>::of(partial);
        auto later = ours;
        SP_UNROLL
        for (int i = 0; i < ours.size; i++) {
            const U64 theirs = __ldcg(&words[i * pitch]);
            later.words[i] = is_earlier ? theirs : ours.words[i];
            ours.words[i] = is_earlier ? ours.words[i] : theirs;
        }
        partial = ours.open() + later.open();
    }
}

// Workers 0 to `last` each hold a part of one result, and each calls this from one thread. True in
// the one that ends up with the whole.
//
// They merge as a binary tree over the workers' numbers, so the bits do not depend on who is quickest.
// A node is named by the boundary between its halves. The half that gets there first leaves its part
// and is done. The other waits at most for that write, never for a thread that has yet to start.
template <class Fold>
SP_INLINE bool merge_workers(Partial<Fold> &partial, const sp_merge_nodes &merge, const sp_pass &pass,
                             NodePlace place, int worker, int last) {
#pragma unroll 1
    for (int half = 1; half <= last; half *= 2) {
        const int boundary = (worker & -half) | half;
        if (boundary > last)
            continue;
        const I64 node = ((place.first_boundary + boundary - 1) * merge.width) + place.column;
        U32 *own_ticket = merge.tickets + (pass.number * merge.nodes) + node;
        U64 *words = merge.words + (pass.first_node_word * merge.nodes) + node;
        U32 ticket = take_ticket(own_ticket);
        if (ticket == 0) {
            leave_in_node(partial, words, merge.nodes);
            mark_filled(own_ticket);
            return false;
        }
        while (!(ticket & ticket_filled))
            ticket = take_ticket(own_ticket);
        merge_with_node(partial, words, merge.nodes, worker < boundary);
    }
    return true;
}

} // namespace SP_TARGET

#endif
