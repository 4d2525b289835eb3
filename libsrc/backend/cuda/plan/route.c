#include "backend/cuda/plan/route.h"

#include <inttypes.h>
#include <stdlib.h>

#include "backend/cuda/plan/passes.h"
#include "backend/cuda/plan/rows.h"
#include "backend/cuda/plan/select.h"
#include "backend/cuda/plan/tiles.h"
#include "backend/cuda/plan/twins.h"
#include "backend/type_info.h"
#include "base/error.h"
#include "kernels/cuda/grouped/keys.h"
#include "kernels/custom.h"
#include "kernels/matrix.h"

/* Clearing and reading this much takes no longer than the launches of a sort. */
enum { SMALL_TABLE_BYTES = 8 << 20 };
enum { SORT_BYTES_FOR_A_ROW = 16 };
enum { MOST_KEYS_IN_SHARED_MEMORY = 1 << 14 };

static bool outweighs_no_sort(double table_bytes, int64_t rows) {
    return table_bytes <= SMALL_TABLE_BYTES + (SORT_BYTES_FOR_A_ROW * (double)rows);
}

/* A table of many keys takes an atomic in the L2 cache for each item. A sort that is at hand costs one
 * scattered read for each row. */
static bool has_quicker_sort(const sp_grouped *grouped) {
    return grouped->sorted && grouped->kept_count > 2 && grouped->groups > MOST_KEYS_IN_SHARED_MEMORY;
}

/* A custom op's kernel loads as many items at once as the kernels in this type do. */
static sp_type stand_in_for(const sp_custom *custom) {
    if (custom->loads || custom->item.size > 4)
        return custom->loads || custom->item.size <= 8 ? SP_TYPE_F64 : SP_TYPE_C128;
    return SP_TYPE_F32;
}

/* An exact sum gains nothing from wider items. */
static sp_type exact_type_for(sp_type item) {
    const sp_type value = sp_kernel_type(item < SP_TYPE_F16 || item > SP_TYPE_F32 ? item : SP_TYPE_F32);
    return value == SP_TYPE_F32 ? value : sp_widest_of(value);
}

/* Only the widest kernels load items of a lower kind. */
static bool has_mixed_kinds(const sp_grouped *grouped) {
    for (size_t i = 0; i < grouped->num_parts && sp_types[grouped->item].kind >= SP_KIND_FLOAT; i++)
        if (sp_types[grouped->parts[i].item].kind != sp_types[grouped->item].kind)
            return true;
    return false;
}

static bool needs_operand_loader(const sp_grouped *grouped) {
    for (size_t i = 0; i < grouped->num_parts; i++)
        if (SP_IS_FLOAT8(grouped->parts[i].item))
            return true;
    return sp_has_operands(grouped) || SP_IS_FLOAT8(grouped->item);
}

/* Extremes of narrow rows need no sort, unless the keys are so many that their table would outweigh one. */
static bool suits_atomics(const sp_grouped *grouped, sp_fold fold, sp_type value) {
    const int64_t rows = grouped->reduced_count;
    const bool has_index = fold == SP_FOLD_ArgMin || fold == SP_FOLD_ArgMax;
    const bool fits = has_index ? sp_types[value].size == 4 && rows < UINT32_MAX
                                : (fold == SP_FOLD_Min || fold == SP_FOLD_Max) && value < SP_TYPE_C64;
    const double bytes = 2.0 * sizeof(uint64_t) * (double)grouped->groups * (double)grouped->kept_count;
    return grouped->grouping == SP_BY_KEYS && fits && rows > 0 && !has_quicker_sort(grouped) &&
           grouped->kept_count <= SP_BINS_MOST_COLUMNS && outweighs_no_sort(bytes, rows);
}

/* Its arithmetic, which depends on no other output. */
static sp_route route_for(const sp_grouped *grouped, const sp_output *output, bool has_mixed_kinds,
                          bool has_operands) {
    if (grouped->custom)
        return (sp_route){.value = stand_in_for(grouped->custom)};
    if (output->fold == SP_FOLD_Select)
        return sp_route_for_selection(grouped);
    /* Bins round a sum by keys just once. So must the kernels that take wider rows, more keys or operands. */
    const bool is_keyed_sum = grouped->grouping == SP_BY_KEYS && output->fold == SP_FOLD_Sum &&
                              output->value < SP_TYPE_C64 && output->finish.out_type < SP_TYPE_C64;
    const bool needs_no_rounding =
        output->finish.out_type < SP_TYPE_F16 && (has_operands || grouped->kept_count > SP_BINS_MOST_COLUMNS);
    const bool exact = grouped->exact || (is_keyed_sum && !needs_no_rounding);
    sp_type value = sp_kernel_type(output->value);
    if (output->fold > SP_FOLD_Custom)
        has_operands = true;
    else if (exact && !grouped->companions[SP_WEIGHTS].first)
        value = exact_type_for(grouped->item);
    if (!has_operands && suits_atomics(grouped, output->fold, value))
        return (sp_route){.family = SP_FAMILY_EXTREMES, .value = value};
    return (sp_route){
        .value = has_mixed_kinds ? sp_widest_of(value) : value, .exact = exact, .has_operands = has_operands};
}

static bool may_join(const sp_grouped *grouped, sp_route route, sp_route wanted, int output) {
    const sp_fold first = grouped->outputs[__builtin_ctz(route.outputs)].fold;
    if (route.family == SP_FAMILY_SELECT)
        return false;
    if (route.value != wanted.value || route.exact != wanted.exact || route.family != wanted.family ||
        SP_IS_WEIGHTED(first) != SP_IS_WEIGHTED(grouped->outputs[output].fold))
        return false;
    if (route.exact || route.family == SP_FAMILY_EXTREMES) /* these kernels run one fold */
        return sp_route_folds(grouped, &route) == 1U << grouped->outputs[output].fold;
    /* One lane must be able to take a whole tile. */
    route.outputs |= 1U << output;
    return 1 << sp_route_most_levels(grouped, &route) >= SP_TILE_LEAVES;
}

static void share_out_outputs(sp_grouped *grouped) {
    const bool is_mixed = has_mixed_kinds(grouped);
    const bool has_operands = needs_operand_loader(grouped);
    grouped->num_routes = 0;
    for (int i = 0; i < grouped->num_outputs; i++) {
        const sp_output *output = &grouped->outputs[i];
        const sp_route wanted = route_for(grouped, output, is_mixed, has_operands);
        sp_route *route = grouped->routes;
        while (route < grouped->routes + grouped->num_routes && !may_join(grouped, *route, wanted, i))
            route++;
        if (route == grouped->routes + grouped->num_routes)
            grouped->routes[grouped->num_routes++] = wanted;
        route->outputs |= 1U << i;
    }
}

#define IS_PAIR(F, VALUE) || (folds == 1U << SP_FOLD_##F && value == SP_TYPE_##VALUE)
#define HAS_OWN(F) SP_GROUPED_##F(IS_PAIR)

static bool has_own_kernels(uint32_t folds, sp_type value, bool has_operands) {
    if (has_operands)
        return folds == 1U << SP_FOLD_Sum && (value == SP_TYPE_F32 || value == SP_TYPE_F64);
    return false SP_FOLDS(HAS_OWN);
}

static bool has_packed_kernel(const sp_custom *custom, const sp_route *route) {
    if (custom) /* that kernel reads past the end of a result's items, and may write a result twice */
        return !custom->loads && !custom->stores && route->value != SP_TYPE_C128;
    return !route->exact && !route->has_operands;
}

/* A warp's tile holds the items of many results. */
static bool choose_packed(const sp_grouped *grouped, sp_route *route) {
    const int64_t items = grouped->reduced_count;
    const sp_dim results = grouped->kept.dims[0];
    const int leaf = sp_leaf_items(route->value);
    if (grouped->grouping != SP_BY_AXES || items == 0 || items > (int64_t)SP_MOST_PACKED_LANES * leaf ||
        !has_packed_kernel(grouped->custom, route))
        return false;
    for (int i = 0; i < grouped->num_outputs; i++)
        if (grouped->outputs[i].finish.has_fill)
            return false;
    if (items > leaf / 2 && sp_tiles_are_short(grouped, route))
        return false;
    /* With the most lanes, a tile must be nearly full to beat the tiles kernel. */
    if (items > (int64_t)SP_MOST_PACKED_LANES / 2 * leaf &&
        items <= (int64_t)(SP_MOST_PACKED_LANES - 1) * leaf)
        return false;
    route->lanes = 1;
    while ((int64_t)route->lanes * leaf < items)
        route->lanes *= 2;
    route->columns = (items <= leaf ? leaf / (int)items : 1) * SP_WARP_THREADS / route->lanes;
    /* A tile of rows ends with their dimension, so a short one would leave it half empty. */
    const bool are_rows = grouped->reduced.ndim == 1 &&
                          results.stride == grouped->reduced.dims[0].stride * items &&
                          (grouped->kept.ndim == 1 || results.extent >= 4 * (int64_t)route->columns);
    route->family = are_rows ? SP_FAMILY_PACKED_ROWS : SP_FAMILY_PACKED_COLUMNS;
    const bool are_adjacent = results.stride < llabs(grouped->reduced.dims[0].stride);
    return are_rows || items <= (are_adjacent ? leaf : leaf / 2);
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
    route->lanes = SP_WARP_THREADS >> sp_ceil_log2(route->columns);
}

/* Sums of narrow rows need no sort, unless the keys are so many that their bins would outweigh one. */
static bool choose_bins(const sp_grouped *grouped, sp_route *route) {
    const int64_t rows = grouped->reduced_count;
    if (!route->exact || route->has_operands || route->value == SP_TYPE_C128 ||
        sp_route_folds(grouped, route) != 1U << SP_FOLD_Sum)
        return false;
    for (int i = 0; i < grouped->num_outputs; i++)
        if (route->outputs >> i & 1 && grouped->outputs[i].finish.out_type >= SP_TYPE_C64)
            return false;
    if (grouped->kept_count > SP_BINS_MOST_COLUMNS || has_quicker_sort(grouped) || rows == 0 ||
        rows > SP_MOST_TABLES * SP_ROWS_IN_TABLE)
        return false;
    sp_type value = SP_TYPE_I64;
    if (sp_types[grouped->item].kind == SP_KIND_FLOAT)
        value = grouped->item == SP_TYPE_F64 ? SP_TYPE_F64 : SP_TYPE_F32;
    const double table_bins = (double)grouped->groups * (SP_BINS_TALLIES + sp_planes_of(value).count);
    const double bytes = table_bins * (double)grouped->kept_count * sizeof(int64_t);
    if (table_bins >= UINT32_MAX || !outweighs_no_sort(bytes, rows))
        return false;
    route->family = SP_FAMILY_BINS;
    route->value = value;
    return true;
}

static streampol_status choose_family(const sp_grouped *grouped, sp_route *route) {
    const bool has_keys = grouped->grouping == SP_BY_KEYS;
    if (route->family == SP_FAMILY_EXTREMES || (has_keys && choose_bins(grouped, route)))
        return STREAMPOL_OK;
    if (has_keys && (grouped->reduced_count > UINT32_MAX || grouped->groups > UINT32_MAX))
        return SP_FAIL(
            STREAMPOL_ERROR_VALUE,
            "a GPU sorts the keys for this call, and the sort takes fewer than 2^32 rows and keys, not "
            "%" PRId64 " rows and %" PRId64 " keys",
            grouped->reduced_count, grouped->groups);
    if (route->family == SP_FAMILY_SELECT)
        return STREAMPOL_OK;
    route->is_for_any = !grouped->custom && !route->exact &&
                        !has_own_kernels(sp_route_folds(grouped, route), route->value, route->has_operands);
    sp_grouped twins;
    route->has_twins = sp_suits_twins(grouped, route);
    if (route->has_twins) {
        sp_as_twins(grouped, &twins);
        grouped = &twins;
    }
    if (grouped->grouping != SP_BY_AXES && grouped->grouping != SP_BY_LIST)
        choose_pieces(grouped, route);
    else if (!choose_packed(grouped, route))
        sp_tiles_choose(grouped, route);
    if (sp_suits_rows(grouped, route))
        route->family = SP_FAMILY_ROWS;
    return STREAMPOL_OK;
}

static streampol_status check_operands(const sp_grouped *grouped) {
    const int ndim = grouped->kept.ndim + grouped->reduced.ndim;
    if (grouped->source_rows >= UINT32_MAX)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "on a GPU, an index takes an input of fewer than 2^32 - 1 rows, not %" PRId64,
                       grouped->source_rows);
    if (ndim > SP_MOST_OPERAND_DIGITS &&
        (grouped->companions[SP_WHERE].first || grouped->companions[SP_WEIGHTS].first))
        return SP_FAIL(
            STREAMPOL_ERROR_VALUE,
            "on a GPU, `where` and weights take %d dimensions that cannot be merged, and these arrays "
            "have %d: give them all one contiguous layout",
            SP_MOST_OPERAND_DIGITS, ndim);
    return STREAMPOL_OK;
}

streampol_status sp_route_choose(sp_grouped *grouped) {
    SP_TRY(check_operands(grouped));
    share_out_outputs(grouped);
    for (int i = 0; i < grouped->num_routes; i++)
        SP_TRY(choose_family(grouped, &grouped->routes[i]));
    return STREAMPOL_OK;
}
