#include "backend/cuda/plan/select.h"

#include <stdlib.h>

#include "backend/type_info.h"
#include "kernels/counts.h"
#include "kernels/cuda/select/arguments.h"

enum {
    /* A block loads the lists of at least so many adjacent columns, which fill a sector of float32. */
    FEWEST_LISTED_COLUMNS = 8,
    /* A block has segments for a few rounds of its teams, so that there are several of each size. If they are
     * all as long as can be, it must still not hold up the launch. */
    USUAL_ROUNDS = 4,
    MOST_ROUNDS = 64,
    /* Fewer stay in the L2 cache, where they are quick to gather. */
    FEWEST_ROWS_TO_SORT_AGAIN = 1 << 22
};

static int64_t mean_length(const sp_grouped *grouped) {
    return grouped->reduced_count / sp_larger(grouped->groups, 1);
}

sp_route sp_route_for_selection(const sp_grouped *grouped) {
    const bool is_wide = sp_types[grouped->item].size == 8;
    sp_route route = {.family = SP_FAMILY_SELECT,
                      .value = is_wide ? SP_TYPE_U64 : SP_TYPE_U32,
                      .has_operands = sp_has_operands(grouped),
                      .columns = 1};
    if (grouped->kept.dims[0].stride < llabs(grouped->reduced.dims[0].stride))
        route.columns = 1 << sp_ceil_log2(sp_smaller(grouped->kept_count, SP_MOST_HISTOGRAM_COLUMNS));
    const int64_t list = SP_LIST_BYTES / sp_types[route.value].size;
    int64_t widest_team = SP_SELECT_THREADS / sp_smaller(route.columns, FEWEST_LISTED_COLUMNS);
    const int64_t team =
        INT64_C(1) << sp_ceil_log2(sp_smaller(sp_ceil_div(mean_length(grouped), list), widest_team));
    route.block_results = (int32_t)(SP_SELECT_THREADS / team);
    if (grouped->grouping != SP_BY_AXES) {
        route.block_results =
            (int32_t)sp_smaller((int64_t)route.block_results * USUAL_ROUNDS, SP_SELECT_THREADS);
        widest_team = sp_smaller(widest_team, SP_SELECT_THREADS * MOST_ROUNDS / route.block_results);
    }
    route.most_listed = (int32_t)(widest_team * list);
    return route;
}

/* A sort moves single items with their keys. That is quicker than to gather them for each pass. */
bool sp_selection_sorts(const sp_grouped *grouped, const sp_route *route) {
    return !grouped->sorted ||
           (grouped->kept_count == 1 && !route->has_operands && mean_length(grouped) > route->most_listed &&
            grouped->reduced_count >= FEWEST_ROWS_TO_SORT_AGAIN);
}

void sp_write_selection(sp_writer *text, const sp_grouped *grouped, const sp_route *route) {
    const bool may_be_long = grouped->reduced_count > route->most_listed;
    if (grouped->grouping == SP_BY_AXES || !may_be_long)
        sp_write(text, may_be_long ? " by histograms" : " from sorted lists");
    else
        sp_write(text, " from sorted lists, or by histograms past %d rows", route->most_listed);
    if (grouped->grouping == SP_BY_KEYS)
        sp_write(text,
                 sp_selection_sorts(grouped, route) ? ", after a sort of the keys" : ", of sorted keys");
    sp_write(text, ", columns=%d", route->columns);
}
