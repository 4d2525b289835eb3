/* Launches kernels/cuda/groups/row_dots.cu. */
#include "backend/cuda/row_dots.h"

#include "backend/cuda/launch.h"
#include "backend/cuda/stream.h"
#include "backend/type_info.h"
#include "kernels/counts.h"
#include "kernels/cuda/grouped/tiling.h"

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
    const int64_t blocks = sp_ceil_div(teams, SP_BLOCK_THREADS >> lane_bits);
    if (blocks > INT32_MAX)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a GPU takes up to 2^33 products of rows in one call");
    const sp_launch_shape shape = {.blocks = (unsigned)blocks, .threads = SP_BLOCK_THREADS};
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, sp_launch_named(stream, kernels[dots->type], shape,
                                                (void *[]){&copy, &lane_bits, &has_vectors}));
}
