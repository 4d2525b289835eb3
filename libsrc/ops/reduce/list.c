#include "ops/reduce/list.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "call/overlap.h"
#include "ops/reduce/layout.h"

streampol_status sp_list_read_part(const sp_arguments *arguments, const sp_call *call, size_t place,
                                   sp_view *view) {
    SP_TRY(sp_view_read(&arguments->ins[place], "the array", view));
    for (int result = 0; result < call->num_results; result++)
        if (sp_views_overlap(view, &call->results[result].out))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s overlaps the input, at place %zu of the list",
                           sp_call_role(call, result).text, place);
    return STREAMPOL_OK;
}

static streampol_status fill_parts(const sp_arguments *arguments, const sp_call *call, sp_part *parts,
                                   sp_dim *dims, sp_grouped *grouped) {
    const bool indexed = sp_call_is_indexed(call);
    int64_t first_index = 0;
    for (size_t i = 0; i < arguments->num_ins; i++) {
        sp_view view;
        sp_layout layout;
        SP_TRY(sp_list_read_part(arguments, call, i, &view));
        if (view.count == 0)
            continue;
        const char *start = view.first + sp_layout_plan_whole(&view, indexed, &layout);
        parts[grouped->num_parts++] =
            (sp_part){start, view.count, first_index, view.type, layout.ndim, grouped->num_part_dims};
        memcpy(dims + grouped->num_part_dims, layout.dims, (size_t)layout.ndim * sizeof *dims);
        grouped->num_part_dims += (size_t)layout.ndim;
        first_index += view.count;
    }
    return STREAMPOL_OK;
}

streampol_status sp_list_plan(const sp_arguments *arguments, const sp_call *call, sp_grouped *grouped,
                              void **memory) {
    size_t most_dims = 0;
    for (size_t i = 0; i < arguments->num_ins; i++)
        most_dims += arguments->ins[i].ndim > 1 ? (size_t)arguments->ins[i].ndim : 1;
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a list has two arrays or more
    sp_part *parts = malloc((arguments->num_ins * sizeof *parts) + (most_dims * sizeof(sp_dim)));
    if (!parts)
        return SP_FAIL_MEMORY("a list of arrays");
    sp_dim *dims = (sp_dim *)(parts + arguments->num_ins);
    streampol_status status = fill_parts(arguments, call, parts, dims, grouped);
    if (status != STREAMPOL_OK) {
        free(parts);
        return status;
    }
    grouped->parts = parts;
    grouped->part_dims = dims;
    *memory = parts;
    return STREAMPOL_OK;
}
