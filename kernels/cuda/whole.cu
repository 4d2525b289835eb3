// The whole-array kernels of one fold, which the build names in SP_FOLD.
#include "kernels/cuda/ordered.cuh"
#include "kernels/cuda/whole.cuh"
#include "kernels/matrix.h"

namespace SP_TARGET {

template <class Kind, class Item>
SP_INLINE void reduce_contiguous(const sp_whole_args &args) {
    if constexpr (is_same<typename Kind::Fold, LogSumExp<I32>>) {
        TabledLogSumExp::fill_table();
        reduce_ordered<TabledKind<Kind>, DirectNodes<TabledKind<Kind>, Item>>(args);
    } else if constexpr (Kind::is_ordered) {
        reduce_ordered<Kind, DirectNodes<Kind, Item>>(args);
    } else {
        reduce_direct<typename Kind::Fold, Item>(args);
    }
}

#define SP_KERNEL extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS, SP_BLOCKS_PER_MULTIPROCESSOR)

#define SP_DIRECT_KERNEL(F, ITEM, VALUE)                                                     \
    SP_KERNEL sp_direct_##F##_##ITEM##_##VALUE(const __grid_constant__ sp_whole_args args) { \
        reduce_contiguous<SP_KIND(F, VALUE), ITEM>(args);                                    \
    }
#define SP_LINE_KERNEL(F, VALUE)                                                  \
    SP_KERNEL sp_line_##F##_##VALUE(const __grid_constant__ sp_whole_args args) { \
        reduce_ordered<SP_KIND(F, VALUE), StridedNodes<SP_KIND(F, VALUE)>>(args); \
    }
#define SP_GENERAL_KERNEL(F, ITEM, VALUE)                                                       \
    static_assert(sizeof(F<VALUE>::State) <= 8 * SP_STATE_WORDS(SP_FOLD_##F, SP_TYPE_##VALUE)); \
    SP_KERNEL sp_general_##F##_##VALUE(const __grid_constant__ sp_whole_args args,              \
                                       const __grid_constant__ sp_walk walk) {                  \
        reduce_general<F<VALUE>>(args, walk);                                                   \
    }

#define SP_KERNELS_OF(F) \
    SP_DIRECT_##F(SP_DIRECT_KERNEL) SP_LINE_##F(SP_LINE_KERNEL) SP_WIDEST_##F(SP_GENERAL_KERNEL)
#define SP_EXPAND_KERNELS_OF(F) SP_KERNELS_OF(F)
SP_EXPAND_KERNELS_OF(SP_FOLD)

} // namespace SP_TARGET
