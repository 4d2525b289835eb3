/* Launches kernels/cuda/grouped/labels.cu. */
#include "backend/cuda/grouped/families.h"
#include "kernels/cuda/grouped/keys.h"

streampol_status sp_queue_label_check(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    if (plan->grouping == SP_BY_BOUNDS)
        return sp_queue_bounds(launcher, &(sp_pieces_args){0});
    SP_TRY(sp_launcher_allocate_merge(launcher, 0, 1));
    bool are_keys = plan->grouping == SP_BY_KEYS;
    sp_keys args = {plan->labels, plan->reduced_count, plan->groups, launcher->args.fault};
    const int64_t blocks = sp_ceil_div(are_keys ? args.rows : args.groups + 1, SP_BLOCK_THREADS);
    const sp_launch_shape shape = {.blocks =
                                       (unsigned)sp_smaller(blocks, sp_launcher_resident_blocks(launcher)),
                                   .threads = SP_BLOCK_THREADS};
    SP_TRY(sp_launcher_launch_named(launcher, SP_KERNEL_check_labels, shape, (void *[]){&args, &are_keys}));
    return sp_queue_index_check(launcher);
}

streampol_status sp_queue_index_check(const sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    if (!plan->index.first)
        return STREAMPOL_OK;
    sp_keys args = {plan->index, plan->reduced_count, plan->source_rows, launcher->args.fault};
    const sp_launch_shape shape = {
        .blocks = (unsigned)sp_ceil_div(args.rows, (int64_t)SP_BLOCK_THREADS * SP_CHECKED_BY_A_THREAD),
        .threads = SP_BLOCK_THREADS};
    return sp_launcher_launch_named(launcher, SP_KERNEL_check_index, shape, (void *[]){&args});
}
