/* The leaves of the tree in docs/bits.md, and what each fold needs of that tree. C and CUDA. */
#ifndef SP_KERNELS_CUDA_LEAVES_H
#define SP_KERNELS_CUDA_LEAVES_H

#include "kernels/reduction.h"

enum {
    SP_LEAF_BYTES = 64,
    SP_LEAF_GROUPS = 4,
    SP_TILE_LEAVES = 32,
    SP_MOST_LEAF_ITEMS = 16,
    /* A thread's room for states that wait for their sibling. It is local memory, which the driver reserves
     * for every thread that a GPU can hold, and this much fits in what it reserves anyway. */
    SP_STACK_WORDS = 96
};

/* These take an sp_fold, and the sp_type that a kernel works in: one of 32 bits or more. */

#define SP_IS_32_BIT_INTEGER(value) ((value) == SP_TYPE_I32 || (value) == SP_TYPE_U32)
#define SP_IS_WEIGHTED(fold) ((fold) >= SP_FOLD_WeightedMean && (fold) <= SP_FOLD_WeightedLogSumExp)
#define SP_HAS_SQUARES(fold) ((fold) == SP_FOLD_Moments || (fold) == SP_FOLD_Norm2)

/* Whether the result's bits depend on the order of the merges. Complex numbers may tie and yet differ. */
#define SP_IS_ORDERED(fold, value)                                                     \
    ((fold) == SP_FOLD_LogSumExp || SP_IS_WEIGHTED(fold) ||                            \
     (SP_HAS_SQUARES(fold) && !SP_IS_32_BIT_INTEGER(value)) ||                         \
     ((value) >= SP_TYPE_F32 &&                                                        \
      ((fold) == SP_FOLD_Sum || (fold) == SP_FOLD_Prod || (fold) == SP_FOLD_Norm1)) || \
     ((value) >= SP_TYPE_C64 && ((fold) == SP_FOLD_Min || (fold) == SP_FOLD_Max)))

/* A bound on the size of the fold's state, in words of 8 bytes. The kernels assert it. */
#define SP_STATE_WORDS(fold, value)                                                                    \
    ((fold) == SP_FOLD_WeightedMean        ? 2 << ((value) >= SP_TYPE_F64) << ((value) >= SP_TYPE_C64) \
     : (fold) == SP_FOLD_WeightedMoments   ? 5 << ((value) >= SP_TYPE_C64)                             \
     : (fold) == SP_FOLD_WeightedLogSumExp ? 2                                                         \
     : (fold) == SP_FOLD_Moments           ? ((value) >= SP_TYPE_C64   ? 10                            \
                                              : (value) == SP_TYPE_F32 ? 3                             \
                                                                       : 5)                            \
     : (value) >= SP_TYPE_C64              ? 4                                                         \
     : (fold) == SP_FOLD_Min || (fold) == SP_FOLD_Max || (fold) >= SP_FOLD_Nonzero ||                  \
             ((value) == SP_TYPE_F32 &&                                                                \
              ((fold) == SP_FOLD_Sum || (fold) == SP_FOLD_Norm1 || (fold) == SP_FOLD_Norm2))           \
         ? 1                                                                                           \
         : 2)

static inline sp_type sp_kernel_type(sp_type value) {
    if (value == SP_TYPE_U32 || value == SP_TYPE_U64 || value == SP_TYPE_I64 || value >= SP_TYPE_F32)
        return value;
    return SP_TYPE_I32;
}

static inline int sp_leaf_items(sp_type value) {
    if (value == SP_TYPE_F32 || SP_IS_32_BIT_INTEGER(value))
        return SP_LEAF_BYTES / 4;
    return value == SP_TYPE_C128 ? SP_LEAF_BYTES / 16 : SP_LEAF_BYTES / 8;
}

static inline int64_t sp_ceil_div(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

/* The least n for which 2^n is `count` or more. */
static inline int sp_ceil_log2(int64_t count) {
    int bits = 0;
    while (count > INT64_C(1) << bits)
        bits++;
    return bits;
}

#endif
