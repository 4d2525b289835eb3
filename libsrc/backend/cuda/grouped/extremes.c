/* Launches kernels/cuda/grouped/extremes.cu. */
#include "backend/cuda/grouped/families.h"
#include "kernels/cuda/grouped/keys.h"

enum {
    /* More would leave the L1 cache too little room for the loads in flight. */
    MOST_SHARED_BYTES = 128 << 10,
    FINISH_THREADS = 128
};

streampol_status sp_queue_extremes(sp_launcher *launcher) {
#define KERNELS(V) [SP_TYPE_##V] = {SP_KERNEL_extremes_##V, SP_KERNEL_extremes_finish_##V}
    static const sp_kernel_name kernels[][2] = {KERNELS(I32), KERNELS(I64), KERNELS(U32),
                                                KERNELS(U64), KERNELS(F32), KERNELS(F64)};
    const sp_grouped *plan = launcher->plan;
    const int64_t rows = plan->reduced_count;
    const int64_t round_rows = (int64_t)SP_BINS_THREADS * SP_BINS_THREAD_ROWS;
    const int64_t most_blocks = sp_larger(launcher->gpu->multiprocessors / plan->kept_count, 1);
    const int64_t table_bytes = plan->groups * (int64_t)sizeof(uint64_t);
    sp_extremes_args extremes = {.keys = {.labels = plan->labels, .rows = rows, .groups = plan->groups},
                                 .block_rows = sp_ceil_div(rows, most_blocks * round_rows) * round_rows};
    extremes.is_shared = table_bytes <= sp_smaller(MOST_SHARED_BYTES, launcher->gpu->most_shared_bytes) &&
                         plan->groups < extremes.block_rows;

    const size_t words = (size_t)(2 * plan->groups * plan->kept_count);
    const size_t bytes = (words + 1) * sizeof *extremes.tables;
    void *memory;
    SP_TRY(sp_launcher_allocate(launcher, bytes, bytes, &memory));
    extremes.tables = memory;
    launcher->args.fault.word = (uint32_t *)(extremes.tables + words);
    extremes.keys.fault = launcher->args.fault;

    void *arguments[] = {&launcher->args, &extremes};
    const sp_launch_shape rank = {.blocks = (unsigned)sp_ceil_div(rows, extremes.block_rows),
                                  .threads = SP_BINS_THREADS,
                                  .layers = (unsigned)plan->kept_count,
                                  .shared_bytes = extremes.is_shared ? (unsigned)table_bytes : 0};
    const sp_launch_shape finish = {.blocks = (unsigned)sp_ceil_div(plan->groups, FINISH_THREADS),
                                    .threads = FINISH_THREADS,
                                    .layers = (unsigned)plan->kept_count};
    SP_TRY(sp_launcher_launch_named(launcher, kernels[launcher->route->value][0], rank, arguments));
    return sp_launcher_launch_named(launcher, kernels[launcher->route->value][1], finish, arguments);
}
