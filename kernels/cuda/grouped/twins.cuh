// Two adjacent results of narrow items in each thread.
//
// A multiprocessor has only so many requests in flight, whatever their size, and a warp's 32 columns of
// float16 make half a cache line. So the planner passes two items as one, and the kernels for tiles and
// packed results take them apart only here.
#ifndef SP_KERNELS_CUDA_GROUPED_TWINS_CUH
#define SP_KERNELS_CUDA_GROUPED_TWINS_CUH

#include "kernels/cuda/grouped/passes.cuh"

namespace SP_TARGET {

template <class One>
struct TwinFold {
    using Value = Twin;
    struct State {
        typename One::State first, second;
    };

    SP_INLINE static State merge(State a, State b) {
        return {One::merge(a.first, b.first), One::merge(a.second, b.second)};
    }
    // The output's items are adjacent too.
    SP_INLINE static void finish(State state, U64 count, sp_finish finish) {
#pragma unroll 1
        for (int i = 0; i < 2; i++, state.first = state.second) {
            One::finish(state.first, count, finish);
            finish.out = static_cast<char *>(finish.out) + finish.out_size;
        }
    }
};

template <class OneKind>
struct TwinKind {
    using One = OneKind;
    using Fold = TwinFold<typename One::Fold>;
    using Value = Twin;
    static constexpr sp_fold code = One::code;
    static constexpr bool is_ordered = One::is_ordered;

    template <int N>
    SP_INLINE static typename Fold::State state_of(const Twin (&twins)[N], Mask mask, sp_type type) {
        using V = typename One::Value;
        const auto state_of_half = [&](int half) {
            Leaf<V, N> leaf;
            leaf.mask = mask;
            with_narrow_type<V>(type, [&](auto zero) {
                SP_UNROLL
                for (int i = 0; i < N; i++)
                    leaf.values[i] = convert<V>(item_in<decltype(zero)>(twins[i].bits, half));
            });
            return state_of_leaf<One>(leaf, [](int) { return 0; });
        };
        return {state_of_half(0), state_of_half(1)};
    }
};

// As in passes.cuh.
template <class One>
struct Twins : Single<TwinKind<One>> {
    using Kind = TwinKind<One>;
    using Single<Kind>::Single;
    static constexpr bool takes_pairs = false;

    template <class IndexOf>
    SP_INLINE void add(const Leaf<Twin> &leaf, IndexOf /*index_of*/, Step step, const Team &team) {
        add_twins(leaf.values, leaf.mask, step, team);
    }
    template <int N, class IndexOf>
    SP_INLINE void add_full(const Twin (&values)[1][N], IndexOf /*index_of*/, int number, const Team &team) {
        add_twins(values[0], Leaf<Twin>::full(), {number, 0}, team);
    }

private:
    template <int N>
    SP_INLINE void add_twins(const Twin (&twins)[N], Mask mask, Step step, const Team &team) {
        this->count += mask.count(N);
        push<Kind>(this->levels, Kind::state_of(twins, mask, sp_type(this->args.twin_item)), step, team);
    }
};

} // namespace SP_TARGET

#endif
