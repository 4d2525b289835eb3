// What a thread of the kernels for axes and segments does with the leaves that it loads. Each kind has
//   Memory                               what the thread keeps for it
//   add(leaf, index_of, step, team)      takes the leaf of one step; the whole warp calls it
//   loads                                whether its kernels have the loader of load/operands.cuh
//   full_leaves                          0, or how many leaves of successive steps add_full takes at once
//   takes_pairs                          whether it has add_pair
//   has_short_copy                       whether the kernel for tiles has reduce_short
//   finish(ending, write, merge)         merges its team; the whole warp calls it
//
// For each fold, `finish` calls merge(partial, pass) to join the other teams' parts, and then write(partial,
// pass), unless `merge` has left this part to them.
#ifndef SP_KERNELS_CUDA_GROUPED_PASSES_CUH
#define SP_KERNELS_CUDA_GROUPED_PASSES_CUH

#include "kernels/cuda/exact/pair.cuh"
#include "kernels/cuda/folds.cuh"
#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/load/full.cuh"
#include "kernels/cuda/load/operands.cuh"
#include "kernels/cuda/tree.cuh"
#include "kernels/matrix.h"

namespace SP_TARGET {

// Calls visit(Kind()) for the fold `code` in V.
template <class V, class Visit>
SP_INLINE void with_kind(int code, Visit visit) {
#define SP_CASE(F)                                       \
    case SP_FOLD_##F:                                    \
        if constexpr (SP_TAKES(SP_FOLD_##F, code_of<V>)) \
            visit(SP_KIND(F, Unweighted<V>)());          \
        break;
    if constexpr (is_weighted<V>) {
        switch (code) {
            SP_WEIGHTED_FOLDS(SP_CASE)
        default: __builtin_unreachable();
        }
    } else {
        switch (code) {
            SP_FOLDS(SP_CASE)
        default: __builtin_unreachable();
        }
    }
#undef SP_CASE
}

// The values are the same for every pass, so the compiler would do each fold's work ahead of the loop over
// them, whether or not the call has that fold.
template <class V, int N>
SP_INLINE void hide_from_hoisting(V (&values)[N]) {
    using Part = PartOf<Unweighted<V>>;
    auto *parts = reinterpret_cast<Part *>(values);
    SP_UNROLL
    for (int i = 0; i < int(N * sizeof(V) / sizeof(Part)); i++) {
        if constexpr (is_same<Part, F32>)
            asm volatile("" : "+f"(parts[i])); // NOLINT(bugprone-branch-clone): the constraints differ
        else if constexpr (is_same<Part, F64>)
            asm volatile("" : "+d"(parts[i]));
        else if constexpr (sizeof(Part) == 4)
            asm volatile("" : "+r"(parts[i]));
        else
            asm volatile("" : "+l"(parts[i]));
    }
}

// How a team's steps have ended. See merge_team.
struct Ending {
    Team team;
    int levels, lanes;
    bool is_whole; // no other team has a part of any result of this warp

    // Whether this lane takes the state of the one `bit` ranks on, if any order serves.
    SP_INLINE bool takes(int bit) const {
        return (team.rank & ((2 * bit) - 1)) == 0 && (lanes == 0 || team.rank + bit < lanes);
    }
};

// Of full leaves from a step on, whose number is a multiple of Count. index_of takes a leaf and a slot.
template <class Kind, class Levels, class V, int Count, int N, class IndexOf>
SP_INLINE void push_full(Levels &&levels, const V (&values)[Count][N], IndexOf index_of, int number,
                         const Team &team) {
    using Fold = typename Kind::Fold;
    static_assert(Count <= 2);
    auto state = Fold::of(values[0], [&](int slot) { return index_of(0, slot); });
    if constexpr (Count == 2) {
        const auto later = Fold::of(values[1], [&](int slot) { return index_of(1, slot); });
        state = Kind::is_ordered ? merge_siblings<Fold>(state, later, 0, team) : Fold::merge(state, later);
    }
    push<Kind>(levels, state, {number, Count - 1}, team);
}

// What all kinds but a custom op's have.
struct ReadsMemory {
    static constexpr Loads loads = Loads::items;
    static constexpr bool has_shifts = false;
    static constexpr bool may_prefetch = true;
    static constexpr bool takes_pairs = false;
    static constexpr bool has_short_copy = false;
};

template <class Fold, class Write, class Merge>
SP_INLINE void finish_pass(typename Fold::State state, U32 count, const sp_pass &pass, const Ending &ending,
                           Write write, Merge merge) {
    merge_team<Fold>(state, count, ending.team, ending.levels, ending.lanes);
    Partial<Fold> partial = {state, count};
    if (merge(partial, pass))
        write(partial, pass);
}

// One built-in fold.
template <class TheKind>
struct Single : ReadsMemory {
    using Kind = TheKind;
    using Value = typename Kind::Value;
    using Levels = LevelsOf<Kind, SP_GROUPED_THREADS, SP_MOST_GROUPED_LEVELS>;
    using Memory = typename Levels::Memory;
    static constexpr int full_leaves = 1;
    static constexpr bool takes_pairs = sizeof(Value) == 4;
    static constexpr bool has_short_copy = true;
    static constexpr bool is_ordered = Kind::is_ordered;

    const sp_grouped_args &args;
    Levels levels;
    U32 count = 0;

    SP_INLINE Single(const sp_grouped_args &args, Memory &memory) : args(args), levels{memory, {}} {}

    template <class IndexOf>
    SP_INLINE void add(const Leaf<Value> &leaf, IndexOf index_of, Step step, const Team &team) {
        count += leaf.mask.count(leaf_items<Value>);
        push<Kind>(levels, state_of_leaf<Kind>(leaf, index_of), step, team);
    }

    template <int N, class IndexOf>
    SP_INLINE void add_full(const Value (&values)[full_leaves][N], IndexOf index_of, int number,
                            const Team &team) {
        count += full_leaves * N;
        push_full<Kind>(levels, values, index_of, number, team);
    }

    // For this lane's Team::pair of steps `number` and `number + 1`.
    template <class IndexOf>
    SP_INLINE void add_pair(const LeafPair<Value> &pair, sp_type type, IndexOf index_of, int number,
                            const Team &team) {
        const auto state_of = [&](int which) {
            Value values[leaf_items<Value>];
            pair.unpack(type, which, values);
            return Kind::Fold::of(values, [&](int slot) { return index_of(which, slot); });
        };
        const auto earlier = state_of(0);
        count += 2 * leaf_items<Value>;
        push<Kind>(levels, Kind::Fold::merge(earlier, state_of(1)), {number, 1}, team);
    }

    template <class Write, class Merge>
    SP_INLINE void finish(const Ending &ending, Write write, Merge merge) {
        finish_pass<typename Kind::Fold>(levels.load(ending.levels), count, args.passes[0], ending, write,
                                         merge);
    }
};

// Any of the built-in folds, over one read of the items. One fold at a time is in the registers, so one
// kernel serves every tuple of ops.
template <class V>
struct Passes : ReadsMemory {
    using Value = V;
    static constexpr int shared_words = 20;
    using Memory = StackMemory<SP_GROUPED_THREADS, shared_words, SP_STACK_WORDS>;
    static constexpr int full_leaves = !is_weighted<V> && SP_HAS_FULL_PASSES(code_of<V>) ? 2 : 0;
    static constexpr Loads unweighted_loads = has_operand_loader<V> ? Loads::either : Loads::items;
    static constexpr Loads loads = is_weighted<V> ? Loads::operands : unweighted_loads;
    static constexpr bool is_ordered = true;

    const sp_grouped_args &args;
    Memory &memory;
    U32 count = 0;

    SP_INLINE Passes(const sp_grouped_args &args, Memory &memory) : args(args), memory(memory) {}

    template <class IndexOf>
    SP_INLINE void add(Leaf<V> &leaf, IndexOf index_of, Step step, const Team &team) {
        count += leaf.mask.count(leaf_items<V>);
        for_each_pass([&](auto kind, const sp_pass &pass) {
            using Kind = decltype(kind);
            hide_from_hoisting(leaf.values);
            asm volatile("" : "+r"(leaf.mask.bits));
            push<Kind>(Levels<Kind>{*this, pass}, state_of_leaf<Kind>(leaf, index_of), step, team);
        });
    }

    template <int Count, int N, class IndexOf>
    SP_INLINE void add_full(V (&values)[Count][N], IndexOf index_of, int number, const Team &team) {
        count += Count * N;
        for_each_pass([&](auto kind, const sp_pass &pass) {
            SP_UNROLL
            for (auto &leaf : values)
                hide_from_hoisting(leaf);
            push_full<decltype(kind)>(Levels<decltype(kind)>{*this, pass}, values, index_of, number, team);
        });
    }

    template <class Write, class Merge>
    SP_INLINE void finish(const Ending &ending, Write write, Merge merge) const {
        for_each_pass([&](auto kind, const sp_pass &pass) {
            using Kind = decltype(kind);
            const auto state = Levels<Kind>{*this, pass}.load(Kind::is_ordered ? ending.levels : 0);
            finish_pass<typename Kind::Fold>(state, count, pass, ending, write, merge);
        });
    }

private:
    template <class Visit>
    SP_INLINE void for_each_pass(Visit visit) const {
        int number = 0;
#pragma unroll 1
        do {
            const sp_pass &pass = args.passes[number];
            with_kind<V>(pass.fold, [&](auto kind) { visit(kind, pass); });
        } while (++number < args.num_passes);
    }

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

// Where any order serves.
template <class Fold>
SP_INLINE void merge_running(Partial<Fold> &partial, const Ending &ending) {
#pragma unroll 1
    for (int bit = 1; bit < 1 << ending.team.bits; bit *= 2) {
        const int distance = bit * ending.team.pitch;
        const U64 count = __shfl_down_sync(~0U, partial.count, distance);
        partial.count += ending.takes(bit) ? count : 0;
        if constexpr (is_exact<Fold>) {
            Fold::merge_lane_ahead(partial.state, distance, ending.takes(bit));
        } else {
            const auto ahead = from_lane_ahead(partial.state, distance);
            if (ending.takes(bit))
                partial.state = Fold::merge(partial.state, ahead);
        }
    }
}

// A custom op, or an exact sum of integers or complex numbers.
template <class Fold>
struct Running {
    using Value = typename Fold::Value;
    struct Memory {};
    static constexpr Loads loads = is_exact<Fold> ? Loads::either : Loads::items;
    static constexpr bool has_short_copy = false;
    static constexpr int full_leaves = 0;
    static constexpr bool is_ordered = false;
    static constexpr bool has_shifts = SP_TARGET::has_shifts<Fold>;
    static constexpr bool may_prefetch = SP_TARGET::may_prefetch<Fold>;

    const sp_grouped_args &args;
    Partial<Fold> partial = Partial<Fold>::none();

    SP_INLINE Running(const sp_grouped_args &args, Memory & /*memory*/) : args(args) {}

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

    template <class Write, class Merge>
    SP_INLINE void finish(const Ending &ending, Write write, Merge merge) {
        merge_running(partial, ending);
        if (merge(partial, args.passes[0]))
            write(partial, args.passes[0]);
    }
};

// An exact sum of floats. Only the terms that do not fit a pair go to the digits.
template <class V>
struct ExactFloats : ReadsMemory {
    using Value = V;
    using Memory = Partial<Exact<V>>;
    static constexpr Loads loads = Loads::either;
    static constexpr int full_leaves = 0;
    static constexpr bool is_ordered = false;

    const sp_grouped_args &args;
    Memory &rest;
    Partial<ExactPair<V>> front;
    bool has_rest = false;

    SP_INLINE ExactFloats(const sp_grouped_args &args, Memory &memory)
        : args(args), rest(memory), front{{args.starts_from_zero ? 0.0 : -0.0, 0}, 0} {}

    template <class IndexOf>
    SP_INLINE void add(const Leaf<V> &leaf, IndexOf /*index_of*/, Step /*step*/, const Team & /*team*/) {
        if (leaf.mask.bits == 0)
            return;
        front.count += leaf.mask.count(leaf_items<V>);
        Exact<V>::for_each_term(leaf.values, leaf.mask.bits, args.passes[0].fold == SP_FOLD_Norm1,
                                [&](F64 term) {
                                    if (SP_RARELY(!front.state.try_add(term)))
                                        Exact<V>::add_term(digits(), term);
                                });
    }

    template <class Write, class Merge>
    SP_INLINE void finish(const Ending &ending, Write write, Merge merge) {
        auto all = front;
        bool fits = !has_rest;
#pragma unroll 1
        for (int bit = 1; bit < 1 << ending.team.bits; bit *= 2) {
            const auto ahead = from_lane_ahead(all, bit * ending.team.pitch);
            if (ending.takes(bit)) {
                fits &= all.state.try_add(ahead.state);
                all.count += ahead.count;
            }
        }
        fits = __all_sync(~0U, fits);
        if (fits && ending.is_whole) {
            write(all, args.passes[0]);
            return;
        }
        if (!fits)
            all = front;
        all.state.template add_to<V>(digits());
        rest.count = all.count;
        if (!fits)
            merge_running(rest, ending);
        if (merge(rest, args.passes[0]))
            write(rest, args.passes[0]);
    }

private:
    SP_INLINE typename Exact<V>::State &digits() {
        if (!has_rest)
            rest.state.clear();
        has_rest = true;
        return rest.state;
    }
};

template <class Folds>
SP_INLINE bool loads_operands(const sp_operands &operands) {
    return Folds::loads == Loads::operands || (Folds::loads == Loads::either && operands.are_loaded);
}

// Inlined, it would take registers from the calls that have no operands, and half as long again to compile.
template <class V, class Slots>
SP_OUTLINE Leaf<V> load_apart(const sp_operands &operands, Sources from, Slots slots) {
    return load_with_operands<V>(operands, from, slots);
}

// A kind that must know more than the leaf has an overload.
template <class Folds, class Slots>
SP_INLINE auto load_for(Folds & /*folds*/, const sp_operands &operands, const Sources &from,
                        const Slots &slots) {
    if constexpr (Folds::loads == Loads::operands)
        return load_with_operands<typename Folds::Value>(operands, from, slots);
    else
        return load_apart<typename Folds::Value>(operands, from, slots);
}

template <class V>
using ExactSum = Choose<is_float<V>, ExactFloats<V>, Running<Exact<V>>>;

} // namespace SP_TARGET

#endif
