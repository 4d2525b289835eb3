// The state of a batch of which only some items count: those before its end that are not skipped NaNs.
// The others are replaced by a value that the fold ignores, so that its unrolled `of` still serves.
#ifndef SP_KERNELS_CUDA_GROUPED_MASKED_CUH
#define SP_KERNELS_CUDA_GROUPED_MASKED_CUH

#include "kernels/cuda/exact/fold.cuh"
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/grouped/bundles.cuh"

namespace SP_TARGET {

// A mask with at least one bit set.
struct Mask {
    U32 bits;

    SP_INLINE bool operator()(int i) const { return (bits >> i) & 1; }
    SP_INLINE int count(int /*of*/) const { return __popc(bits); }
    SP_INLINE int first() const { return __ffs(int(bits)) - 1; }
};

template <class Fold, class V, int N>
SP_INLINE V padding(const V (&values)[N], Mask mask) {
    if constexpr (is_same<Fold, Moments<V>>) {
        // It becomes the pivot, and leaves the scale as it is.
        V first = values[N - 1];
        SP_UNROLL
        for (int i = N - 2; i >= 0; i--)
            first = mask(i) ? values[i] : first;
        return first;
    } else if constexpr (is_same<Fold, Min<V>> || is_same<Fold, ArgMin<V>>) {
        return highest<V>();
    } else if constexpr (is_same<Fold, Max<V>> || is_same<Fold, ArgMax<V>> || is_same<Fold, LogSumExp<V>>) {
        return lowest<V>();
    } else if constexpr (is_same<Fold, BitAnd<V>>) {
        return Fold::identity();
    } else {
        return convert<V>(I32(is_same<Fold, Prod<V>>));
    }
}

template <class Fold, class Item, int N, class IndexOf>
SP_INLINE typename Fold::State state_of_masked(const Item (&values)[N], Mask mask, IndexOf index_of) {
    using V = typename Fold::Value;
    V items[N];
    SP_UNROLL
    for (int i = 0; i < N; i++)
        items[i] = convert<V>(values[i]);
    if (mask.bits != (1U << N) - 1) {
        const V pad = padding<Fold>(items, mask);
        SP_UNROLL
        for (int i = 0; i < N; i++)
            items[i] = mask(i) ? items[i] : pad;
        if constexpr (is_same<Fold, Moments<V>>)
            return Fold::of_masked(items, mask);
    }
    // Padding wins only where every item that counts ties with it.
    auto state = Fold::of(items, [&](int i) { return index_of(mask(i) ? i : mask.first()); });
    if constexpr (is_integer<V> && is_same<Fold, LogSumExp<V>>) // no integer is -inf
        state.sum -= (N - mask.count(N)) * decay(lowest<V>(), state.peak);
    return state;
}

// Unlike others, this mask may be empty.
template <class V, int N>
SP_INLINE Mask mask_of(const V (&values)[N], int count, bool skip_nan) {
    Mask mask = {(1U << count) - 1};
    if (!is_integer<V> && skip_nan) {
        SP_UNROLL
        for (int i = 0; i < N; i++)
            mask.bits &= is_nan(values[i]) ? ~(1U << i) : ~0U;
    }
    return mask;
}

// Of the first `count` values. `members` are those of a bundle that are wanted.
template <class Fold, class V, int N, class IndexOf>
SP_INLINE Partial<Fold> fold_batch(const V (&values)[N], int count, IndexOf index_of, bool skip_nan,
                                   U32 members) {
    const Mask mask = mask_of(values, count, skip_nan);
    Partial<Fold> partial = {Fold::identity(), U64(mask.count(N))};
    if (mask.bits == 0)
        return partial;
    if constexpr (is_bundle<Fold>) {
        partial.state.members = members;
        const auto fold_members = [&](Mask counted) {
            Fold::for_each(partial.state, members, [&](auto &member) {
                member.state =
                    state_of_masked<typename decltype(Fold::copy(member))::Fold>(values, counted, index_of);
            });
        };
        // With a mask that is known to be full, no member copies the items in order to pad them.
        if (is_same<Fold, Stats<V>> && mask.bits == (1U << N) - 1)
            fold_members({(1U << N) - 1});
        else
            fold_members(mask);
    } else if constexpr (is_custom_item<V>) { // there is no identity to pad with
        partial.state = Fold::of_first(values, count);
    } else {
        partial.state = state_of_masked<Fold>(values, mask, index_of);
    }
    return partial;
}

template <class Fold, class V, int N, class IndexOf>
SP_INLINE void add_batch(Partial<Fold> &partial, const V (&values)[N], int count, IndexOf index_of,
                         const sp_grouped_args &args) {
    if constexpr (is_exact<Fold>) {
        const Mask mask = mask_of(values, count, args.skip_nan);
        Fold::add(partial.state, values, mask.bits, args.members == 1U << SP_FOLD_Norm1);
        partial.count += mask.count(N);
    } else {
        partial = partial + fold_batch<Fold>(values, count, index_of, args.skip_nan, args.members);
    }
}

} // namespace SP_TARGET

#endif
