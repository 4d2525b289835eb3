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
    } else
#endif
        return join_lanes(value, 1, warp_threads, join);
}

// 2^bits adjacent threads. A warp's teams make each call together, and so do a block's if they are wider.
struct Team {
    int bits;
    int turn = 0;

    SP_INLINE U32 sum(U32 value) {
        return join(value, Plus());
    }
    template <class Key>
    SP_INLINE Key greatest(Key key) {
        return join(key, Larger());
    }
    template <class Key>
    SP_INLINE Key least(Key key) {
        return ~join(Key(~key), Larger());
    }
    // Among all the teams that make calls together.
    SP_INLINE bool any(bool truth) const {
        return (bits > warp_bits ? __syncthreads_or(truth) : __any_sync(~0U, truth)) != 0;
    }

    template <class Value, class Join>
    SP_INLINE Value join(Value value, Join join) {
        if (bits < warp_bits)
            return join_lanes(value, 1, 1 << bits, join);
        value = join_warp(value, join);
        if (bits == warp_bits)
            return value;
        // The two sets of places take turns, so one barrier is enough.
        U64 *places = exchange() + (select_warps * (turn ^= 1));
        const int warp = int(threadIdx.x / warp_threads);
        const int warps = 1 << (bits - warp_bits);
        if (lane() == 0)
            places[warp] = value;
        __syncthreads();
        return join_warp(lane() < warps ? Value(places[(warp & -warps) + lane()]) : Value(0), join);
    }

    SP_INLINE static U64 *exchange() {
        __shared__ U64 places[2 * select_warps];
        return places;
    }
};

// The key of a rank is from `low` to `high`. Returns a bound, up to which that key is the greatest.
// count_up_to(bound) counts the thread's own keys.
template <class Key, class Count>
SP_INLINE Key bisect(Team &team, U32 rank, Key low, Key high, Count count_up_to) {
#pragma unroll 1
    while (team.any(low < high)) {
        const Key middle = low + ((high - low) / 2);
        const U32 count = team.sum(count_up_to(middle));
        // Most searches end early, in the gap between that key and the next.
        if (count <= rank)
            low = min(Key(middle + 1), high);
        else
            high = middle;
        if (count == rank + 1)
            low = high;
    }
    return high;
}

} // namespace SP_TARGET

#endif
