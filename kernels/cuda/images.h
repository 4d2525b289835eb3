/* The compiled kernels, as fat binaries. embed.py defines these. */
#ifndef SP_KERNELS_CUDA_IMAGES_H
#define SP_KERNELS_CUDA_IMAGES_H

#include "kernels/matrix.h"

/* The whole-array images come first, in the order of sp_fold, and then the exact one. */
/* clang-format off */
#define SP_IMAGES(X) \
    SP_FOLDS(X) X(exact) X(states) X(delay) X(upload) X(sort) X(bins) X(extremes) X(labels) \
    X(grouped_I32) X(grouped_U32) X(grouped_I64) X(grouped_U64) X(grouped_F32) X(grouped_F64) \
    X(grouped_C64) X(grouped_C128) X(grouped_exact)
/* clang-format on */

#define SP_DECLARE_IMAGE(name) extern const unsigned char sp_image_##name[];
SP_IMAGES(SP_DECLARE_IMAGE)
#undef SP_DECLARE_IMAGE

extern const char sp_image_architectures[];

#endif
