/* Launches kernels/cuda/grouped/sort.cu. */
#include <limits.h>

#include "backend/cuda/grouped/families.h"
#include "backend/cuda/plan/passes.h"
#include "backend/type_info.h"
#include "kernels/cuda/grouped/keys.h"

enum {
    PART_ALIGNMENT = 16,
    /* A pass that also writes the keys takes twice as long with more, because its writes are so short. */
    MOST_BITS_WITH_KEYS = 8,
    /* One block adds up the runs, so they should not be many more than the GPU needs. */
    FEWEST_RUN_TILES = 3
};

/* A row of one item travels with its key. To fetch it afterwards would read a whole sector for it. */
static bool moves_items(const sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const uint32_t arg_folds = (1U << SP_FOLD_ArgMin) | (1U << SP_FOLD_ArgMax);
    return !plan->custom && !launcher->route->has_operands && !plan->sorting.sorted &&
           plan->kept_count == 1 && plan->item < SP_TYPE_C64 &&
           !(sp_route_folds(plan, launcher->route) & arg_folds);
}

static int64_t padded(int64_t bytes) {
    return sp_ceil_div(bytes, PART_ALIGNMENT) * PART_ALIGNMENT;
}

static streampol_status queue_pass(const sp_launcher *launcher, int64_t tiles, sp_sort_args *args) {
    sp_launch_shape shape = {.blocks = (unsigned)args->runs,
                             .threads = SP_BLOCK_THREADS,
                             .shared_bytes = SP_SORT_MOST_DIGITS * sizeof *args->in_runs};
    SP_TRY(sp_launcher_launch_named(launcher, SP_KERNEL_sort_count, shape, (void *[]){args}));
    if (tiles == 0)
        return STREAMPOL_OK;
    shape.blocks = (unsigned)tiles;
    shape.shared_bytes = SP_SORT_SHARED_BYTES;
    return sp_launcher_launch_named(
        launcher, args->payload_bytes <= 4 ? SP_KERNEL_sort_move_U32 : SP_KERNEL_sort_move_U64, shape,
        (void *[]){args});
}

/* Returns the number of tiles. */
static int64_t cut_into_runs(const sp_launcher *launcher, sp_sort_args *args) {
    const int64_t tile_rows = (int64_t)SP_SORT_THREAD_ROWS(args->payload_bytes) * SP_BLOCK_THREADS;
    const int64_t tiles = sp_ceil_div(args->keys.rows, tile_rows);
    const int64_t resident = (int64_t)launcher->gpu->multiprocessors * SP_BLOCKS_PER_MULTIPROCESSOR;
    args->run_tiles = (int32_t)sp_larger(sp_ceil_div(tiles, resident), FEWEST_RUN_TILES);
    args->runs = (int32_t)sp_larger(sp_ceil_div(tiles, args->run_tiles), 1);
    return tiles;
}

/* Each byte in turn is the key, and the word its payload. */
streampol_status sp_queue_sort_of_words(sp_launcher *launcher, uint64_t **words, uint64_t *spare,
                                        int64_t count, int bytes) {
    sp_sort_args args = {.keys = {.rows = count, .groups = UINT8_MAX + 1},
                         .payload_stride = sizeof **words,
                         .payload_bytes = sizeof **words,
                         .digit_bits = CHAR_BIT};
    const int64_t tiles = cut_into_runs(launcher, &args);
    const size_t counts = (size_t)(tiles + args.runs + 1) << args.digit_bits;
    SP_TRY(sp_launcher_allocate(launcher, PART_ALIGNMENT + (counts * sizeof(uint32_t)), PART_ALIGNMENT,
                                (void **)&args.ticket));
    args.in_tiles = args.ticket + (PART_ALIGNMENT / sizeof(uint32_t));
    args.in_runs = args.in_tiles + (tiles << args.digit_bits);
    for (int byte = 0; byte < bytes; byte++) {
        args.keys.labels = (sp_labels){(const uint8_t *)*words + byte, sizeof **words, SP_TYPE_U8};
        args.payloads = *words;
        args.sorted_payloads = spare;
        SP_TRY(queue_pass(launcher, tiles, &args));
        spare = *words;
        *words = args.sorted_payloads;
    }
    return STREAMPOL_OK;
}

streampol_status sp_queue_sort(sp_launcher *launcher, sp_pieces_args *pieces) {
    const sp_grouped *plan = launcher->plan;
    sp_source *source = &launcher->args.source;
    const int64_t rows = plan->reduced_count;
    const int key_bits = sp_ceil_log2(sp_larger(plan->groups + 1, 2));
    const int64_t passes =
        key_bits <= SP_SORT_MOST_DIGIT_BITS ? 1 : sp_ceil_div(key_bits, MOST_BITS_WITH_KEYS);
    sp_sort_args args = {.keys = {.labels = plan->labels, .rows = rows, .groups = plan->groups},
                         .payload_bytes = sizeof *pieces->order,
                         .digit_bits = (int32_t)sp_ceil_div(key_bits, passes)};
    if (moves_items(launcher)) {
        args.payloads = source->in;
        args.payload_stride = source->stride;
        args.payload_bytes = sp_types[plan->item].size;
    }
    const int64_t tiles = cut_into_runs(launcher, &args);

    /* First the fault line's word, the ticket, the counts and the offsets. Then one or two copies of the
     * rows. */
    const int64_t counts = (tiles + args.runs + 1) << args.digit_bits;
    const int64_t offsets = passes > 1 ? plan->groups + 1 : 0;
    const int64_t head_bytes = PART_ALIGNMENT + padded((counts + offsets) * (int64_t)sizeof(uint32_t));
    const int64_t payload_bytes = padded(rows * args.payload_bytes);
    const int64_t copy_bytes = payload_bytes + (passes > 1 ? padded(rows * (int64_t)sizeof(uint32_t)) : 0);
    void *memory;
    SP_TRY(sp_launcher_allocate(launcher, (size_t)(head_bytes + (sp_smaller(passes, 2) * copy_bytes)),
                                PART_ALIGNMENT, &memory));
    launcher->args.fault.word = memory;
    args.keys.fault = launcher->args.fault;
    args.ticket = (uint32_t *)memory + 1;
    args.in_tiles = (uint32_t *)((char *)memory + PART_ALIGNMENT);
    args.in_runs = args.in_tiles + (tiles << args.digit_bits);
    /* Where a digit is a whole key, its rows' start is that key's offset. */
    args.offsets = passes > 1 ? args.in_tiles + counts : args.in_runs + (args.runs << args.digit_bits);

    for (int pass = 0; pass < passes; pass++) {
        char *copy = (char *)memory + head_bytes + (pass % 2 * copy_bytes);
        args.sorted_payloads = copy;
        args.sorted_keys = passes > 1 ? (uint32_t *)(copy + payload_bytes) : NULL;
        SP_TRY(queue_pass(launcher, tiles, &args));
        args.keys.labels = (sp_labels){args.sorted_keys, sizeof *args.sorted_keys, SP_TYPE_U32};
        args.payloads = args.sorted_payloads;
        args.payload_stride = args.payload_bytes;
        args.shift += args.digit_bits;
    }
    pieces->offsets = (sp_labels){args.offsets, sizeof *args.offsets, SP_TYPE_U32};
    if (moves_items(launcher)) {
        source->in = args.payloads;
        source->stride = args.payload_stride;
    } else {
        pieces->order = args.payloads;
    }
    if (passes == 1)
        return STREAMPOL_OK;
    const sp_launch_shape one_for_each_key = {
        .blocks = (unsigned)sp_ceil_div(plan->groups + 1, SP_BLOCK_THREADS), .threads = SP_BLOCK_THREADS};
    return sp_launcher_launch_named(launcher, SP_KERNEL_sort_offsets, one_for_each_key, (void *[]){&args});
}
