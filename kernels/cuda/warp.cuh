// What the kernels need of a warp, and any value as words that can travel between its lanes.
#ifndef SP_KERNELS_CUDA_WARP_CUH
#define SP_KERNELS_CUDA_WARP_CUH

#include "kernels/cuda/launch.h"
#include "kernels/folds/folds.h"

namespace SP_TARGET {

inline constexpr int warp_threads = 32;
inline constexpr int block_warps = SP_BLOCK_THREADS / warp_threads;

SP_INLINE int lane() {
    return int(threadIdx.x % warp_threads);
}

// The shuffle tells the compiler that all lanes agree, so that it keeps them together. The whole warp calls
// it.
SP_INLINE int warp_in_block() {
    return __shfl_sync(~0U, int(threadIdx.x / warp_threads), 0);
}

SP_INLINE U32 or_across_warp(U32 bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(~0U, bits);
#else
    for (int distance = 1; distance < warp_threads; distance *= 2)
        bits |= __shfl_xor_sync(~0U, bits, distance);
    return bits;
#endif
}

SP_INLINE int max_across_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(~0U, value);
#else
    for (int distance = 1; distance < warp_threads; distance *= 2)
        value = max(value, __shfl_xor_sync(~0U, value, distance));
    return value;
#endif
}

SP_INLINE void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <class Value>
struct Words {
    static constexpr int size = (sizeof(Value) + 7) / 8;
    U64 words[size];

    SP_INLINE static Words of(const Value &value) {
        Words all = {};
        memcpy(all.words, &value, sizeof value);
        return all;
    }
    SP_INLINE Value open() const {
        Value value;
        memcpy(&value, words, sizeof value);
        return value;
    }
};

// The value of the lane `distance` further on. The whole warp calls it.
template <class Value>
SP_INLINE Value from_lane_ahead(const Value &value, int distance) {
    auto all = Words<Value>::of(value);
    SP_UNROLL
    for (U64 &word : all.words)
        word = __shfl_down_sync(~0U, word, distance);
    return all.open();
}

} // namespace SP_TARGET

#endif
