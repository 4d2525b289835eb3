/* Launches kernels/cuda/select. */
#include <assert.h>
#include <string.h>

#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"
#include "backend/cuda/plan/select.h"
#include "backend/selection.h"
#include "kernels/cuda/select/arguments.h"

static_assert(sizeof(sp_select_args) <= 4096, "the arguments must fit a launch");

enum {
    /* More bins take longer to clear and to add up than they save. */
    MOST_FIRST_BITS = 12,
    MOST_LATER_BITS = 11,
    /* Long results are cut into this many tasks for each block that the GPU holds, */
    WAVES = 2,
    /* but a task has at least a few batches for each thread, and counts its rows in 32 bits. */
    FEWEST_TASK_ITEMS = 1 << 14,
    MOST_PART_ROWS = 1 << 30,
    MOST_GRID_BLOCKS = 1 << 30
};

static int64_t resident_blocks(const sp_launcher *launcher) {
    return (int64_t)launcher->gpu->multiprocessors * SP_SELECT_BLOCKS;
}

static void set_layouts(const sp_grouped *plan, const sp_output *output, sp_select_args *args) {
    const sp_companion *where = &plan->companions[SP_WHERE];
    args->places = sp_digit_of((sp_dim){plan->kept_count, 0, 0});
    args->num_kept_digits = plan->kept.ndim;
    args->num_reduced_digits = plan->reduced.ndim;
    args->group_stride = output->group_stride;
    for (int d = 0; d < plan->kept.ndim; d++) {
        args->digits[d] = sp_digit_of(plan->kept.dims[d]);
        args->where_strides[d] = where->first ? where->kept[d] : 0;
        args->out_strides[d] = output->strides[d];
    }
    for (int d = 0; d < plan->reduced.ndim; d++) {
        args->digits[plan->kept.ndim + d] = sp_digit_of(plan->reduced.dims[d]);
        args->where_strides[plan->kept.ndim + d] = where->first ? where->reduced[d] : 0;
    }
}

/* A sort may replace the input by its items in the order of their keys. */
static streampol_status find_rows(sp_launcher *launcher, sp_select_args *args) {
    const sp_grouped *plan = launcher->plan;
    sp_pieces_args pieces = {0};
    if (plan->grouping == SP_BY_KEYS && sp_selection_sorts(plan, launcher->route))
        SP_TRY(sp_queue_sort(launcher, &pieces));
    else if (plan->grouping != SP_BY_AXES)
        SP_TRY(sp_find_pieces(launcher, &pieces));
    args->offsets = pieces.offsets;
    args->order = pieces.order;
    args->in = launcher->args.source.in;
    args->digits[plan->kept.ndim].stride = launcher->args.source.stride;
    return STREAMPOL_OK;
}

static void choose_loads(const sp_grouped *plan, sp_select_args *args) {
    const sp_key_order *order = &args->selection.order;
    args->loaded_type = (sp_type)(SP_TYPE_I8 + sp_ceil_log2(order->item_size));
    /* The greatest bits of the type, which in a float are a NaN's. */
    const uint64_t all_bits = UINT64_MAX >> (64 - (8 * order->item_size));
    const bool is_unsigned = order->least == 0;
    args->missing_item = is_unsigned ? -1 : (int64_t)(all_bits >> 1);
    args->missing_items = ((uint64_t)args->missing_item & all_bits) * (UINT64_MAX / all_bits);
    args->is_spaced = plan->reduced.ndim == 1 && !args->order && !args->index.first;
    args->are_adjacent = args->is_spaced && !args->where && !args->are_columns &&
                         args->digits[plan->kept.ndim].stride == order->item_size;
    uint64_t bytes = (uintptr_t)args->in | (uint64_t)(args->rows * order->item_size);
    for (int d = 0; d < plan->kept.ndim; d++)
        bytes |= (uint64_t)plan->kept.dims[d].stride;
    const int vector_bytes = SP_SELECT_VECTOR_BYTES / order->key_size * order->item_size;
    args->has_vectors = args->are_adjacent && !args->has_segments && bytes % (uint64_t)vector_bytes == 0;
}

/* `quantiles` share each pass. */
static void choose_bins(int64_t quantiles, sp_select_args *args) {
    const int room = SP_TABLE_BITS - args->column_bits;
    args->first_bits = (int32_t)sp_smaller(room, MOST_FIRST_BITS);
    /* Two more passes need not have more bits than are left. */
    const int64_t most =
        sp_smaller(sp_ceil_div((8 * args->selection.order.key_size) - args->first_bits, 2), MOST_LATER_BITS);
    args->later_bits = (int32_t)sp_smaller(room - sp_ceil_log2(quantiles), most);

    sp_select_parts *parts = &args->long_results;
    const int64_t first_words = ((INT64_C(1) << args->first_bits) + SP_HISTOGRAM_GAP) << args->column_bits;
    parts->most_tracks = quantiles << args->column_bits;
    parts->head_words = ((parts->most_tracks * SP_TRACK_WORDS) | 1) + 1; /* with the ticket, and even */
    parts->state_words =
        parts->head_words +
        sp_larger(first_words, parts->most_tracks * ((1 << args->later_bits) + SP_HISTOGRAM_GAP));
}

static int most_passes(const sp_select_args *args) {
    const int key_bits = 64 - __builtin_clzll(args->selection.order.top);
    return 1 + (int)sp_ceil_div(sp_larger(key_bits - args->first_bits, 0), args->later_bits);
}

static void cut_into_parts(const sp_launcher *launcher, sp_select_args *args) {
    sp_select_parts *parts = &args->long_results;
    parts->tiles = sp_ceil_div(args->places.extent, launcher->route->columns);
    const int64_t fewest_rows = FEWEST_TASK_ITEMS >> args->column_bits;
    const int64_t wanted = sp_larger(WAVES * resident_blocks(launcher) / parts->tiles, 1);
    parts->part_rows =
        sp_smaller(sp_ceil_div(sp_larger(sp_ceil_div(args->rows, wanted), 1), fewest_rows) * fewest_rows,
                   MOST_PART_ROWS);
    if (!args->has_segments) {
        parts->parts = sp_ceil_div(args->rows, parts->part_rows);
        parts->most_states = parts->parts > 1;
        return;
    }
    parts->most_whole = sp_smaller(args->groups, args->rows / (args->most_listed + 1));
    parts->most_states = sp_smaller(args->groups, args->rows / (parts->part_rows + 1));
    parts->most_split = parts->most_states > 0 ? (args->rows / parts->part_rows) + parts->most_states : 0;
}

static streampol_status allocate(sp_launcher *launcher, sp_select_args *args) {
    sp_select_parts *parts = &args->long_results;
    if (!args->has_segments && parts->most_states == 0)
        return STREAMPOL_OK;
    const size_t state_words = (size_t)(parts->most_states * parts->tiles * parts->state_words);
    const size_t zeroed_bytes = (state_words * sizeof *parts->states) + sizeof *parts->counters +
                                ((size_t)parts->most_split * sizeof *parts->split);
    SP_TRY(sp_launcher_allocate(launcher, zeroed_bytes + ((size_t)parts->most_whole * sizeof *parts->whole),
                                zeroed_bytes, (void **)&parts->states));
    parts->counters = (sp_select_counters *)(parts->states + state_words);
    parts->split = (sp_select_part *)(parts->counters + 1);
    parts->whole = parts->split + parts->most_split;
    if (!launcher->args.fault.word)
        launcher->args.fault.word = &parts->counters->fault_word;
    args->fault = launcher->args.fault;
    return STREAMPOL_OK;
}

static streampol_status queue_lists(const sp_launcher *launcher, sp_select_args *args) {
    const int64_t blocks = sp_ceil_div(args->groups * args->places.extent, args->block_results);
    const int64_t layers = sp_ceil_div(blocks, MOST_GRID_BLOCKS);
    const sp_launch_shape shape = {.blocks = (unsigned)sp_ceil_div(blocks, layers),
                                   .threads = SP_SELECT_THREADS,
                                   .layers = (unsigned)layers};
    const bool is_wide = launcher->route->value == SP_TYPE_U64;
    return sp_launcher_launch_named(
        launcher, is_wide ? SP_KERNEL_select_lists_U64 : SP_KERNEL_select_lists_U32, shape, (void *[]){args});
}

/* With labels, the first launch also spoils the results if one was bad. */
static streampol_status queue_histograms(const sp_launcher *launcher, sp_select_args *args) {
    const sp_select_parts *parts = &args->long_results;
    int64_t blocks = sp_smaller(parts->parts * parts->tiles, MOST_GRID_BLOCKS);
    if (args->has_segments) {
        const int64_t to_spoil = sp_ceil_div(args->groups * args->places.extent, SP_SELECT_THREADS);
        blocks = sp_smaller(sp_larger((parts->most_whole + parts->most_split) * parts->tiles, to_spoil),
                            resident_blocks(launcher));
    }
    const sp_launch_shape shape = {.blocks = (unsigned)blocks, .threads = SP_SELECT_THREADS};
    const sp_kernel_name kernel = launcher->route->value == SP_TYPE_U64 ? SP_KERNEL_select_histograms_U64
                                                                        : SP_KERNEL_select_histograms_U32;
    for (args->first_quantile = 0; args->first_quantile < args->num_quantiles;
         args->first_quantile = args->end_quantile) {
        args->end_quantile =
            (int32_t)sp_smaller(args->first_quantile + SP_MOST_HISTOGRAM_QUANTILES, args->num_quantiles);
        for (args->pass = 0; args->pass < (parts->most_states > 0 ? most_passes(args) : 1); args->pass++)
            SP_TRY(sp_launcher_launch_named(launcher, kernel, shape, (void *[]){args}));
    }
    return STREAMPOL_OK;
}

streampol_status sp_queue_selection(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const sp_route *route = launcher->route;
    const sp_output *output = &plan->outputs[__builtin_ctz(route->outputs)];
    const sp_quantile *quantiles;
    const int64_t count = sp_quantiles_of(plan, output, &quantiles);
    sp_select_args args = {.selection = sp_selection_of(plan, output),
                           .where = plan->companions[SP_WHERE].first,
                           .rows = plan->reduced_count,
                           .groups = plan->groups,
                           .source_rows = plan->source_rows,
                           .index = plan->index,
                           .are_columns = route->columns > 1,
                           .most_listed = route->most_listed,
                           .block_results = route->block_results,
                           .column_bits = sp_ceil_log2(route->columns)};
    const bool has_labels = plan->grouping != SP_BY_AXES;
    const bool has_only_long_results = !has_labels && args.rows > args.most_listed;
    args.team_bits = sp_ceil_log2(SP_SELECT_THREADS / args.block_results);
    args.has_segments = has_labels;
    set_layouts(plan, output, &args);
    SP_TRY(find_rows(launcher, &args));
    choose_loads(plan, &args);
    if (has_labels || has_only_long_results) {
        choose_bins(sp_smaller(count, SP_MOST_HISTOGRAM_QUANTILES), &args);
        cut_into_parts(launcher, &args);
        SP_TRY(allocate(launcher, &args));
        SP_TRY(sp_queue_index_check(launcher));
    }
    for (int64_t first = 0; first < count; first += args.num_quantiles) {
        args.num_quantiles = (int32_t)sp_smaller(count - first, SP_SELECT_MOST_QUANTILES);
        memcpy(args.quantiles, quantiles + first, (size_t)args.num_quantiles * sizeof *quantiles);
        args.finds_long_ones = first == 0;
        if (!has_only_long_results)
            SP_TRY(queue_lists(launcher, &args));
        if (has_labels || has_only_long_results)
            SP_TRY(queue_histograms(launcher, &args));
    }
    return STREAMPOL_OK;
}
