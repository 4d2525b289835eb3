// What a thread of the kernels for axes and segments does with the leaves that it loads. Each kind has
//   Memory                               what the thread keeps for it
//   add(leaf, index_of, step, team)      takes the leaf of one step; the whole warp calls it
//   finish(team, merged, lanes, visit)   merges as merge_team does, and calls visit(partial, pass) for each
//   fold
#ifndef SP_KERNELS_CUDA_GROUPED_PASSES_CUH
#define SP_KERNELS_CUDA_GROUPED_PASSES_CUH

#include "kernels/cuda/exact/fold.cuh"
#include "kernels/cuda/folds.cuh"
#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/tree.cuh"
#include "kernels/matrix.h"

namespace SP_TARGET {

// Calls visit(Kind()) for the fold `code` in V.
template <class V, class Visit>
SP_INLINE void with_kind(int code, Visit visit) {
#define SP_CASE(F)                                       \
    case SP_FOLD_##F:                                    \
        if constexpr (SP_TAKES(SP_FOLD_##F, code_of<V>)) \
            visit(SP_KIND(F, V)());                      \
        break;
    switch (code) {
        SP_FOLDS(SP_CASE)
    default: __builtin_unreachable();
    }
#undef SP_CASE
}

// The values are the same for every pass, so the compiler would do each fold's work ahead of the loop over
// them, whether or not the call has that fold.
template <class V, int N>
SP_INLINE void hide_from_hoisting(Leaf<V, N> &leaf) {
    using Part = PartOf<V>;
    auto *parts = reinterpret_cast<Part *>(leaf.values);
    asm volatile("" : "+r"(leaf.mask.bits));
    SP_UNROLL
    for (int i = 0; i < int(N * sizeof(V) / sizeof(Part)); i++) {
        if constexpr (is_same<Part, F32>)
            asm volatile("" : "+f"(parts[i]));
        else if constexpr (is_same<Part, F64>)
            asm volatile("" : "+d"(parts[i]));
        else if constexpr (sizeof(Part) == 4)
            asm volatile("" : "+r"(parts[i]));
        else
            asm volatile("" : "+l"(parts[i]));
    }
}

// What all kinds but a custom op's have.
struct ReadsMemory {
    static constexpr bool has_shifts = false;
    static constexpr bool may_prefetch = true;
};

// One built-in fold.
template <class TheKind>
struct Single : ReadsMemory {
    using Kind = TheKind;
    using Value = typename Kind::Value;
    using Levels = LevelsOf<Kind, SP_GROUPED_THREADS, SP_MOST_GROUPED_LEVELS>;
    using Memory = typename Levels::Memory;

    const sp_grouped_args &args;
    Levels levels;
    U32 count = 0;

    SP_INLINE Single(const sp_grouped_args &args, Memory &memory) : args(args), levels{memory, {}} {}

    template <class IndexOf>
    SP_INLINE void add(const Leaf<Value> &leaf, IndexOf index_of, Step step, const Team &team) {
        count += leaf.mask.count(leaf_items<Value>);
        push<Kind>(levels, state_of_leaf<Kind>(leaf, index_of), step, team);
    }

    template <class Visit>
    SP_INLINE void finish(const Team &team, int merged, int lanes, Visit visit) {
        auto state = levels.load(merged);
        merge_team<typename Kind::Fold>(state, count, team, merged, lanes);
        visit(Partial<typename Kind::Fold>{state, count}, args.passes[0]);
    }
};

// Any of the built-in folds, over one read of the items. One fold at a time is in the registers, so one
// kernel serves every tuple of ops.
template <class V>
struct Passes : ReadsMemory {
    using Value = V;
    static constexpr int shared_words = 20;
    using Memory = StackMemory<SP_GROUPED_THREADS, shared_words, SP_STACK_WORDS>;

    const sp_grouped_args &args;
    Memory &memory;
    U32 count = 0;

    SP_INLINE Passes(const sp_grouped_args &args, Memory &memory) : args(args), memory(memory) {}

    template <class IndexOf>
    SP_INLINE void add(Leaf<V> &leaf, IndexOf index_of, Step step, const Team &team) {
        count += leaf.mask.count(leaf_items<V>);
        int number = 0;
#pragma unroll 1
        do {
            hide_from_hoisting(leaf);
            const sp_pass &pass = args.passes[number];
            with_kind<V>(pass.fold, [&](auto kind) {
                using Kind = decltype(kind);
                push<Kind>(Levels<Kind>{*this, pass}, state_of_leaf<Kind>(leaf, index_of), step, team);
            });
        } while (++number < args.num_passes);
    }

    template <class Visit>
    SP_INLINE void finish(const Team &team, int merged, int lanes, Visit visit) const {
        int number = 0;
#pragma unroll 1
        do {
            const sp_pass &pass = args.passes[number];
            with_kind<V>(pass.fold, [&](auto kind) {
                using Kind = decltype(kind);
                auto state = Levels<Kind>{*this, pass}.load(Kind::is_ordered ? merged : 0);
                U32 all = count;
                merge_team<typename Kind::Fold>(state, all, team, merged, lanes);
                visit(Partial<typename Kind::Fold>{state, all}, pass);
            });
        } while (++number < args.num_passes);
    }

private:
    template <class Kind>
    struct Levels {
        using State = typename Kind::Fold::State;

        const Passes &all;
        const sp_pass &pass;

        SP_INLINE int word_of(int level) const { return pass.first_word + (level * all.args.level_words); }
        SP_INLINE State load(int level) const { return all.memory.template load<State>(word_of(level)); }
        SP_INLINE void store(int level, const State &state) const { all.memory.store(word_of(level), state); }
    };
};

// Whether the offsets count the rows of segments that are laid end to end. See custom/bounds.cuh.
template <class Fold>
inline constexpr bool has_shifts = false;
// Whether every row up to the source's extent is in memory.
template <class Fold>
inline constexpr bool may_prefetch = true;

// An exact sum or a custom op: one fold, for which any order serves.
template <class Fold>
struct Running {
    using Value = typename Fold::Value;
    struct Memory {};
    static constexpr bool has_shifts = SP_TARGET::has_shifts<Fold>;
    static constexpr bool may_prefetch = SP_TARGET::may_prefetch<Fold>;

    const sp_grouped_args &args;
    Partial<Fold> partial = Partial<Fold>::none();

    SP_INLINE Running(const sp_grouped_args &args, Memory & /*memory*/) : args(args) {
        if constexpr (is_exact<Fold> && is_float<Value>)
            if (args.starts_from_zero)
                partial.state.add(0.0);
    }

    template <class IndexOf>
    SP_INLINE void add(const Leaf<Value> &leaf, IndexOf /*index_of*/, Step /*step*/, const Team & /*team*/) {
        const int count = leaf.mask.count(leaf_items<Value>);
        if (count == 0)
            return;
        if constexpr (is_exact<Fold>)
            Fold::add(partial.state, leaf.values, leaf.mask.bits, args.passes[0].fold == SP_FOLD_Norm1);
        else
            partial.state = Fold::merge(partial.state, Fold::of_first(leaf.values, count));
        partial.count += count;
    }

    template <class Visit>
    SP_INLINE void finish(const Team &team, int /*merged*/, int lanes, Visit visit) {
#pragma unroll 1
        for (int bit = 1; bit < 1 << team.bits; bit *= 2) {
            const bool takes = (team.rank & ((2 * bit) - 1)) == 0 && (lanes == 0 || team.rank + bit < lanes);
            const U64 count = __shfl_down_sync(~0U, partial.count, bit * team.pitch);
            partial.count += takes ? count : 0;
            if constexpr (is_exact<Fold>) {
                Fold::merge_lane_ahead(partial.state, bit * team.pitch, takes);
            } else {
                const auto ahead = from_lane_ahead(partial.state, bit * team.pitch);
                if (takes)
                    partial.state = Fold::merge(partial.state, ahead);
            }
        }
        visit(partial, args.passes[0]);
    }
};

} // namespace SP_TARGET

#endif
