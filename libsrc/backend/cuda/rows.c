/* Launches kernels/cuda/groups/row_copies.cu and row_dots.cu. */
#include "backend/cuda/rows.h"

#include "backend/cuda/launch.h"
#include "backend/cuda/stream.h"
#include "backend/type_info.h"
#include "kernels/counts.h"
#include "kernels/cuda/grouped/tiling.h"

static streampol_status launch(streampol_stream *stream, sp_kernel_name name, int64_t blocks,
                               void **arguments) {
    if (blocks > INT32_MAX)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output is too large for one launch on a GPU");
    const sp_launch_shape shape = {.blocks = (unsigned)blocks, .threads = SP_BLOCK_THREADS};
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, sp_launch_named(stream, name, shape, arguments));
}

streampol_status sp_cuda_take_rows(streampol_stream *stream, const sp_row_copies *copies) {
    sp_row_copies own = *copies;
    if (own.row_bytes > INT32_MAX)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a GPU copies rows of less than 2 GiB");
    const uint64_t bits = (uintptr_t)own.in | (uintptr_t)own.out | (uint64_t)own.in_stride |
                          (uint64_t)own.out_stride | (uint64_t)own.row_bytes | 16;
    int vector_bytes = (int)(bits & -bits);
    const int64_t vectors = own.out_rows * (own.row_bytes / vector_bytes);
    return launch(stream, SP_KERNEL_take_rows,
                  sp_ceil_div(vectors, (int64_t)SP_BLOCK_THREADS * SP_COPIES_IN_FLIGHT),
                  (void *[]){&own, &vector_bytes});
}

/* Whether a lane's items can come as vectors. */
static bool is_aligned(const sp_row_dots *dots, const sp_dot_side *side) {
    const int64_t size = sp_types[dots->type].size;
    const uint64_t bits = (uintptr_t)side->first | (uint64_t)side->row_stride | (uint64_t)side->head_stride;
    return side->item_stride == size && dots->width % SP_DOTS_LANE_ITEMS == 0 &&
           bits % (uint64_t)sp_smaller(SP_DOTS_LANE_ITEMS * size, 16) == 0;
}

streampol_status sp_cuda_dot_rows(streampol_stream *stream, const sp_row_dots *dots) {
    static const sp_kernel_name kernels[SP_TYPE_COUNT] = {[SP_TYPE_F16] = SP_KERNEL_row_dots_F16,
                                                          [SP_TYPE_BF16] = SP_KERNEL_row_dots_BF16,
                                                          [SP_TYPE_F32] = SP_KERNEL_row_dots_F32,
                                                          [SP_TYPE_F64] = SP_KERNEL_row_dots_F64};
    sp_row_dots copy = *dots;
    const int64_t lanes = sp_ceil_div(sp_larger(dots->width, 1), SP_DOTS_LANE_ITEMS);
    int lane_bits = sp_ceil_log2(sp_smaller(lanes, SP_WARP_THREADS));
    int has_vectors = is_aligned(dots, &dots->u) && is_aligned(dots, &dots->v);
    const int64_t teams = sp_ceil_div(dots->pairs, SP_DOTS_IN_FLIGHT) * dots->heads;
    return launch(stream, kernels[dots->type], sp_ceil_div(teams, SP_BLOCK_THREADS >> lane_bits),
                  (void *[]){&copy, &lane_bits, &has_vectors});
}
