/* Launches kernels/cuda/grouped/sort.cu. */
#include "backend/cuda/grouped/families.h"
#include "kernels/cuda/grouped/keys.h"

streampol_status sp_queue_sort(sp_launcher *launcher, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    const int64_t rows = plan->reduced_count;
    const int64_t tiles = sp_larger(sp_ceil_div(rows, SP_SORT_TILE_ROWS), 1);
    const int64_t block_tiles =
        sp_ceil_div(tiles, (int64_t)launcher->gpu->multiprocessors * SP_BLOCKS_PER_MULTIPROCESSOR);
    const sp_launch_shape shape = {.blocks = (unsigned)sp_ceil_div(tiles, block_tiles),
                                   .threads = SP_BLOCK_THREADS};
    const int key_bits = 64 - __builtin_clzll((uint64_t)plan->groups | 1);
    const size_t copies = key_bits > SP_SORT_DIGIT_BITS ? 2 : 1;

    /* First the fault line's word, padded to a row. Then the copies of the rows, the counts and the offsets.
     */
    const size_t keyed_rows = 1 + (copies * (size_t)rows);
    const size_t counts = (size_t)shape.blocks * SP_SORT_DIGITS;
    void *memory;
    SP_TRY(sp_launcher_allocate(launcher,
                                (keyed_rows * sizeof(sp_keyed_row)) +
                                    ((counts + (size_t)plan->groups + 1) * sizeof(uint32_t)),
                                sizeof(uint32_t), &memory));
    sp_keyed_row *first_copy = (sp_keyed_row *)memory + 1;
    sp_sort_args args = {.keys = {.labels = plan->labels, .rows = rows, .groups = plan->groups},
                         .counts = (uint32_t *)((sp_keyed_row *)memory + keyed_rows),
                         .block_rows = block_tiles * SP_SORT_TILE_ROWS};
    args.offsets = args.counts + counts;
    launcher->args.fault.word = memory;
    args.keys.fault = launcher->args.fault;

    for (; args.shift < key_bits; args.shift += SP_SORT_DIGIT_BITS) {
        args.to = args.from == first_copy ? first_copy + rows : first_copy;
        SP_TRY(sp_launcher_launch_named(launcher, SP_KERNEL_sort_count, shape, (void *[]){&args}));
        SP_TRY(sp_launcher_launch_named(launcher, SP_KERNEL_sort_move, shape, (void *[]){&args}));
        args.from = args.to;
    }
    pieces->offsets = (sp_labels){args.offsets, sizeof *args.offsets, SP_TYPE_U32};
    pieces->order = args.from;
    const sp_launch_shape one_for_each_key = {
        .blocks = (unsigned)sp_ceil_div(plan->groups + 1, SP_BLOCK_THREADS), .threads = SP_BLOCK_THREADS};
    return sp_launcher_launch_named(launcher, SP_KERNEL_sort_offsets, one_for_each_key, (void *[]){&args});
}
