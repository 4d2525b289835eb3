/* Launches kernels/cuda/grouped/packed.cuh. */
#include <stdlib.h>

#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"

enum {
    /* A scattered store costs as much as this many scattered loads. */
    LOADS_FOR_A_STORE = 6,
    /* Along a dimension this long, rounds can start on cache lines at little cost. */
    LONG_DIMENSION = 1 << 15
};

static void set_extent(sp_digit *digit, int64_t extent) {
    *digit = sp_digit_of((sp_dim){extent, digit->stride, 0});
}

static void lay_out_rows(int leaf_items, sp_grouped_args *args, sp_packed_args *packed) {
    const bool would_share_banks = (packed->items & (packed->items - 1)) == 0;
    packed->are_rows = true;
    packed->round_steps = SP_WARP_THREADS / args->lanes;
    packed->rounds = args->columns / (int32_t)packed->round_steps;
    packed->pitch = args->columns;
    packed->last_start = packed->row_results = args->digits[0].extent;
    packed->lane_pitch = 1;
    packed->slot_pitch = SP_WARP_THREADS + would_share_banks;
    packed->round_pitch = packed->slot_pitch * (int32_t)sp_smaller(packed->items, leaf_items);
    set_extent(&args->digits[0], sp_ceil_div(packed->row_results, args->columns));
}

/* Where the output is transposed, adjacent lanes had better write adjacent results than read them. */
static bool put_outputs_first(sp_grouped_args *args, int items) {
    int innermost = 0;
    for (int d = 1; d < args->num_kept_digits; d++)
        if (args->digits[d].extent >= SP_WARP_THREADS / 4 &&
            llabs(args->strides[d]) < llabs(args->strides[innermost]))
            innermost = d;
    if (innermost == 0 || items > LOADS_FOR_A_STORE || args->digits[0].extent < SP_WARP_THREADS / 4)
        return false;
    for (int d = innermost; d > 0; d--) {
        const sp_digit moved = args->digits[d];
        args->digits[d] = args->digits[d - 1];
        args->digits[d - 1] = moved;
        for (int i = 0; i < args->num_targets; i++) {
            int64_t *strides = args->strides + args->targets[i].first_stride;
            const int64_t stride = strides[d];
            strides[d] = strides[d - 1];
            strides[d - 1] = stride;
        }
    }
    return true;
}

/* Every lane has a result in every round. Where the rounds do not divide their dimension, the last ones
 * overlap, and a few results are written twice. */
static void choose_rounds(sp_grouped_args *args, int most_rounds, sp_packed_args *packed) {
    const bool is_transposed = put_outputs_first(args, packed->items);
    packed->round_digit = is_transposed;
    for (int d = 1; d < args->num_kept_digits && !is_transposed; d++)
        if (args->digits[d].extent > args->digits[packed->round_digit].extent)
            packed->round_digit = d;
    sp_digit *digit = &args->digits[packed->round_digit];
    const int64_t extent = digit->extent;
    packed->rounds = (int32_t)sp_smaller(most_rounds, extent);
    /* Transposed, a lane's rounds share their cache lines. Otherwise adjacent lanes do. */
    packed->pitch = is_transposed ? packed->rounds : 1;
    packed->round_steps = is_transposed ? 1 : extent / packed->rounds;
    if (packed->round_steps >= LONG_DIMENSION)
        packed->round_steps -= packed->round_steps % SP_WARP_THREADS;
    packed->last_start = extent - 1 - ((packed->rounds - 1) * packed->round_steps);
    set_extent(digit, sp_ceil_div(packed->last_start, packed->pitch) + 1);
}

/* A lane's slots hold the items of each round in turn, in the order of their indices. */
static void lay_out_columns(const sp_grouped *plan, int leaf_items, sp_grouped_args *args,
                            sp_packed_args *packed) {
    choose_rounds(args, leaf_items / packed->items, packed);
    for (int item = 0; item < packed->items; item++) {
        int64_t offset = 0;
        int64_t index = 0;
        int64_t rest = item;
        for (const sp_dim *dim = plan->reduced.dims; rest > 0; rest /= dim->extent, dim++) {
            offset += rest % dim->extent * dim->stride;
            index += rest % dim->extent * dim->index_stride;
        }
        const int64_t slot = index > 0 ? index : item; /* only arg ops have indices */
        for (int64_t round = 0; round < packed->rounds; round++)
            // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the rounds were chosen to fit a leaf
            packed->offsets[(round * packed->items) + slot] =
                offset + (round * packed->round_steps * args->digits[packed->round_digit].stride);
    }
    packed->lane_pitch = leaf_items + 1;
    packed->slot_pitch = 1;
    packed->round_pitch = packed->items;
}

streampol_status sp_queue_packed(sp_launcher *launcher) {
    const sp_grouped *plan = launcher->plan;
    const int leaf_items = sp_leaf_items(launcher->route->value);
    sp_packed_args packed = {.shares = 1, .items = (int32_t)plan->reduced_count};
    if (launcher->route->family == SP_FAMILY_PACKED_ROWS)
        lay_out_rows(leaf_items, &launcher->args, &packed);
    else
        lay_out_columns(plan, leaf_items, &launcher->args, &packed);
    const int gap = (int)sp_ceil_div(packed.items, leaf_items) * leaf_items / SP_LEAF_GROUPS;
    for (int v = 0; v < SP_LEAF_GROUPS; v++)
        packed.group_at[v] =
            (v * gap) + (packed.slot_pitch > SP_WARP_THREADS ? v * gap / SP_WARP_THREADS : 0);
    for (int d = 0; d < launcher->args.num_kept_digits; d++)
        packed.shares *= launcher->args.digits[d].extent;
    packed.tiles = packed.are_rows ? packed.shares : sp_ceil_div(packed.shares, SP_WARP_THREADS);
    const int filled_slots = packed.rounds * packed.items / launcher->route->lanes;
    packed.prefetches = plan->kept.ndim > 1 || filled_slots < leaf_items - 1;
    const int64_t blocks = sp_ceil_div(packed.tiles, SP_GROUPED_WARPS);
    return sp_launcher_launch(launcher, sp_smaller(blocks, sp_launcher_resident_blocks(launcher)), 1,
                              &packed);
}
