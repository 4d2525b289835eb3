/* The CUDA back end's part in planning. It uses neither the driver nor its header. */
#include "backend/cuda/cuda.h"
#include "backend/cuda/plan/route.h"
#include "backend/type_info.h"

static bool has_whole_kernel(const sp_reduction *whole) {
    return !whole->exact || (whole->contiguous && sp_types[whole->item].kind == SP_KIND_FLOAT);
}

static void write_route(sp_writer *text, const sp_grouped *grouped) {
    static const char *const families[] = {[SP_FAMILY_TILES] = "tiles",
                                           [SP_FAMILY_PACKED_ROWS] = "packed rows",
                                           [SP_FAMILY_PACKED_COLUMNS] = "packed columns",
                                           [SP_FAMILY_PIECES] = "pieces",
                                           [SP_FAMILY_BINS] = "integer bins"};
    const sp_route *route = &grouped->route;
    sp_write(text, "%s", families[route->family]);
    if (route->family == SP_FAMILY_BINS)
        return;
    if (grouped->grouping == SP_BY_KEYS)
        sp_write(text, " after a sort of the keys");
    if (route->fold == SP_FOLD_Stats || route->fold == SP_FOLD_All)
        sp_write(text, ", %s bundle", route->fold == SP_FOLD_Stats ? "statistics" : "general");
    if (!grouped->custom)
        sp_write(text, ", in %s", sp_types[route->value].name);
    sp_write(text, ", columns=%d, lanes=%d", route->columns, route->lanes);
}

const sp_planner sp_cuda_planner = {
    .has_whole_kernel = has_whole_kernel,
    .choose_route = sp_route_choose,
    .write_route = write_route,
};
