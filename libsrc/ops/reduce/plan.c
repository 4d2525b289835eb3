#include "ops/reduce/plan.h"

#include <stdlib.h>

#include "backend/device.h"
#include "base/error.h"
#include "call/overlap.h"
#include "ops/reduce/custom.h"
#include "ops/reduce/each.h"
#include "ops/reduce/grouped.h"
#include "ops/reduce/layout.h"
#include "ops/reduce/list.h"
#include "ops/reduce/quantiles.h"
#include "ops/reduce/results.h"

/* The name of an array that the call reads and `view` overlaps, or NULL. It leaves out a list's. */
static const char *find_overlap(const sp_call *call, const sp_view *view) {
    const streampol_reduce_options *options = &call->options;
    if (call->grouping != SP_BY_LIST && sp_views_overlap(&call->in, view))
        return "the input";
    if (sp_call_has_labels(call) && sp_views_overlap(&call->labels, view))
        return call->grouping == SP_BY_OFFSETS ? "the offsets" : "the keys";
    if (options->sorted_keys && sp_views_overlap(&call->sorted_keys, view))
        return "the sorted keys";
    if (options->index && sp_views_overlap(&call->index, view))
        return "the index";
    if (options->where && sp_views_overlap(&call->where, view))
        return "`where`";
    return options->weights && sp_views_overlap(&call->weights, view) ? "the weights" : NULL;
}

static streampol_status check_overlaps(const sp_call *call, int index) {
    const sp_view *out = &call->results[index].out;
    const char *other = sp_view_overlaps_itself(out) ? "itself" : find_overlap(call, out);
    for (int earlier = 0; earlier < index && !other; earlier++)
        if (sp_views_overlap(&call->results[earlier].out, out))
            other = "another output";
    if (other)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s overlaps %s", sp_call_role(call, index).text, other);
    return STREAMPOL_OK;
}

static streampol_status plan_whole(const sp_call *call, const sp_shape *shape, sp_reduction *whole) {
    const sp_view *in = &call->in;
    sp_output output;
    SP_TRY(sp_result_check_range(&call->results[0], in->count));
    SP_TRY(sp_result_plan(call, shape, 0, &output));
    whole->finish = output.finish;
    whole->fold = output.fold;
    whole->item = in->type;
    whole->value = output.value;
    whole->custom = NULL;
    whole->skip_nan = sp_call_skips_nan(call);
    const int64_t start = sp_layout_plan_whole(in, sp_call_is_indexed(call), &whole->layout);
    whole->in = in->first ? in->first + start : NULL;
    whole->count = in->count;
    whole->exact = call->options.flags & STREAMPOL_REDUCE_EXACT;
    whole->contiguous = whole->layout.ndim == 1 && whole->layout.dims[0].stride == in->item_size;
    return STREAMPOL_OK;
}

static streampol_status plan_grouped(const sp_arguments *arguments, const sp_call *call,
                                     const sp_shape *shape, streampol_plan *plan) {
    sp_grouped *grouped = &plan->grouped;
    SP_TRY(sp_grouped_plan(call, shape, grouped));
    if (shape->has_no_work) {
        plan->kind = SP_PLAN_NOTHING;
        return STREAMPOL_OK;
    }
    grouped->custom = call->custom ? &plan->custom : NULL;
    if (grouped->grouping == SP_BY_LIST)
        SP_TRY(sp_list_plan(arguments, call, grouped, &plan->memory));
    SP_TRY(sp_quantiles_plan(call, &grouped->quantiles, &plan->memory));
    const sp_planner *planner = sp_device_planner(plan->device);
    return planner->choose_route ? planner->choose_route(grouped) : STREAMPOL_OK;
}

static streampol_status plan_custom(const sp_arguments *arguments, const sp_call *call, const sp_shape *shape,
                                    streampol_plan *plan) {
    const bool is_on_gpu = plan->device.device_type == STREAMPOL_DEVICE_CUDA;
    SP_TRY(sp_custom_plan(call, &plan->custom));
    if (is_on_gpu && shape->has_one_result) {
        plan->kind = SP_PLAN_WHOLE;
        SP_TRY(plan_whole(call, shape, &plan->whole));
        plan->whole.custom = &plan->custom;
    } else {
        plan->kind = SP_PLAN_GROUPED;
        SP_TRY(plan_grouped(arguments, call, shape, plan));
    }
    if (!is_on_gpu || plan->kind == SP_PLAN_NOTHING)
        return STREAMPOL_OK;
    const sp_backend *backend;
    SP_TRY(sp_device_backend(plan->device, &backend));
    const streampol_status status = backend->prepare_custom(
        plan->device.device_id, call->custom, plan->kind == SP_PLAN_WHOLE ? &plan->whole : NULL,
        plan->kind == SP_PLAN_GROUPED ? &plan->grouped : NULL, &plan->custom);
    if (status == STREAMPOL_ERROR_TYPE)
        sp_custom_name_types(&plan->custom);
    return status;
}

/* Plans each array of the list as a call of its own, which so gives the same bits. */
static streampol_status plan_each(const sp_arguments *arguments, const sp_call *call, streampol_plan *plan) {
    streampol_reduce_options options = call->options;
    options.size = sizeof options;
    options.flags &= ~(uint64_t)(STREAMPOL_REDUCE_EACH | STREAMPOL_REDUCE_LIST);
    plan->kind = SP_PLAN_EACH;
    plan->each = (sp_each){0};
    for (size_t place = 0; place < arguments->num_ins; place++) {
        sp_view view;
        SP_TRY(sp_list_read_part(arguments, call, place, &view));
        streampol_array outs[STREAMPOL_MAX_OPS];
        for (int i = 0; i < call->num_results; i++) {
            const sp_view *out = &call->results[i].out;
            outs[i] = (streampol_array){.data = out->first + ((int64_t)place * out->strides[0]),
                                        .device = out->device,
                                        .dtype = sp_types[out->type].dtype};
        }
        streampol_plan part;
        const streampol_status status =
            sp_plan_fill(&(sp_arguments){&arguments->ins[place], 1, outs, arguments->ops, arguments->num_ops,
                                         &options, NULL},
                         &part);
        if (status != STREAMPOL_OK)
            return SP_FAIL(status, "at place %zu of the list, %s", place, streampol_last_error());
        SP_TRY(sp_each_add(plan, &part));
    }
    return STREAMPOL_OK;
}

static streampol_status plan_work(const sp_arguments *arguments, const sp_call *call, const sp_shape *shape,
                                  streampol_plan *plan) {
    if (call->custom)
        return plan_custom(arguments, call, shape, plan);
    if (sp_call_is_each(call))
        return plan_each(arguments, call, plan);
    if (shape->has_one_result && call->grouping == SP_BY_AXES && call->num_results == 1 &&
        !call->options.where && !call->options.weights && !sp_call_is_softmax(call)) {
        const sp_reduction *whole = &plan->whole;
        plan->kind = SP_PLAN_WHOLE;
        SP_TRY(plan_whole(call, shape, &plan->whole));
        if (whole->fold < SP_FOLD_COUNT && !whole->finish.has_fill &&
            sp_device_planner(plan->device)->has_whole_kernel(whole))
            return STREAMPOL_OK;
    }
    plan->kind = SP_PLAN_GROUPED;
    return plan_grouped(arguments, call, shape, plan);
}

streampol_status sp_plan_measure_scratch(const streampol_plan *plan, size_t *bytes) {
    const sp_backend *backend;
    *bytes = 0;
    for (const streampol_plan *part = sp_each_next(plan, NULL); part; part = sp_each_next(plan, part)) {
        size_t own;
        SP_TRY(sp_plan_measure_scratch(part, &own));
        *bytes = own > *bytes ? own : *bytes;
    }
    if (plan->kind != SP_PLAN_GROUPED)
        return STREAMPOL_OK;
    SP_TRY(sp_device_backend(plan->device, &backend));
    if (!backend->measure_scratch)
        return STREAMPOL_OK;
    return backend->measure_scratch(plan->device.device_id, &plan->grouped, bytes);
}

static streampol_status check_scratch(const sp_arguments *arguments, const sp_call *call,
                                      const streampol_plan *plan) {
    size_t needed;
    SP_TRY(sp_plan_measure_scratch(plan, &needed));
    if (call->options.scratch_size < needed)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the scratch memory has %zu bytes, and this call needs %zu",
                       call->options.scratch_size, needed);
    const streampol_array bytes = {.data = plan->scratch,
                                   .device = plan->device,
                                   .ndim = 1,
                                   .dtype = sp_types[SP_TYPE_U8].dtype,
                                   .shape = &(int64_t){(int64_t)needed}};
    sp_view scratch;
    SP_TRY(sp_view_read(&bytes, "the scratch memory", &scratch));
    bool overlaps = find_overlap(call, &scratch);
    for (int i = 0; i < call->num_results; i++)
        overlaps |= sp_views_overlap(&scratch, &call->results[i].out);
    for (size_t i = 0; call->grouping == SP_BY_LIST && i < arguments->num_ins; i++) {
        sp_view part;
        SP_TRY(sp_view_read(&arguments->ins[i], "the array", &part));
        overlaps |= sp_views_overlap(&scratch, &part);
    }
    return overlaps ? SP_FAIL(STREAMPOL_ERROR_VALUE, "the scratch memory overlaps an array of the call")
                    : STREAMPOL_OK;
}

streampol_status sp_plan_fill(const sp_arguments *arguments, streampol_plan *plan) {
    sp_call call;
    sp_shape shape;
    SP_TRY(sp_call_read(arguments, &call));
    SP_TRY(sp_shape_check(&call, &shape));
    for (int i = 0; i < call.num_results; i++)
        SP_TRY(check_overlaps(&call, i));

    plan->device = call.in.device;
    plan->memory = NULL;
    plan->scratch = call.options.scratch;
    streampol_status status = plan_work(arguments, &call, &shape, plan);
    if (status == STREAMPOL_OK && plan->scratch)
        status = check_scratch(arguments, &call, plan);
    if (status != STREAMPOL_OK)
        free(plan->memory);
    return status;
}
