#include "backend/cuda/plan/route.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/cuda/plan/tiles.h"
#include "backend/type_info.h"
#include "base/error.h"
#include "kernels/cuda/grouped/keys.h"
#include "kernels/custom.h"
#include "kernels/matrix.h"

/* Clearing and reading this much takes no longer than the launches of a sort. */
enum { SMALL_TABLE_BYTES = 8 << 20 };

static sp_type value_for(const sp_grouped *grouped) {
    const sp_type item = grouped->item;
    bool is_wide = false;
    /* An exact sum gains nothing from wider items. */
    for (int i = 0; i < grouped->num_outputs && (!grouped->exact || item == SP_TYPE_F64); i++)
        is_wide |= grouped->outputs[i].value == SP_TYPE_F64 || grouped->outputs[i].value == SP_TYPE_C128;
    /* Only the widest kernels load items of a lower kind. */
    for (size_t i = 0; i < grouped->num_parts && sp_types[item].kind >= SP_KIND_FLOAT; i++)
        is_wide |= sp_types[grouped->parts[i].item].kind != sp_types[item].kind;

    if (sp_types[item].kind == SP_KIND_COMPLEX)
        return is_wide ? SP_TYPE_C128 : SP_TYPE_C64;
    if (sp_types[item].kind == SP_KIND_FLOAT)
        return is_wide ? SP_TYPE_F64 : SP_TYPE_F32;
    if (is_wide && grouped->num_outputs == 1)
        return SP_TYPE_F64;
    if (item == SP_TYPE_U64)
        return item;
    return item == SP_TYPE_I64 || item == SP_TYPE_U32 ? SP_TYPE_I64 : SP_TYPE_I32;
}

#define IS_PAIR(F, VALUE) || (fold == SP_FOLD_##F && value == SP_TYPE_##VALUE)
#define HAS_GROUPED(F) SP_GROUPED_##F(IS_PAIR)
#define HAS_PACKED(F) SP_PACKED_##F(IS_PAIR)

static bool has_grouped_kernels(sp_fold fold, sp_type value) {
    return false SP_FOLDS_AND_BUNDLES(HAS_GROUPED);
}

static bool has_packed_kernel(const sp_custom *custom, sp_fold fold, sp_type value) {
    if (custom) /* that kernel reads past the end of a result's items, and may write a result twice */
        return !custom->loads && !custom->stores && value != SP_TYPE_C128;
    return false SP_FOLDS_AND_BUNDLES(HAS_PACKED);
}

/* A custom op's kernel loads as many items at once as the kernels in this type do. */
static sp_type stand_in_for(const sp_custom *custom) {
    if (custom->loads || custom->item.size > 4)
        return custom->loads || custom->item.size <= 8 ? SP_TYPE_F64 : SP_TYPE_C128;
    return SP_TYPE_F32;
}

static void choose_fold(const sp_grouped *grouped, sp_route *route) {
    if (grouped->custom) {
        route->fold = SP_FOLD_Custom;
        route->value = stand_in_for(grouped->custom);
        return;
    }
    bool are_stats = true;
    for (int i = 0; i < grouped->num_outputs; i++) {
        sp_fold fold = grouped->outputs[i].fold;
        are_stats &=
            fold == SP_FOLD_Sum || fold == SP_FOLD_Min || fold == SP_FOLD_Max || fold == SP_FOLD_Moments;
    }
    route->value = value_for(grouped);
    route->fold = grouped->outputs[0].fold;
    if (grouped->num_outputs > 1)
        route->fold = are_stats ? SP_FOLD_Stats : SP_FOLD_All;
    if (!has_grouped_kernels(route->fold, route->value))
        route->fold = SP_FOLD_All;
    if (grouped->exact)
        route->fold = SP_FOLD_Exact;
    if (!has_grouped_kernels(route->fold, route->value))
        route->value = sp_widest_of(route->value);
}

/* A warp's tile holds the items of many results. */
static bool choose_packed(const sp_grouped *grouped, sp_route *route) {
    const int64_t items = grouped->reduced_count;
    const sp_dim results = grouped->kept.dims[0];
    const int batch = sp_batch_items(route->value);
    if (grouped->grouping != SP_BY_AXES || items == 0 || items > (int64_t)SP_MOST_PACKED_LANES * batch ||
        !has_packed_kernel(grouped->custom, route->fold, route->value))
        return false;

    /* With the most lanes, a tile must be nearly full to beat the tiles kernel. */
    if (items > (int64_t)SP_MOST_PACKED_LANES / 2 * batch &&
        items <= (int64_t)(SP_MOST_PACKED_LANES - 1) * batch)
        return false;
    route->lanes = 1;
    while ((int64_t)route->lanes * batch < items)
        route->lanes *= 2;
    route->columns = (items <= batch ? batch / (int)items : 1) * SP_WARP_THREADS / route->lanes;
    /* A tile of rows ends with their dimension, so a short one would leave it half empty. */
    const bool are_rows = grouped->reduced.ndim == 1 &&
                          results.stride == grouped->reduced.dims[0].stride * items &&
                          (grouped->kept.ndim == 1 || results.extent >= 4 * (int64_t)route->columns);
    route->family = are_rows ? SP_FAMILY_PACKED_ROWS : SP_FAMILY_PACKED_COLUMNS;
    const bool are_adjacent = results.stride < llabs(grouped->reduced.dims[0].stride);
    return are_rows || items <= (are_adjacent ? batch : batch / 2);
}

static void choose_pieces(const sp_grouped *grouped, sp_route *route) {
    const int64_t row_stride = grouped->reduced.dims[0].stride;
    const int64_t column_stride = grouped->kept.dims[0].stride;
    const bool rows_are_adjacent =
        row_stride != 0 && row_stride < column_stride && -row_stride < column_stride;
    route->family = SP_FAMILY_PIECES;
    route->columns = 1;
    if (!rows_are_adjacent)
        route->columns =
            (int32_t)sp_ceil_div(grouped->kept_count, sp_ceil_div(grouped->kept_count, SP_WARP_THREADS));
    route->lanes = SP_WARP_THREADS / route->columns;
}

/* Sums of narrow rows need no sort, unless the keys are so many that their bins would outweigh one. */
static bool choose_bins(const sp_grouped *grouped, sp_route *route) {
    const int64_t rows = grouped->reduced_count;
    for (int i = 0; i < grouped->num_outputs; i++)
        if (grouped->outputs[i].fold != SP_FOLD_Sum || grouped->outputs[i].finish.out_type >= SP_TYPE_C64)
            return false;
    if (grouped->kept_count > SP_BINS_MOST_COLUMNS || rows == 0 || rows > SP_MOST_TABLES * SP_ROWS_IN_TABLE)
        return false;
    sp_type value = SP_TYPE_I64;
    if (sp_types[grouped->item].kind == SP_KIND_FLOAT)
        value = grouped->item == SP_TYPE_F64 ? SP_TYPE_F64 : SP_TYPE_F32;
    const double table_bins = (double)grouped->groups * (SP_BINS_TALLIES + sp_planes_of(value).count);
    const double bytes = table_bins * (double)grouped->kept_count * sizeof(int64_t);
    if (table_bins >= UINT32_MAX || bytes > SMALL_TABLE_BYTES + (2.0 * (double)rows * sizeof(sp_keyed_row)))
        return false;
    *route = (sp_route){.family = SP_FAMILY_BINS, .fold = SP_FOLD_Sum, .value = value};
    return true;
}

streampol_status sp_route_choose(sp_grouped *grouped) {
    sp_route *route = &grouped->route;
    const bool has_keys = grouped->grouping == SP_BY_KEYS;
    if (has_keys && choose_bins(grouped, route))
        return STREAMPOL_OK;
    if (has_keys && (grouped->reduced_count > UINT32_MAX || grouped->groups > UINT32_MAX))
        return SP_FAIL(
            STREAMPOL_ERROR_VALUE,
            "a GPU sorts the keys for this call, and the sort takes fewer than 2^32 rows and keys, not "
            "%" PRId64 " rows and %" PRId64 " keys",
            grouped->reduced_count, grouped->groups);
    choose_fold(grouped, route);
    if (grouped->grouping != SP_BY_AXES && grouped->grouping != SP_BY_LIST)
        choose_pieces(grouped, route);
    else if (!choose_packed(grouped, route))
        sp_tiles_choose(grouped, route);
    return STREAMPOL_OK;
}
