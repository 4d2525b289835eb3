// What a thread of the kernels for axes and segments does with the leaves that it loads. Both kinds have
//   Memory                               what the thread keeps for it
//   add(leaf, index_of, step, team)      takes the leaf of one step; the whole warp calls it
//   finish(levels, visit)                calls visit(partial, pass) for each fold, after the last step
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

// Any of the built-in folds, over one read of the items. Their states live in local memory, and one fold at a
// time is in the registers. So one kernel serves every op and every tuple of ops.
template <class V>
struct Passes {
    using Value = V;
    using Memory = U64[SP_STACK_WORDS];
    static constexpr bool has_shifts = false;
    static constexpr bool may_prefetch = true;

    const sp_grouped_args &args;
    U64 *words;
    U64 count = 0;

    SP_INLINE Passes(const sp_grouped_args &args, Memory &memory) : args(args), words(memory) {}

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
                stack_of<Kind>(pass).push(state_of_leaf<Kind>(leaf, index_of), step, team);
            });
        } while (++number < args.num_passes);
    }

    template <class Visit>
    SP_INLINE void finish(int levels, Visit visit) const {
        int number = 0;
#pragma unroll 1
        do {
            const sp_pass &pass = args.passes[number];
            with_kind<V>(pass.fold, [&](auto kind) {
                using Kind = decltype(kind);
                visit(Partial<typename Kind::Fold>{stack_of<Kind>(pass).top(levels), count}, pass);
            });
        } while (++number < args.num_passes);
    }

private:
    template <class Kind>
    SP_INLINE Stack<typename Kind::Fold, Kind::is_ordered> stack_of(const sp_pass &pass) const {
        return {words + pass.first_word};
    }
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
    SP_INLINE void finish(int /*levels*/, Visit visit) {
        visit(partial, args.passes[0]);
    }
};

} // namespace SP_TARGET

#endif
