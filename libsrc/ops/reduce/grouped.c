#include "ops/reduce/grouped.h"

#include "base/error.h"
#include "ops/reduce/init.h"
#include "ops/reduce/layout.h"
#include "ops/reduce/results.h"

/* Returns how many the call has. Each then follows both layouts. */
static int find_companions(const sp_call *call, sp_grouped *grouped, sp_follower *of_kept,
                           sp_follower *of_reduced) {
    const sp_view *views[SP_COMPANIONS] = {[SP_WHERE] = call->options.where ? &call->where : NULL,
                                           [SP_WEIGHTS] = call->options.weights ? &call->weights : NULL,
                                           [SP_SHARES] =
                                               sp_call_is_softmax(call) ? &call->results[0].out : NULL};
    int count = 0;
    for (int i = 0; i < SP_COMPANIONS; i++) {
        sp_companion *companion = &grouped->companions[i];
        companion->first = views[i] ? views[i]->first : NULL;
        if (!companion->first)
            continue;
        companion->type = views[i]->type;
        of_kept[count] = (sp_follower){views[i]->strides, companion->kept, &companion->first};
        of_reduced[count++] = (sp_follower){views[i]->strides, companion->reduced, &companion->first};
    }
    return count;
}

/* Returns the bytes from the input's first item to the layout's. */
static int64_t plan_reduced(const sp_call *call, const sp_shape *shape, const sp_follower *followers,
                            int num_followers, sp_layout *reduced) {
    const sp_view *items = &shape->items;
    const bool indexed = sp_call_is_indexed(call);
    if (call->grouping == SP_BY_AXES) {
        const sp_walk_order with_indices = num_followers > 0 ? SP_WALK_C_ORDER : SP_WALK_INDEXED;
        return sp_layout_plan(items, shape->reduced_axes, indexed ? with_indices : SP_WALK_REDUCED, followers,
                              num_followers, reduced);
    }
    reduced->ndim = 1;
    reduced->dims[0] = call->grouping == SP_BY_LIST
                           ? (sp_dim){items->count, 0, indexed}
                           : (sp_dim){items->shape[shape->axis], items->strides[shape->axis], indexed};
    for (int i = 0; i < num_followers; i++)
        followers[i].of_dims[0] = followers[i].of_axes[shape->axis];
    return 0;
}

static void plan_layouts(const sp_call *call, const sp_shape *shape, sp_grouped *grouped) {
    sp_follower of_kept[SP_COMPANIONS + STREAMPOL_MAX_OPS];
    sp_follower of_reduced[SP_COMPANIONS];
    const int companions = find_companions(call, grouped, of_kept, of_reduced);
    const int outputs = sp_is_softmax(grouped) ? 0 : grouped->num_outputs;
    for (int i = 0; i < outputs; i++) {
        sp_output *output = &grouped->outputs[i];
        const int64_t *strides = call->results[i].out.strides;
        output->group_stride = sp_call_has_labels(call) ? strides[shape->axis] : 0;
        of_kept[companions + i] = (sp_follower){strides, output->strides, &output->finish.out};
    }
    const int64_t start = sp_layout_plan(&shape->items, ~shape->reduced_axes, SP_WALK_KEPT, of_kept,
                                         companions + outputs, &grouped->kept) +
                          plan_reduced(call, shape, of_reduced, companions, &grouped->reduced);
    grouped->in = shape->items.first ? shape->items.first + start : NULL;
    grouped->kept_count = sp_layout_count(&grouped->kept);
    grouped->reduced_count = sp_layout_count(&grouped->reduced);
}

static void plan_labels(const sp_call *call, const sp_shape *shape, sp_grouped *grouped) {
    grouped->groups = shape->groups;
    grouped->labels = sp_call_has_labels(call) ? sp_view_as_labels(&call->labels) : (sp_labels){0};
    grouped->sorted = call->options.sorted_keys ? call->sorted_keys.first : NULL;
    grouped->sorting.sorted = NULL;
    grouped->index = call->options.index ? sp_view_as_labels(&call->index) : (sp_labels){0};
    grouped->source_rows = call->options.index ? call->in.shape[shape->axis] : 0;
}

/* The reduction writes adjacent normalizers. The back end finds memory for them, in place of `out`. */
static void plan_normalizers(const sp_call *call, sp_grouped *grouped) {
    sp_output *output = &grouped->outputs[0];
    const sp_type pair = output->value == SP_TYPE_F32 ? SP_TYPE_C64 : SP_TYPE_C128;
    output->finish.op = call->options.flags & STREAMPOL_REDUCE_SOFTMAX ? SP_OP_SOFTMAX : SP_OP_LOG_SOFTMAX;
    output->finish.out_type = (uint8_t)pair;
    output->group_stride = output->finish.out_size = sp_types[pair].size;
    for (int d = 0; d < grouped->kept.ndim; d++) {
        output->strides[d] = output->group_stride;
        output->group_stride *= grouped->kept.dims[d].extent;
    }
}

streampol_status sp_grouped_plan(const sp_call *call, const sp_shape *shape, sp_grouped *grouped) {
    grouped->num_outputs = call->num_results;
    for (int i = 0; i < call->num_results; i++) {
        sp_output *output = &grouped->outputs[i];
        SP_TRY(sp_result_plan(call, shape, i, output));
        if (!output->finish.has_init)
            sp_init_identity(output->fold, call->item, &output->finish);
    }
    if (shape->has_no_work)
        return STREAMPOL_OK;
    grouped->grouping = call->grouping == SP_BY_LIST && shape->has_no_items ? SP_BY_AXES : call->grouping;
    grouped->item = call->in.type;
    grouped->skip_nan = sp_call_skips_nan(call);
    grouped->exact = call->options.flags & STREAMPOL_REDUCE_EXACT;
    grouped->parts = NULL;
    grouped->part_dims = NULL;
    grouped->num_parts = grouped->num_part_dims = 0;
    grouped->num_routes = 0;
    plan_labels(call, shape, grouped);
    plan_layouts(call, shape, grouped);
    for (int i = 0; i < call->num_results; i++)
        SP_TRY(sp_result_check_range(&call->results[i], grouped->reduced_count));
    if (!sp_is_softmax(grouped))
        return STREAMPOL_OK;
    if ((double)grouped->groups * (double)grouped->kept_count > (double)SP_LARGEST_SPAN / 16)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "no memory holds the sums of a softmax with so many groups");
    plan_normalizers(call, grouped);
    return STREAMPOL_OK;
}
