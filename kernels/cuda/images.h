/* The compiled kernels, as fat binaries. embed.py defines these. */
#ifndef SP_KERNELS_CUDA_IMAGES_H
#define SP_KERNELS_CUDA_IMAGES_H

#include "kernels/matrix.h"

/* The whole-array images come first, in the order of sp_fold, and then the exact one. */
/* clang-format off */
#define SP_IMAGES(X) \
    SP_FOLDS(X) X(exact) X(states) X(delay) X(upload) X(sort) X(bins) X(labels) \
    X(grouped_Sum) X(grouped_Prod) X(grouped_Min) X(grouped_Max) X(grouped_ArgMin) X(grouped_ArgMax) \
    X(grouped_Moments) X(grouped_Norm1) X(grouped_Norm2) X(grouped_LogSumExp) X(grouped_Nonzero) \
    X(grouped_BitAnd) X(grouped_BitOr) X(grouped_BitXor) X(grouped_Stats) X(grouped_All) \
    X(grouped_Exact)
/* clang-format on */

#define SP_DECLARE_IMAGE(name) extern const unsigned char sp_image_##name[];
SP_IMAGES(SP_DECLARE_IMAGE)
#undef SP_DECLARE_IMAGE

extern const char sp_image_architectures[];

#endif
