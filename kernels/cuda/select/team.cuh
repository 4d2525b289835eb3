// The threads that share a result's keys, and their search for the key of one rank.
#ifndef SP_KERNELS_CUDA_SELECT_TEAM_CUH
#define SP_KERNELS_CUDA_SELECT_TEAM_CUH

#include "kernels/cuda/select/arguments.h"
#include "kernels/cuda/warp.cuh"

namespace SP_TARGET {

inline constexpr int warp_bits = 5;
inline constexpr int select_warps = SP_SELECT_THREADS / warp_threads;

template <class Value, class Join>
SP_INLINE Value join_lanes(Value value, int first_distance, int end_distance, Join join) {
#pragma unroll 1
    for (int distance = first_distance; distance < end_distance; distance *= 2)
        value = join(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

template <class Value, class Join>
SP_INLINE Value join_warp(Value value, Join join) {
#if __CUDA_ARCH__ >= 800
    if constexpr (is_same<Value, U32> && is_same<Join, Plus>) {
        return __reduce_add_sync(~0U, value);
    } else if constexpr (is_same<Value, U32>) {
        return __reduce_max_sync(~0U, value);
    } else if constexpr (is_same<Join, Larger>) {
        const U32 upper = __reduce_max_sync(~0U, U32(value >> 32));
        return (U64(upper) << 32) | __reduce_max_sync(~0U, U32(value >> 32) == upper ? U32(value) : 0);
    } else {
        return join_lanes(value, 1, warp_threads, join);
    }
#else
    return join_lanes(value, 1, warp_threads, join);
#endif
}

// The places in which the warps of a team leave their parts. Two sets take turns, so one barrier is enough.
SP_INLINE U64 *exchange() {
    __shared__ U64 places[2 * select_warps];
    return places;
}

enum class Width { lanes, warp, warps };

// 2^bits adjacent threads. A warp's teams make each call together, and so do a block's if they are wider.
template <Width width>
struct Team {
    int bits;
    int turn = 0;

    SP_INLINE U32 sum(U32 value) { return join(value, Plus()); }
    template <class Key>
    SP_INLINE Key greatest(Key key) {
        return join(key, Larger());
    }
    template <class Key>
    SP_INLINE Key least(Key key) {
        return ~join(Key(~key), Larger());
    }
    // Among all the teams that make calls together. A team's own threads agree.
    SP_INLINE bool any(bool truth) const {
        if constexpr (width == Width::warp)
            return truth;
        else
            return (width == Width::warps ? __syncthreads_or(truth) : __any_sync(~0U, truth)) != 0;
    }

    template <class Value, class Join>
    SP_INLINE Value join(Value value, Join join) {
        if constexpr (width == Width::lanes)
            return join_lanes(value, 1, 1 << bits, join);
        value = join_warp(value, join);
        if constexpr (width == Width::warp)
            return value;
        turn ^= select_warps;
        const U32 warp = threadIdx.x / warp_threads;
        const U32 warps = 1U << (bits - warp_bits);
        if (lane() == 0)
            exchange()[turn + warp] = value;
        __syncthreads();
        const auto part = Value(exchange()[turn + (warp ^ (lane() & (warps - 1)))]);
        return join_warp(is_same<Join, Larger> || U32(lane()) < warps ? part : Value(0), join);
    }
};

// The key of a rank, which is from `low` to `high`. Of a thread's own keys, `keys` counts those up to a
// bound, and finds the nearest on either side of it: the complement of one above, and 0 if there is none.
template <class Key, Width width, class Keys>
SP_INLINE Key bisect(Team<width> &team, const Keys &keys, U32 rank, Key low, Key high) {
#pragma unroll 1
    while (team.any(low < high)) {
        const Key middle = low + ((high - low) / 2);
        const U32 own = keys.count_up_to(middle);
        const U32 count = team.sum(own);
        // The range shrinks to a key that is there, which saves the steps through empty ranges.
        const bool goes_up = count <= rank;
        const Key nearest = team.greatest(keys.nearest(middle, own, goes_up));
        high = goes_up ? high : nearest;
        if (count <= rank + 1)
            low = goes_up ? ~nearest : nearest;
        if (count == rank)
            high = low;
    }
    return low;
}

// The key of the rank after `key`'s.
template <class Key, Width width, class Keys>
SP_INLINE Key successor(Team<width> &team, const Keys &keys, U32 rank, Key key) {
    const U32 own = keys.count_up_to(key);
    const Key above = ~team.greatest(keys.nearest(key, own, true));
    return team.sum(own) > rank + 1 ? key : above;
}

} // namespace SP_TARGET

#endif
