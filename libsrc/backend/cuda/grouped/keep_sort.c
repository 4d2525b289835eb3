/* Sorts keys into the caller's arrays. */
#include "backend/cuda/grouped/families.h"
#include "kernels/cuda/groups/arguments.h"

streampol_status sp_queue_kept_sort(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    sp_pieces_args sorted;
    SP_TRY(sp_find_pieces(launcher, &sorted));
    sp_keep_args args = {.to = plan->sorting,
                         .counts = plan->outputs[0].finish.out,
                         .offsets = sorted.offsets.first,
                         .order = sorted.order,
                         .fault_word = launcher->args.fault.word,
                         .rows = plan->reduced_count,
                         .groups = plan->groups};
    const sp_launch_shape shape = {
        .blocks = (unsigned)sp_ceil_div(sp_larger(args.rows, args.groups + 1), SP_BLOCK_THREADS),
        .threads = SP_BLOCK_THREADS};
    return sp_launcher_launch_named(launcher, SP_KERNEL_keep_sort, shape, (void *[]){&args});
}
