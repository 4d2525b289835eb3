/* Launches kernels/cuda/grouped/bins.cu. */
#include "backend/cuda/grouped/families.h"
#include "kernels/cuda/grouped/keys.h"

enum {
    /* More would leave the L1 cache too little room for the loads in flight. */
    MOST_SLOTS = 8192,
    /* The cache is laid out to hold this many adjacent planes of all the keys, if they are few enough. */
    CACHED_PLANES = 8,
    FINISH_THREADS = 128,
    /* One block clears and reads this many in less time than a launch takes. */
    MOST_BINS_OF_ONE_BLOCK = 16384
};

static void lay_out_cache(const sp_launcher *launcher, sp_bins_args *bins) {
    bins->slots = MOST_SLOTS;
    while (bins->slots * SP_BINS_SLOT_BYTES > launcher->gpu->most_shared_bytes)
        bins->slots /= 2;
    bins->plane_pitch = bins->slots / CACHED_PLANES;
    /* With a copy for each lane, no two lanes of a warp want one bank. */
    while (1 << bins->copy_bits < SP_WARP_THREADS &&
           bins->keys.groups << (bins->copy_bits + 1) <= bins->plane_pitch)
        bins->copy_bits++;
}

static sp_kernel_name kernel_for(sp_type value) {
    if (value == SP_TYPE_F32)
        return SP_KERNEL_bins_F32;
    return value == SP_TYPE_F64 ? SP_KERNEL_bins_F64 : SP_KERNEL_bins_I64;
}

streampol_status sp_queue_bins(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const int64_t rows = plan->reduced_count;
    const int64_t round_rows = (int64_t)SP_BINS_THREADS * SP_BINS_THREAD_ROWS;
    const int64_t most_blocks = sp_larger(launcher->gpu->multiprocessors / plan->kept_count, 1);
    sp_bins_args bins = {.keys = {.labels = plan->labels, .rows = rows, .groups = plan->groups},
                         .planes = sp_planes_of(launcher->route->value),
                         .block_rows = sp_smaller(sp_ceil_div(rows, most_blocks * round_rows) * round_rows,
                                                  SP_ROWS_IN_TABLE / 2),
                         .num_tables = (int32_t)sp_ceil_div(rows, SP_ROWS_IN_TABLE)};
    bins.counts_rows = bins.is_exact = plan->exact;
    bins.table_bins = (SP_BINS_TALLIES + bins.planes.count) * plan->groups;
    for (int i = 0; i < launcher->args.num_targets; i++)
        bins.counts_rows |= launcher->args.targets[i].finish.op == STREAMPOL_OP_MEAN ||
                            launcher->args.targets[i].finish.has_fill;
    lay_out_cache(launcher, &bins);
    bins.is_alone =
        rows <= bins.block_rows && plan->kept_count == 1 && bins.table_bins <= MOST_BINS_OF_ONE_BLOCK;

    const size_t all_bins = (size_t)(bins.table_bins * plan->kept_count * bins.num_tables);
    const size_t bytes = (all_bins + 1) * sizeof *bins.tables;
    void *memory;
    SP_TRY(sp_launcher_allocate(launcher, bytes, bins.is_alone ? 0 : bytes, &memory));
    bins.tables = memory;
    launcher->args.fault.word = (uint32_t *)(bins.tables + all_bins);
    bins.keys.fault = launcher->args.fault;

    void *arguments[] = {&launcher->args, &bins};
    const sp_launch_shape fill = {.blocks = (unsigned)sp_ceil_div(rows, bins.block_rows),
                                  .threads = SP_BINS_THREADS,
                                  .layers = (unsigned)plan->kept_count,
                                  .shared_bytes = (unsigned)bins.slots * SP_BINS_SLOT_BYTES};
    const sp_launch_shape finish = {.blocks = (unsigned)sp_ceil_div(plan->groups, FINISH_THREADS),
                                    .threads = FINISH_THREADS,
                                    .layers = (unsigned)plan->kept_count};
    SP_TRY(sp_launcher_launch_named(launcher, kernel_for(launcher->route->value), fill, arguments));
    return bins.is_alone ? STREAMPOL_OK
                         : sp_launcher_launch_named(launcher, SP_KERNEL_bins_finish, finish, arguments);
}
