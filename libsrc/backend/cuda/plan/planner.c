/* The CUDA back end's part in planning. It uses neither the driver nor its header. */
#include "backend/cuda/cuda.h"
#include "backend/cuda/plan/route.h"
#include "backend/cuda/plan/select.h"
#include "backend/type_info.h"
#include "kernels/cuda/launch.h"

static bool has_whole_kernel(const sp_reduction *whole) {
    if (SP_IS_FLOAT8(whole->item))
        return false;
    if (whole->exact)
        return whole->contiguous && sp_types[whole->item].kind == SP_KIND_FLOAT;
    const sp_type value = sp_kernel_type(whole->value);
    const int64_t step_items = (int64_t)SP_BLOCK_THREADS * sp_leaf_items(value);
    return whole->layout.ndim > 1 || !SP_IS_ORDERED(whole->fold, value) ||
           whole->count <= (step_items * sp_most_ordered_units(whole->fold, value))
                               << SP_WHOLE_LEVELS(whole->fold, value);
}

static void write_one_route(sp_writer *text, const sp_grouped *grouped, const sp_route *route) {
    static const char *const families[] = {[SP_FAMILY_TILES] = "tiles",
                                           [SP_FAMILY_PACKED_ROWS] = "packed rows",
                                           [SP_FAMILY_PACKED_COLUMNS] = "packed columns",
                                           [SP_FAMILY_PIECES] = "pieces",
                                           [SP_FAMILY_ROWS] = "wide rows",
                                           [SP_FAMILY_BINS] = "integer bins",
                                           [SP_FAMILY_EXTREMES] = "atomic extremes",
                                           [SP_FAMILY_SELECT] = "selection"};
    sp_write(text, "%s", families[route->family]);
    if (route->family == SP_FAMILY_SELECT)
        sp_write_selection(text, grouped, route);
    if (route->family > SP_FAMILY_ROWS)
        return;
    if (route->has_twins)
        sp_write(text, " of twins");
    if (grouped->grouping == SP_BY_KEYS)
        sp_write(text, grouped->sorted ? " of sorted keys" : " after a sort of the keys");
    if (route->family == SP_FAMILY_ROWS)
        return;
    if (!grouped->custom)
        sp_write(text, ", %s %s", route->exact ? "exact from" : "in", sp_types[route->value].name);
    sp_write(text, ", columns=%d, lanes=%d", route->columns, route->lanes);
    if (route->is_short)
        sp_write(text, ", short");
    else if (route->family == SP_FAMILY_TILES)
        sp_write(text, ", warps=%d, steps=%d", route->parts, 1 << route->levels);
}

static void write_route(sp_writer *text, const sp_grouped *grouped) {
    for (int i = 0; i < grouped->num_routes; i++) {
        sp_write(text, "%s", i > 0 ? "; then " : "");
        write_one_route(text, grouped, &grouped->routes[i]);
    }
}

const sp_planner sp_cuda_planner = {
    .has_whole_kernel = has_whole_kernel,
    .choose_route = sp_route_choose,
    .write_route = write_route,
};
