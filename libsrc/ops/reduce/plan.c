#include "ops/reduce/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "backend/device.h"
#include "base/error.h"
#include "call/overlap.h"
#include "call/shape.h"
#include "ops/reduce/custom.h"
#include "ops/reduce/init.h"
#include "ops/reduce/layout.h"
#include "ops/reduce/list.h"

static streampol_status check_overlaps(const sp_call *call, int index) {
    const sp_view *out = &call->results[index].out;
    const char *other = NULL;
    if (sp_view_overlaps_itself(out))
        other = "itself";
    else if (call->grouping != SP_BY_LIST && sp_views_overlap(&call->in, out))
        other = "the input";
    else if (sp_call_has_labels(call) && sp_views_overlap(&call->labels, out))
        other = call->grouping == SP_BY_OFFSETS ? "the offsets" : "the keys";
    for (int earlier = 0; earlier < index && !other; earlier++)
        if (sp_views_overlap(&call->results[earlier].out, out))
            other = "another output";
    if (other)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s overlaps %s", sp_call_role(call, index).text, other);
    return STREAMPOL_OK;
}

static streampol_status check_index_range(const sp_result *result, int64_t items) {
    const sp_type_info *type = &sp_types[result->out.type];
    if (result->op->result == SP_RESULT_INDEX && type->kind == SP_KIND_INTEGER && items > 0 &&
        (uint64_t)items - 1 > sp_type_largest(result->out.type))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an output of %s cannot hold every index of %" PRId64 " items",
                       type->name, items);
    return STREAMPOL_OK;
}

static bool skips_nan(const sp_call *call) {
    return call->options.flags & STREAMPOL_REDUCE_SKIP_NAN && sp_types[call->in.type].kind >= SP_KIND_FLOAT;
}

static streampol_status plan_finish(const sp_call *call, const sp_shape *shape, const sp_result *result,
                                    sp_finish *finish) {
    const sp_op_info *op = result->op;
    *finish = (sp_finish){.out = result->out.first,
                          .ddof = call->options.ddof,
                          .op = (uint8_t)result->code,
                          .out_type = (uint8_t)result->out.type,
                          .out_size = (uint8_t)sp_types[result->out.type].size,
                          .skips_nan = skips_nan(call)};
    if (call->options.h_init && call->custom)
        finish->has_init = true; /* sp_custom_plan reads it */
    else if (call->options.h_init)
        SP_TRY(sp_init_read(call->options.h_init, op, call->in.type, result->out.type, finish));
    else if (shape->has_no_items && op->needs_items && !sp_call_has_labels(call))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s of an empty %s has no result: give it items or an h_init",
                       op->name, call->options.axes ? "axis" : "input");
    /* h_init is one more item, so it is skipped like one. */
    if (call->options.flags & STREAMPOL_REDUCE_SKIP_NAN &&
        (isnan(finish->init_real) || isnan(finish->init_imag))) {
        finish->has_init = false;
        finish->init_real = finish->init_imag = 0;
    }
    /* Bools are folded as bytes of 0 and 1, whose "and" would otherwise start from 255. */
    if (call->in.type == SP_TYPE_B8 && op->fold == SP_FOLD_BitAnd && !finish->has_init) {
        finish->has_init = true;
        finish->init_integer = 1;
    }
    return STREAMPOL_OK;
}

static const void *moved(const char *first, int64_t bytes) {
    return first ? first + bytes : NULL;
}

static streampol_status plan_whole(const sp_call *call, const sp_shape *shape, sp_reduction *whole) {
    const sp_result *result = &call->results[0];
    const sp_view *in = &call->in;
    SP_TRY(check_index_range(result, in->count));
    SP_TRY(plan_finish(call, shape, result, &whole->finish));
    whole->fold = result->op->fold;
    whole->item = in->type;
    whole->value = sp_op_value_type(result->op, in->type, result->out.type);
    whole->custom = NULL;
    whole->skip_nan = skips_nan(call);
    whole->in = moved(in->first, sp_layout_plan(in, UINT32_MAX, sp_call_is_indexed(call), &whole->layout));
    whole->count = in->count;
    whole->exact = call->options.flags & STREAMPOL_REDUCE_EXACT;
    whole->contiguous = whole->layout.ndim == 1 && whole->layout.dims[0].stride == in->item_size;
    return STREAMPOL_OK;
}

static streampol_status plan_outputs(const sp_call *call, const sp_shape *shape, sp_grouped *grouped) {
    grouped->num_outputs = call->num_results;
    for (int i = 0; i < call->num_results; i++) {
        const sp_result *result = &call->results[i];
        sp_output *output = &grouped->outputs[i];
        output->fold = result->op->fold;
        output->value = sp_op_value_type(result->op, call->in.type, result->out.type);
        output->group_stride = sp_call_has_labels(call) ? result->out.strides[0] : 0;
        SP_TRY(plan_finish(call, shape, result, &output->finish));
        if (!output->finish.has_init)
            sp_init_identity(output->fold, call->in.type, &output->finish);
    }
    return STREAMPOL_OK;
}

static void plan_layouts(const sp_call *call, const sp_shape *shape, sp_grouped *grouped) {
    const sp_view *in = &call->in;
    const bool indexed = sp_call_is_indexed(call);
    int64_t start = sp_layout_plan_kept(call, ~shape->reduced_axes, grouped);
    grouped->labels = (sp_labels){0};
    if (call->grouping == SP_BY_AXES) {
        start += sp_layout_plan(in, shape->reduced_axes, indexed, &grouped->reduced);
    } else if (call->grouping == SP_BY_LIST) {
        grouped->reduced.ndim = 1;
        grouped->reduced.dims[0] = (sp_dim){in->count, 0, indexed};
    } else {
        grouped->reduced.ndim = 1;
        grouped->reduced.dims[0] = (sp_dim){in->shape[0], in->strides[0], indexed};
        grouped->labels = (sp_labels){call->labels.first, call->labels.strides[0], call->labels.type};
    }
    grouped->reduced_count = sp_layout_count(&grouped->reduced);
    grouped->in = moved(in->first, start);
}

static streampol_status plan_grouped(const sp_arguments *arguments, const sp_call *call,
                                     const sp_shape *shape, streampol_plan *plan) {
    sp_grouped *grouped = &plan->grouped;
    SP_TRY(plan_outputs(call, shape, grouped));
    if (shape->has_no_work) {
        plan->kind = SP_PLAN_NOTHING;
        return STREAMPOL_OK;
    }
    grouped->grouping = call->grouping == SP_BY_LIST && shape->has_no_items ? SP_BY_AXES : call->grouping;
    grouped->item = call->in.type;
    grouped->skip_nan = skips_nan(call);
    grouped->exact = call->options.flags & STREAMPOL_REDUCE_EXACT;
    grouped->groups = shape->groups;
    grouped->custom = call->custom ? &plan->custom : NULL;
    grouped->parts = NULL;
    grouped->part_dims = NULL;
    grouped->num_parts = grouped->num_part_dims = 0;
    grouped->num_routes = 0;
    plan_layouts(call, shape, grouped);
    for (int i = 0; i < call->num_results; i++)
        SP_TRY(check_index_range(&call->results[i], grouped->reduced_count));

    if (grouped->grouping == SP_BY_LIST)
        SP_TRY(sp_list_plan(arguments, call, grouped, &plan->memory));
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

static streampol_status plan_work(const sp_arguments *arguments, const sp_call *call, const sp_shape *shape,
                                  streampol_plan *plan) {
    if (call->custom)
        return plan_custom(arguments, call, shape, plan);
    if (shape->has_one_result && call->grouping == SP_BY_AXES && call->num_results == 1) {
        plan->kind = SP_PLAN_WHOLE;
        SP_TRY(plan_whole(call, shape, &plan->whole));
        if (sp_device_planner(plan->device)->has_whole_kernel(&plan->whole))
            return STREAMPOL_OK;
    }
    plan->kind = SP_PLAN_GROUPED;
    return plan_grouped(arguments, call, shape, plan);
}

streampol_status sp_plan_measure_scratch(const streampol_plan *plan, size_t *bytes) {
    const sp_backend *backend;
    *bytes = 0;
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
    bool overlaps = call->grouping != SP_BY_LIST && sp_views_overlap(&scratch, &call->in);
    overlaps |= sp_call_has_labels(call) && sp_views_overlap(&scratch, &call->labels);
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
