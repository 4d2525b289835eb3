/* Launches kernels/cuda/grouped/row_slots.cu and rows.cu. */
#include "backend/cuda/plan/rows.h"

#include "backend/cuda/grouped/families.h"

enum {
    /* A shorter chunk would spend its time on the merge. */
    LEAST_CHUNK_BITS = 7,
    /* With at least this many windows for each team that the GPU holds, the last ones end close together.
     * With under twice as many, the partial results stay near 100 MB. */
    WAVES = 8,
    /* The L2 cache holds the index and the weights of fewer rows. */
    FEWEST_ROWS_TO_PAIR = 1 << 22
};

static sp_kernel_name kernel_for(const sp_grouped *plan, const sp_route *route) {
    static const sp_kernel_name first_of[SP_TYPE_COUNT] = {[SP_TYPE_F16] = SP_KERNEL_rows_tree_F16,
                                                           [SP_TYPE_BF16] = SP_KERNEL_rows_tree_BF16,
                                                           [SP_TYPE_F32] = SP_KERNEL_rows_tree_F32};
    const sp_fold fold = plan->outputs[0].fold;
    const int place = fold == SP_FOLD_Min || fold == SP_FOLD_Max ? 2 + (fold == SP_FOLD_Max) : route->exact;
    return (sp_kernel_name)(first_of[plan->item] + place);
}

/* Returns the tiles of columns. */
static int64_t cut_into_windows(const sp_launcher *launcher, sp_rows_args *rows) {
    const sp_grouped *plan = launcher->plan;
    const int64_t lanes = sp_ceil_div(rows->width, SP_ROWS_LANE_COLUMNS);
    const int64_t tiles = sp_ceil_div(lanes, SP_WARP_THREADS);
    rows->lane_bits =
        (int32_t)sp_larger(sp_ceil_log2(sp_smaller(lanes, SP_WARP_THREADS)), SP_ROWS_LEAST_LANE_BITS);
    const int64_t block_teams = SP_ROWS_THREADS >> rows->lane_bits;
    const int64_t teams = block_teams * SP_ROWS_BLOCKS * launcher->gpu->multiprocessors;
    const int64_t positions = plan->reduced_count + plan->groups;
    const int balanced = sp_ceil_log2((positions * tiles * rows->heads / (WAVES * teams)) + 1) - 1;
    rows->chunk_bits = (int32_t)sp_smaller(sp_larger(balanced, LEAST_CHUNK_BITS),
                                           sp_ceil_log2(SP_MOST_LEAF_ITEMS) + SP_MOST_GROUPED_LEVELS);
    rows->windows = (int32_t)sp_ceil_div(positions, INT64_C(1) << rows->chunk_bits);
    rows->tile_blocks = (int32_t)sp_ceil_div(rows->windows, block_teams);
    return tiles;
}

static streampol_status launch_slots(const sp_launcher *launcher, sp_row_slots_args *args) {
    const int64_t threads = sp_larger(sp_ceil_div(args->rows * args->to.heads, SP_ROWS_LOOKED_UP_BY_A_THREAD),
                                      args->to.segments + 1);
    const sp_launch_shape shape = {.blocks = (unsigned)sp_ceil_div(threads, SP_GROUPED_THREADS),
                                   .threads = SP_GROUPED_THREADS};
    return sp_launcher_launch_named(launcher, SP_KERNEL_row_slots, shape, (void *[]){args});
}

/* Allocates and fills the arrays of `rows`. */
static streampol_status queue_slots(sp_launcher *launcher, const sp_pieces_args *pieces, sp_rows_args *rows) {
    const sp_operands *operands = &pieces->operands;
    const int64_t count = launcher->plan->reduced_count;
    /* A scattered read costs the same for one number as for two adjacent ones. */
    const bool pairs = pieces->order && operands->index.first && operands->weights.first &&
                       rows->heads == 1 && count >= FEWEST_ROWS_TO_PAIR;
    const size_t slots = (size_t)count * (size_t)(rows->heads + pairs);
    const size_t offsets = (size_t)rows->segments + 1;
    const size_t bytes =
        (slots * sizeof *rows->slots) + ((offsets + (size_t)rows->windows) * sizeof *rows->offsets) + offsets;
    SP_TRY(sp_launcher_allocate(launcher, bytes, 0, (void **)&rows->slots));
    rows->offsets = (int32_t *)(rows->slots + slots);
    rows->first_segments = rows->offsets + offsets;
    rows->left_over = (uint8_t *)(rows->first_segments + rows->windows);

    sp_row_slots_args args = {.offsets = pieces->offsets,
                              .index = operands->index,
                              .weights = operands->weights.first,
                              .weight_stride = operands->weights.stride,
                              .weight_outer_stride = launcher->plan->companions[SP_WEIGHTS].kept[1],
                              .rows = count,
                              .source_rows = operands->source_rows,
                              .weight_type = (sp_type)operands->weight_type,
                              .fault = launcher->args.fault};
    if (pairs) {
        args.to = (sp_rows_args){.slots = rows->slots + count, .heads = 1};
        SP_TRY(launch_slots(launcher, &args));
        args.pairs = args.to.slots;
    }
    args.to = *rows;
    args.order = pieces->order;
    return launch_slots(launcher, &args);
}

streampol_status sp_queue_rows(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const sp_route *route = launcher->route;
    sp_rows_args rows = {.head_stride = plan->kept.ndim > 1 ? plan->kept.dims[1].stride : 0,
                         .heads = (int32_t)(plan->kept_count / plan->kept.dims[0].extent),
                         .width = (int32_t)plan->kept.dims[0].extent,
                         .segments = (int32_t)plan->groups,
                         .vector_bytes = sp_rows_vector_bytes(plan)};
    const int64_t tiles = cut_into_windows(launcher, &rows);
    sp_pieces_args pieces;
    SP_TRY(sp_find_pieces(launcher, &pieces));
    const size_t exact_bytes = launcher->partial_bytes;
    launcher->partial_bytes = SP_ROWS_PARTIAL_BYTES;
    SP_TRY(sp_launcher_allocate_merge(launcher, sp_larger(plan->reduced_count - 1, 0) >> rows.chunk_bits,
                                      rows.heads * sp_ceil_div(rows.width, SP_ROWS_LANE_COLUMNS)));
    SP_TRY(queue_slots(launcher, &pieces, &rows));
    const sp_launch_shape shape = {.blocks = (unsigned)(tiles * rows.tile_blocks),
                                   .threads = SP_ROWS_THREADS,
                                   .layers = (unsigned)rows.heads};
    SP_TRY(sp_launcher_launch_named(launcher, kernel_for(plan, route), shape,
                                    (void *[]){&launcher->args, &rows}));
    if (!route->exact)
        return STREAMPOL_OK;
    pieces.left_over = rows.left_over;
    sp_route for_the_rest = *route;
    for_the_rest.family = SP_FAMILY_PIECES;
    launcher->route = &for_the_rest;
    launcher->partial_bytes = exact_bytes;
    const streampol_status status = sp_launch_pieces(launcher, &pieces);
    launcher->route = route;
    return status;
}
