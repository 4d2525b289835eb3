// Defines a kernel for axes, segments or lists.
#ifndef SP_KERNELS_CUDA_GROUPED_ENTRY_CUH
#define SP_KERNELS_CUDA_GROUPED_ENTRY_CUH

#include "kernels/cuda/grouped/pieces.cuh"
#include "kernels/cuda/grouped/tiles.cuh"

namespace SP_TARGET {
template <>
inline constexpr bool is_large<Exact<C128>> = true;
} // namespace SP_TARGET

// The last argument is a kind of passes.cuh.
#define SP_KERNEL(family, name, blocks, ...)                                                             \
    extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS, blocks) sp_##family##_##name(       \
        const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_##family##_args more) { \
        reduce_##family<__VA_ARGS__>(args, more);                                                        \
    }

#endif
