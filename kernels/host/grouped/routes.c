#include "kernels/host/grouped/routes.h"

#include <stdlib.h>

#include "kernels/host/grouped/by_columns.h"

enum {
    /* Transposing a run up to this long costs less than a kernel call for it. */
    LONGEST_TRANSPOSED_RUN = 32,
    /* The same, beside a kernel for many runs. Up to here a transposition moves whole vectors. */
    LONGEST_TRANSPOSED_SUM = 4,
    /* Sorting shorter rows would take more than an eighth of the input's memory, and waste cache lines. */
    SHORTEST_SORTED_ROW_BYTES = 64,
};

/* A broadcast dimension counts as the outermost. */
static uint64_t depth(const sp_layout *layout) {
    return layout->dims[0].stride == 0 ? UINT64_MAX : (uint64_t)llabs(layout->dims[0].stride);
}

bool sp_has_columns(const sp_grouped *plan) {
    return plan->kept_count > 1 && depth(&plan->kept) <= depth(&plan->reduced);
}

static sp_cut cut_of(const sp_output *output) {
    return sp_cut_of(output->fold, output->value);
}

static bool has_only_sums_of_runs(const sp_grouped *plan) {
    bool only = (plan->item == SP_TYPE_F32 || plan->item == SP_TYPE_F64) && plan->reduced.ndim == 1 &&
                plan->reduced.dims[0].stride == sp_size_of(plan->item);
    for (const sp_output *output = plan->outputs; output < plan->outputs + plan->num_outputs; output++)
        only = only && cut_of(output) == SP_CUT_TREE && output->fold != SP_FOLD_Prod &&
               output->value == plan->item;
    return only;
}

static bool can_scatter(const sp_output *output) {
    return sp_host_find_scalar_kernels(output->fold, sp_scalar_type(output->fold, output->value))->scatter;
}

/* Single items by keys with only a mask, as a column with nulls has, would miss the cache at each sorted row.
 * These routes read them in their own order, and give the loader's bits. */
static const sp_host_route *route_with_operands(const sp_grouped *plan, const sp_output *output) {
    if (plan->grouping != SP_BY_KEYS || plan->kept_count != 1 || plan->skip_nan || plan->index.first ||
        plan->companions[SP_WEIGHTS].first || output->fold > SP_FOLD_Custom)
        return &sp_by_loader;
    if (!can_scatter(output))
        return &sp_by_sorted_blocks;
    return cut_of(output) == SP_CUT_BLOCKS ? &sp_by_loader : &sp_by_tables;
}

static const sp_host_route *route_by_keys(const sp_grouped *plan, const sp_output *output) {
    if (!can_scatter(output))
        return plan->kept_count == 1 ? &sp_by_sorted_runs : &sp_by_sorted_columns;
    if (!sp_has_columns(plan) ||
        plan->kept.dims[0].extent * sp_size_of(plan->item) < SHORTEST_SORTED_ROW_BYTES)
        return &sp_by_tables;
    return cut_of(output) == SP_CUT_ANYWHERE ? &sp_by_sorted_columns : &sp_by_sorted_rows;
}

static const sp_host_route *route_of(const sp_grouped *plan, const sp_output *output) {
    if (sp_needs_loader(plan, output))
        return route_with_operands(plan, output);
    if (plan->grouping == SP_BY_LIST)
        return &sp_by_list;
    if (plan->grouping == SP_BY_KEYS)
        return route_by_keys(plan, output);
    if (sp_has_columns(plan))
        return &sp_by_columns;
    if (plan->grouping == SP_BY_OFFSETS || plan->kept_count == 1)
        return &sp_by_runs;
    const int64_t longest = has_only_sums_of_runs(plan) ? LONGEST_TRANSPOSED_SUM : LONGEST_TRANSPOSED_RUN;
    return plan->reduced_count <= longest || sp_inner_columns(plan) > 1 ? &sp_by_columns : &sp_by_runs;
}

/* Long columns have tiles of another height for each cut. A tree can also take the runs of blocks. */
static bool share_tiles(const sp_grouped *plan, const sp_output *a, const sp_output *b) {
    return plan->reduced.ndim > 1 || plan->reduced_count <= SP_HOST_SHORT_BLOCK_ITEMS ||
           (cut_of(a) == SP_CUT_ANYWHERE) == (cut_of(b) == SP_CUT_ANYWHERE);
}

const sp_host_route *sp_host_choose_route(const sp_grouped *plan, uint32_t *outputs) {
    const sp_output *first = &plan->outputs[__builtin_ctz(*outputs)];
    const sp_host_route *route = route_of(plan, first);
    const bool has_tiles = route == &sp_by_columns || route == &sp_by_sorted_columns;
    const bool has_one_pass = route == &sp_by_loader || route == &sp_by_sorted_blocks;
    for (const sp_output *other = first + 1; other < plan->outputs + plan->num_outputs; other++)
        if (route_of(plan, other) != route || (has_tiles && !share_tiles(plan, first, other)) ||
            (has_one_pass && !sp_share_a_pass(first, other)))
            *outputs &= ~(1U << (other - plan->outputs));
    return route;
}
