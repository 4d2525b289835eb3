// The kernels for axes, segments and lists that work in one type, which the build names in SP_VALUE.
#include "kernels/cuda/grouped/packed.cuh"
#include "kernels/cuda/grouped/pieces.cuh"
#include "kernels/cuda/grouped/tiles.cuh"

namespace SP_TARGET {

#define SP_KERNEL(name, family, ...)                                                                       \
    extern "C" __global__ void __launch_bounds__(SP_GROUPED_THREADS, SP_GROUPED_BLOCKS_PER_MULTIPROCESSOR) \
        name(const __grid_constant__ sp_grouped_args args,                                                 \
             const __grid_constant__ sp_##family##_args more) {                                            \
        reduce_##family<__VA_ARGS__>(args, more);                                                          \
    }

#ifdef SP_VALUE
#define SP_KERNELS_IN(V)                        \
    SP_KERNEL(sp_tiles_##V, tiles, Passes<V>)   \
    SP_KERNEL(sp_pieces_##V, pieces, Passes<V>) \
    SP_KERNEL(sp_packed_##V, packed, Passes<V>)
#define SP_EXPAND_KERNELS_IN(V) SP_KERNELS_IN(V)
SP_EXPAND_KERNELS_IN(SP_VALUE)
#else
#define SP_EXACT_KERNELS(V)                                                          \
    static_assert(sizeof(Partial<Exact<V>>) <= SP_EXACT_PARTIAL_BYTES(SP_TYPE_##V)); \
    SP_KERNEL(sp_tiles_exact_##V, tiles, Running<Exact<V>>)                          \
    SP_KERNEL(sp_pieces_exact_##V, pieces, Running<Exact<V>>)
SP_EXACT_TYPES(SP_EXACT_KERNELS)
#endif

} // namespace SP_TARGET
