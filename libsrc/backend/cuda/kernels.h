/* Finds kernels in the images that are built into the library. An image is loaded on first use, and
 * there is one for each fold or type, so a first call loads little. The GPU's context must be current. */
#ifndef SP_BACKEND_CUDA_KERNELS_H
#define SP_BACKEND_CUDA_KERNELS_H

#include "backend/cuda/gpu.h"
#include "kernels/custom.h"
#include "kernels/grouped.h"

typedef struct sp_kernel {
    CUfunction function;
    /* It orders itself after the kernel before it, so its launch may overlap that one's end. */
    bool waits_itself;
} sp_kernel;

/* A custom op's, which custom/modules.c loads when the call is planned. */
typedef struct sp_custom_kernels {
    sp_kernel fold, bounds;
} sp_custom_kernels;

/* See kernels/matrix.h. */
typedef enum sp_whole_family { SP_WHOLE_DIRECT, SP_WHOLE_LINE, SP_WHOLE_GENERAL } sp_whole_family;

sp_whole_family sp_whole_family_of(const sp_reduction *reduction);

streampol_status sp_kernel_for_reduction(const sp_gpu *gpu, const sp_reduction *reduction,
                                         sp_whole_family family, sp_kernel *kernel);

/* For tiles, packed results or pieces. */
streampol_status sp_kernel_for_route(const sp_gpu *gpu, const sp_grouped *plan, const sp_route *route,
                                     sp_kernel *kernel);

/* X(name, image) for the kernels that belong to no fold. */
/* clang-format off */
#define SP_NAMED_KERNELS(X) \
    X(delay, delay) X(upload, upload) X(states_merge, states) X(states_finish, states) \
    X(exact_F16, exact) X(exact_BF16, exact) X(exact_F32, exact) X(exact_F64, exact) \
    X(sort_count, sort) X(sort_move_U32, sort) X(sort_move_U64, sort) X(sort_offsets, sort) \
    X(check_labels, labels) X(check_index, labels) \
    X(keep_sort, groups) X(ids_collect, groups) X(ids_number, groups) X(ids_replace, groups) \
    X(select_lists_U32, select) X(select_lists_U64, select) \
    X(select_histograms_U32, select) X(select_histograms_U64, select) \
    X(shares_F32, softmax) X(shares_F64, softmax) \
    X(softmax_F16, softmax) X(softmax_BF16, softmax) X(softmax_F32, softmax) \
    X(row_slots, row_slots) SP_ROWS(X, F16) SP_ROWS(X, BF16) SP_ROWS(X, F32) \
    X(take_rows, row_copies) \
    X(row_dots_F16, row_dots) X(row_dots_BF16, row_dots) X(row_dots_F32, row_dots) X(row_dots_F64, row_dots) \
    X(bins_F32, bins) X(bins_F64, bins) X(bins_I64, bins) X(bins_finish, bins) \
    SP_EXTREMES(X, I32) SP_EXTREMES(X, I64) SP_EXTREMES(X, U32) SP_EXTREMES(X, U64) \
    SP_EXTREMES(X, F32) SP_EXTREMES(X, F64)
#define SP_ROWS(X, V) \
    X(rows_tree_##V, rows) X(rows_bounded_##V, rows) X(rows_min_##V, rows) X(rows_max_##V, rows)
#define SP_EXTREMES(X, V) X(extremes_##V, extremes) X(extremes_finish_##V, extremes)
/* clang-format on */

#define SP_KERNEL_NAME(name, image) SP_KERNEL_##name,
typedef enum sp_kernel_name { SP_NAMED_KERNELS(SP_KERNEL_NAME) } sp_kernel_name;
#undef SP_KERNEL_NAME

streampol_status sp_kernel_named(const sp_gpu *gpu, sp_kernel_name name, sp_kernel *kernel);

#endif
