// Merges the states of leaves as the tree of docs/bits.md has it, whichever threads computed them.
//
// In each step, 2^bits lanes of a warp bring as many adjacent leaves. A merge of adjacent lanes would leave
// half of them idle. So it waits for the next step, and then the even lanes merge the pairs of the first step
// while the odd lanes merge those of the second. The same happens a level up after four steps, and so on,
// like the carries of a binary counter. A leaf thus costs one merge and one shuffle, at any length.
#ifndef SP_KERNELS_CUDA_TREE_CUH
#define SP_KERNELS_CUDA_TREE_CUH

#include "kernels/cuda/warp.cuh"

namespace SP_TARGET {

// The lanes that share a result.
struct Team {
    int rank;  // of this lane
    int bits;  // there are at most 2^bits, and just so many where they take several steps
    int pitch; // from each to the next, in lanes

    // The pair of leaves, among those of two steps, that merge_siblings leaves in this lane.
    SP_INLINE int pair() const { return (rank >> 1) + (((rank & 1) << bits) >> 1); }

    // Which bit of the rank tells siblings apart at a level of the tree, as a mask.
    SP_INLINE int bit_at(int level) const {
        // The remainder of level / bits, from the bits that repeat with that period.
        constexpr U32 one = 1;
        if (bits != 3 && bits != 5)
            return 1 << (level & (bits - 1));
        const U32 periods = bits == 5 ? 0x42108421 : 0x49249249;
        return 1 << (level - (31 - __clz(int(periods & ((one << level << 1) - 1)))));
    }
};

// The steps of a team: those that have leaves, and then empty subtrees up to a power of two.
struct Step {
    int number;
    int level; // of its subtree

    SP_INLINE bool is_before_end(int steps) const { return number < steps || (number & (number - 1)) != 0; }
    SP_INLINE static Step at(int number, int steps) {
        return {number, number < steps ? 0 : __ffs(number) - 1};
    }
    SP_INLINE Step next(int steps) const { return at(number + (1 << level), steps); }
};

// The levels that `steps` merge before the lanes do.
SP_INLINE int levels_of(int steps) {
    return 32 - __clz(steps - 1);
}

// A thread's words for states that wait for their siblings. The first are in shared memory. The others are in
// local memory, whose writes go on to the L2 cache, so they are for the levels that are seldom reached.
template <int Threads, int SharedWords, int AllWords>
struct StackMemory {
    U64 local[AllWords > SharedWords ? AllWords : 1];

    template <class State>
    SP_INLINE State load(int first) const {
        Words<State> all;
        if (is_shared(first + all.size)) {
            SP_UNROLL
            for (int i = 0; i < all.size; i++)
                all.words[i] = shared()[(first + i) * Threads];
        } else {
            SP_UNROLL
            for (int i = 0; i < all.size; i++)
                all.words[i] = local[first + i];
        }
        return all.open();
    }

    template <class State>
    SP_INLINE void store(int first, const State &state) {
        const auto all = Words<State>::of(state);
        if (is_shared(first + all.size)) {
            SP_UNROLL
            for (int i = 0; i < all.size; i++)
                shared()[(first + i) * Threads] = all.words[i];
        } else {
            SP_UNROLL
            for (int i = 0; i < all.size; i++)
                local[first + i] = all.words[i];
        }
    }

private:
    SP_INLINE static bool is_shared(int end) { return AllWords <= SharedWords || end <= SharedWords; }
    SP_INLINE static U64 *shared() {
        __shared__ U64 words[(AllWords < SharedWords ? AllWords : SharedWords) * Threads];
        return words + threadIdx.x;
    }
};

template <class Fold>
SP_INLINE auto merge_siblings(typename Fold::State earlier, typename Fold::State later, int level,
                              const Team &team) {
    auto left = Words<typename Fold::State>::of(earlier);
    auto right = Words<typename Fold::State>::of(later);
    if (team.bits > 0) {
        const int bit = team.bit_at(level);
        const bool is_odd = team.rank & bit;
        const int partner = lane() + ((is_odd ? -bit : bit) * team.pitch);
        SP_UNROLL
        for (int i = 0; i < left.size; i++) {
            const U64 theirs = __shfl_sync(~0U, is_odd ? left.words[i] : right.words[i], partner);
            left.words[i] = is_odd ? theirs : left.words[i];
            right.words[i] = is_odd ? right.words[i] : theirs;
        }
    }
    return Fold::merge(left.open(), right.open());
}

// Takes the state of a step. `levels` keeps a state for each level or, where any order serves, a running one.
// The whole warp calls it, with the same `step`. The state may be that of step `step.number ^ twist`.
template <class Kind, class Levels>
SP_INLINE void push(Levels &&levels, typename Kind::Fold::State state, Step step, const Team &team,
                    int twist = 0) {
    int level = 0;
    if constexpr (Kind::is_ordered) {
#pragma unroll 1
        for (level = step.level; (step.number >> level) & 1; level++) {
            auto earlier = levels.load(level);
            if (SP_RARELY((twist >> level) & 1)) {
                asm volatile(""); // a branch, since the low levels never need it
                const auto later = earlier;
                earlier = state;
                state = later;
            }
            state = merge_siblings<typename Kind::Fold>(earlier, state, level, team);
        }
    } else if (step.number > 0) {
        state = Kind::Fold::merge(levels.load(0), state);
    }
    levels.store(level, state);
}

// The levels of one fold, up to `Most`. The lowest is in registers.
template <class Kind, int Threads, int Most>
struct LevelsOf {
    using State = typename Kind::Fold::State;
    static constexpr int size = Words<State>::size;
    // With more, the L1 cache would have too little room for the loads in flight.
    static constexpr int shared_words = Threads < SP_BLOCK_THREADS || size % 2 != 0 ? 10 : 8;
    using Memory = StackMemory<Threads, shared_words, Kind::is_ordered ? Most * size : 1>;

    Memory &memory;
    State lowest;

    SP_INLINE State load(int level) const {
        if (!Kind::is_ordered || level == 0)
            return lowest;
        return memory.template load<State>((level - 1) * size);
    }
    SP_INLINE void store(int level, const State &state) {
        if (!Kind::is_ordered || level == 0)
            lowest = state;
        else
            memory.store((level - 1) * size, state);
    }
};

// Rank 0 gets the merge of a team's states, after its steps have merged `levels`. The team has `lanes`, or
// all 2^bits if that is 0. The whole warp calls it.
template <class Fold>
SP_INLINE void merge_team(typename Fold::State &state, U32 &count, const Team &team, int levels,
                          int lanes = 0) {
    int bit = levels > 0 && team.bits > 0 ? team.bit_at(levels) : 1;
#pragma unroll 1
    for (int left = team.bits; left > 0; left--, bit = 2 * bit == 1 << team.bits ? 1 : 2 * bit) {
        const auto ahead = from_lane_ahead(state, bit * team.pitch);
        const U32 counted = __shfl_down_sync(~0U, count, bit * team.pitch);
        // Other lanes than those that lead to rank 0 may merge what they like.
        if (lanes == 0 || team.rank + bit < lanes) {
            state = Fold::merge(state, ahead);
            count += counted;
        }
    }
}

} // namespace SP_TARGET

#endif
