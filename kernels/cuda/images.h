/* The compiled kernels, as fat binaries. embed.py defines these. */
#ifndef SP_KERNELS_CUDA_IMAGES_H
#define SP_KERNELS_CUDA_IMAGES_H

#include "kernels/matrix.h"

/* Calls SP_IMAGE(name) for each. Those for whole arrays come first, and end with the exact one. */
#define SP_WHOLE_IMAGE(F) SP_IMAGE(F)
#define SP_GROUPED_IMAGE(name) SP_IMAGE(grouped_##name)
/* clang-format off */
#define SP_IMAGES \
    SP_FOLDS(SP_WHOLE_IMAGE) SP_IMAGE(exact) \
    SP_FOLDS(SP_GROUPED_IMAGE) SP_VALUE_TYPES(SP_GROUPED_IMAGE) SP_GROUPED_IMAGE(exact) \
    SP_IMAGE(weighted) SP_IMAGE(products) SP_IMAGE(rows) SP_IMAGE(row_slots) SP_IMAGE(softmax) SP_IMAGE(groups) \
    SP_IMAGE(states) SP_IMAGE(delay) SP_IMAGE(upload) SP_IMAGE(sort) SP_IMAGE(bins) SP_IMAGE(extremes) \
    SP_IMAGE(labels) SP_IMAGE(row_copies) SP_IMAGE(row_dots) SP_IMAGE(select)
/* clang-format on */

#define SP_IMAGE(name) extern const unsigned char sp_image_##name[];
SP_IMAGES
#undef SP_IMAGE

extern const char sp_image_architectures[];

#endif
