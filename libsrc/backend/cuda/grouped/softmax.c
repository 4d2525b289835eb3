/* Launches kernels/cuda/softmax/softmax.cu. */
#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"
#include "backend/shares.h"
#include "backend/type_info.h"
#include "kernels/cuda/softmax/arguments.h"

enum {
    /* The rows that the GPU works on at once then stay in the L2 cache. */
    LONGEST_ROW = 1 << 15,
    /* A block has a leaf for each thread in a row of this length, and takes little time over it. */
    SHORT_ROW = SP_GROUPED_THREADS * SP_MOST_LEAF_ITEMS,
    /* A thread's search for its first segment is spread over this many rounds, if the GPU is still full. */
    MOST_ROUNDS = 16
};

static bool suits_one_kernel(const sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const sp_companion *out = &plan->companions[SP_SHARES];
    const int64_t size = sp_types[plan->item].size;
    return plan->grouping == SP_BY_AXES && plan->reduced.ndim == 1 && out->type == plan->item &&
           plan->outputs[0].value == SP_TYPE_F32 && plan->reduced.dims[0].stride == size &&
           out->reduced[0] == size &&
           plan->reduced_count <=
               (plan->kept_count < launcher->gpu->multiprocessors ? SHORT_ROW : LONGEST_ROW) &&
           plan->kept_count <= INT32_MAX;
}

static streampol_status queue_rows(sp_launcher *launcher) {
    static const sp_kernel_name kernels[SP_TYPE_COUNT] = {[SP_TYPE_F16] = SP_KERNEL_softmax_F16,
                                                          [SP_TYPE_BF16] = SP_KERNEL_softmax_BF16,
                                                          [SP_TYPE_F32] = SP_KERNEL_softmax_F32};
    const sp_grouped *plan = launcher->plan;
    const sp_companion *out = &plan->companions[SP_SHARES];
    launcher->args.targets[0].finish.out = out->first;
    for (int d = 0; d < plan->kept.ndim; d++)
        launcher->args.strides[d] = out->kept[d];
    const int leaf_bits = sp_ceil_log2(sp_ceil_div(plan->reduced_count, SP_MOST_LEAF_ITEMS));
    sp_softmax_args args = {.thread_bits = (int32_t)sp_smaller(leaf_bits, sp_ceil_log2(SP_GROUPED_THREADS))};
    args.levels = leaf_bits - args.thread_bits;
    const sp_launch_shape shape = {
        .blocks = (unsigned)sp_ceil_div(plan->kept_count << args.thread_bits, SP_GROUPED_THREADS),
        .threads = SP_GROUPED_THREADS};
    return sp_launcher_launch_named(launcher, kernels[plan->item], shape, (void *[]){&launcher->args, &args});
}

static streampol_status queue_shares(const sp_launcher *launcher, const void *normalizers) {
    sp_shares_args args = {.fault_word = launcher->args.fault.word};
    const sp_shares *shares = &args.shares;
    sp_shares_plan(launcher->plan, normalizers, &args.shares);
    args.strips = 1;
    for (int d = 0; d < shares->ndim; d++) {
        const int64_t extent = sp_ceil_div(shares->dims[d].extent, d == 0 ? SP_STRIP_ITEMS : 1);
        args.digits[d] = sp_digit_of((sp_dim){extent, 0, 0});
        args.strips *= extent;
    }
    const int64_t rounds = sp_ceil_div(args.strips, SP_GROUPED_THREADS);
    const int64_t blocks_to_fill = (int64_t)launcher->gpu->multiprocessors * 4 * SP_SOFTMAX_BLOCKS;
    args.rounds = (int32_t)sp_smaller(sp_ceil_div(rounds, blocks_to_fill), MOST_ROUNDS);
    const sp_launch_shape shape = {.blocks = (unsigned)sp_ceil_div(rounds, args.rounds),
                                   .threads = SP_GROUPED_THREADS};
    return sp_launcher_launch_named(
        launcher, shares->value == SP_TYPE_F32 ? SP_KERNEL_shares_F32 : SP_KERNEL_shares_F64, shape,
        (void *[]){&args});
}

streampol_status sp_queue_softmax(sp_launcher *launcher, streampol_status (*reduce)(sp_launcher *launcher)) {
    if (suits_one_kernel(launcher))
        return queue_rows(launcher);
    void **normalizers = &launcher->args.targets[0].finish.out;
    if (launcher->plan->groups == 0) {
        SP_TRY(sp_queue_label_check(launcher));
    } else {
        SP_TRY(sp_launcher_allocate(launcher, sp_normalizer_bytes(launcher->plan), 0, normalizers));
        SP_TRY(reduce(launcher));
    }
    return queue_shares(launcher, *normalizers);
}
