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

    // Which bit of the rank tells siblings apart at a level of the tree, as a mask.
    SP_INLINE int bit_at(int level) const {
        // The remainder of level / bits, from the bits that repeat with that period.
        constexpr U32 one = 1;
        const U32 periods = bits == 5 ? 0x42108421 : (bits == 3 ? 0x49249249 : 0);
        if (periods == 0)
            return 1 << (level & (bits - 1));
        return 1 << (level - (31 - __clz(int(periods & ((one << level << 1) - 1)))));
    }
};

// The steps of a team: those that have leaves, and then empty subtrees up to a power of two.
struct Step {
    int number;
    int level; // of an empty subtree; 0 for leaves

    SP_INLINE bool is_before_end(int steps) const { return number < steps || (number & (number - 1)) != 0; }
    SP_INLINE Step next(int steps) const {
        const int after = number + (1 << level);
        return {after, after < steps ? 0 : __ffs(after) - 1};
    }
};

// The levels that `steps` merge before the lanes do.
SP_INLINE int levels_of(int steps) {
    return 32 - __clz(steps - 1);
}

// One thread's states that wait for their siblings, one for each level. Where the order does not matter,
// there is one running state.
template <class Fold, bool IsOrdered>
struct Stack {
    using State = typename Fold::State;
    static constexpr int state_words = Words<State>::size;

    U64 *words;

    // The whole warp calls it, with the same `step`.
    SP_INLINE void push(State state, Step step, const Team &team) const {
        int level = 0;
        if constexpr (IsOrdered) {
#pragma unroll 1
            for (level = step.level; (step.number >> level) & 1; level++)
                state = join(at(level), state, level, team);
        } else if (step.number > 0) {
            state = Fold::merge(at(0), state);
        }
        const auto given = Words<State>::of(state);
        SP_UNROLL
        for (int i = 0; i < state_words; i++)
            words[(level * state_words) + i] = given.words[i];
    }

    // After the last step: the lane's share of a subtree, which its team has yet to merge.
    SP_INLINE State top(int levels) const { return at(IsOrdered ? levels : 0); }

private:
    SP_INLINE State at(int level) const {
        Words<State> kept;
        SP_UNROLL
        for (int i = 0; i < state_words; i++)
            kept.words[i] = words[(level * state_words) + i];
        return kept.open();
    }

    SP_INLINE static State join(State earlier, State later, int level, const Team &team) {
        if (team.bits == 0)
            return Fold::merge(earlier, later);
        const int bit = team.bit_at(level);
        const bool is_odd = team.rank & bit;
        const int partner = lane() + ((is_odd ? -bit : bit) * team.pitch);
        auto left = Words<State>::of(earlier);
        auto right = Words<State>::of(later);
        SP_UNROLL
        for (int i = 0; i < state_words; i++) {
            const U64 theirs = __shfl_sync(~0U, is_odd ? left.words[i] : right.words[i], partner);
            left.words[i] = is_odd ? theirs : left.words[i];
            right.words[i] = is_odd ? right.words[i] : theirs;
        }
        return Fold::merge(left.open(), right.open());
    }
};

} // namespace SP_TARGET

#endif
