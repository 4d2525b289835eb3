#include "call/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "backend/custom_op.h"
#include "backend/device.h"
#include "base/error.h"
#include "base/sized.h"

bool sp_call_is_indexed(const sp_call *call) {
    for (int i = 0; i < call->num_results; i++)
        if (call->results[i].op->result == SP_RESULT_INDEX)
            return true;
    return false;
}

sp_role sp_call_role(const sp_call *call, int result) {
    sp_role role = {"the output"};
    if (call->num_results > 1)
        (void)snprintf(role.text, sizeof role.text, "output %d (%s)", result, call->results[result].op->name);
    return role;
}

static streampol_status read_ops(const sp_arguments *arguments, sp_call *call) {
    if (arguments->num_ops == 0 || arguments->num_ops > STREAMPOL_MAX_OPS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a call takes 1 to %d ops, not %zu", STREAMPOL_MAX_OPS,
                       arguments->num_ops);
    call->num_results = (int)arguments->num_ops;
    call->custom = arguments->custom;
    if (call->custom && arguments->num_ins > 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op takes one array, not a list of them");
    if (call->custom && arguments->num_ops > 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op has one output, not %zu", arguments->num_ops);
    if (call->custom) {
        static const sp_op_info custom = {"a custom op", SP_FOLD_Custom, SP_RESULT_SAME, SP_KIND_STRUCT,
                                          true};
        call->results[0].code = 0;
        call->results[0].op = &custom;
        return STREAMPOL_OK;
    }
    for (int i = 0; i < call->num_results; i++) {
        call->results[i].code = arguments->ops[i];
        SP_TRY(sp_op_lookup(arguments->ops[i], &call->results[i].op));
    }
    return STREAMPOL_OK;
}

static streampol_status read_options(const streampol_reduce_options *given, sp_call *call) {
    streampol_reduce_options *options = &call->options;
    SP_TRY(sp_sized_read("streampol_reduce_options", given, options, sizeof *options));
    if (options->flags &
        ~(uint64_t)(STREAMPOL_REDUCE_SKIP_NAN | STREAMPOL_REDUCE_EXACT | STREAMPOL_REDUCE_LIST))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "flags 0x%" PRIx64 " need a newer streampol than this one",
                       options->flags);
    if (!isfinite(options->ddof))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "ddof must be finite, not %g", options->ddof);
    if (options->num_axes > 0 && !options->axes)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_axes is %zu, but `axes` is NULL", options->num_axes);

    if (options->context_size > 0 && (!options->context || !call->custom))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "context_size is %zu, but %s", options->context_size,
                       call->custom ? "`context` is NULL" : "only a custom op takes a context");
    if (options->context_size > STREAMPOL_MAX_CONTEXT_BYTES)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the context has %zu bytes, and the limit is %d",
                       options->context_size, STREAMPOL_MAX_CONTEXT_BYTES);
    if (options->flags & STREAMPOL_REDUCE_SKIP_NAN && call->custom)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a custom op cannot skip NaNs: let its transform replace them");

    if (options->scratch_size > 0 && !options->scratch)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "scratch_size is %zu, but `scratch` is NULL",
                       options->scratch_size);
    if ((uintptr_t)options->scratch % STREAMPOL_SCRATCH_ALIGNMENT != 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the scratch memory is misaligned: it needs a multiple of %d, and it is at %p",
                       STREAMPOL_SCRATCH_ALIGNMENT, options->scratch);

    bool takes_ddof = false;
    for (int i = 0; i < call->num_results; i++) {
        const sp_op_info *op = call->results[i].op;
        takes_ddof |= op->fold == SP_FOLD_Moments;
        if (options->flags & STREAMPOL_REDUCE_EXACT && op->fold != SP_FOLD_Sum && op->fold != SP_FOLD_Norm1)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s cannot be exact; the exact ops are sum, mean and norm1",
                           op->name);
    }
    if (options->ddof != 0 && !takes_ddof)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "ddof applies to var and std, not to %s",
                       call->results[0].op->name);
    return STREAMPOL_OK;
}

static streampol_status choose_grouping(size_t num_ins, sp_call *call) {
    const streampol_reduce_options *options = &call->options;
    const struct {
        bool is_set;
        sp_grouping grouping;
        const char *name;
    } choices[] = {
        {options->num_items, SP_BY_AXES, "num_items"},
        {options->axes, SP_BY_AXES, "an axis"},
        {options->offsets, SP_BY_OFFSETS, "offsets"},
        {options->keys, SP_BY_KEYS, "keys"},
        {call->custom && call->custom->has[SP_ROLE_BOUNDS], SP_BY_BOUNDS, "an op that has bounds"}};
    const char *chosen = NULL;
    call->is_list = num_ins > 1 || options->flags & STREAMPOL_REDUCE_LIST;
    call->grouping = num_ins > 1 ? SP_BY_LIST : SP_BY_AXES;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        if (!choices[i].is_set)
            continue;
        if (call->is_list)
            return SP_FAIL(STREAMPOL_ERROR_VALUE,
                           "a list of arrays cannot be combined with %s, because it is reduced whole, even a "
                           "list of one: pass the array itself, or stack the arrays first",
                           choices[i].name);
        if (chosen)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s cannot be combined with %s", chosen, choices[i].name);
        chosen = choices[i].name;
        call->grouping = choices[i].grouping;
    }
    return STREAMPOL_OK;
}

static streampol_status require_same_device(const sp_view *in, const sp_view *other, const char *role) {
    if (sp_device_equal(in->device, other->device))
        return STREAMPOL_OK;
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "the input is on device %s but %s is on device %s",
                   sp_device_label(in->device).text, role, sp_device_label(other->device).text);
}

static streampol_status read_source(const sp_arguments *arguments, const streampol_array *array,
                                    const char *role, bool takes_structs, sp_view *view) {
    streampol_array placed;
    if (!arguments->outs && !array->data) {
        static max_align_t nowhere;
        placed = *array;
        placed.data = &nowhere;
        placed.byte_offset = 0;
        array = &placed;
    }
    return (takes_structs ? sp_view_read_any : sp_view_read)(array, role, view);
}

static streampol_status read_list(const sp_arguments *arguments, sp_view *all) {
    sp_type_set types = 0;
    for (size_t i = 0; i < arguments->num_ins; i++) {
        sp_view part;
        streampol_status status = read_source(arguments, &arguments->ins[i], "the array", false, &part);
        if (status == STREAMPOL_OK && i == 0)
            *all = (sp_view){.device = part.device};
        else if (status == STREAMPOL_OK)
            status = require_same_device(all, &part, "the array");
        if (status != STREAMPOL_OK)
            return SP_FAIL(status, "at place %zu of the list, %s", i, streampol_last_error());
        types |= 1U << part.type;
        all->count += part.count;
        if (all->count > SP_LARGEST_SPAN)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "the list has more than 2^61 items");
    }
    all->type = sp_type_common(types);
    return STREAMPOL_OK;
}

/* Reads an array that has no memory, as bytes from the address `first` on. */
static streampol_status read_positions(const streampol_array *array, uint64_t first, const char *role,
                                       sp_view *view) {
    streampol_array bytes = *array;
    bytes.data = (void *)(uintptr_t)first; // NOLINT(performance-no-int-to-ptr): nothing follows it
    bytes.dtype = sp_types[SP_TYPE_U8].dtype;
    bytes.strides = NULL;
    bytes.byte_offset = 0;
    return sp_view_read(&bytes, role, view);
}

static streampol_status read_input(const sp_arguments *arguments, sp_call *call) {
    if (arguments->num_ins == 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the list of arrays is empty, so it has no type or device");
    if (call->grouping == SP_BY_LIST)
        return read_list(arguments, &call->in);
    if (call->custom && call->custom->has[SP_ROLE_LOAD])
        SP_TRY(read_positions(arguments->ins, SP_FIRST_INPUT_POSITION, "the input", &call->in));
    else
        SP_TRY(read_source(arguments, arguments->ins, "the input", call->custom, &call->in));
    return call->options.num_items ? sp_view_keep_first(&call->in, *call->options.num_items) : STREAMPOL_OK;
}

static streampol_status read_labels(const sp_arguments *arguments, sp_call *call) {
    if (call->grouping == SP_BY_BOUNDS) {
        call->labels = (sp_view){.type = SP_TYPE_I64};
        return STREAMPOL_OK;
    }
    bool by_offsets = call->grouping == SP_BY_OFFSETS;
    const char *role = by_offsets ? "the array of offsets" : "the array of keys";
    sp_view *labels = &call->labels;
    SP_TRY(
        read_source(arguments, by_offsets ? call->options.offsets : call->options.keys, role, false, labels));
    if (sp_types[labels->type].kind != SP_KIND_INTEGER)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s must be integers, not %s", sp_call_labels_name(call),
                       sp_types[labels->type].name);
    if (labels->ndim != 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must have one dimension, not %d", role, labels->ndim);
    return require_same_device(&call->in, labels, role);
}

streampol_status sp_call_check_output_type(const sp_call *call, int result, sp_type type) {
    const sp_op_info *op = call->results[result].op;
    const sp_type_info *item = &sp_types[call->in.type];
    sp_type natural;
    SP_TRY(sp_op_result_type(op, call->in.type, &natural));
    if (sp_types[type].kind < sp_types[natural].kind)
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "%s of %s gives %s, which would lose its kind in an output of %s", op->name,
                       item->name, sp_types[natural].name, sp_types[type].name);
    if (call->options.flags & STREAMPOL_REDUCE_EXACT && op->fold == SP_FOLD_Norm1 &&
        item->kind == SP_KIND_COMPLEX)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "an exact norm1 takes real types, not %s", item->name);
    return STREAMPOL_OK;
}

static streampol_status read_output(const streampol_array *out, sp_call *call, int index) {
    sp_view *view = &call->results[index].out;
    const sp_role role = sp_call_role(call, index);
    SP_TRY(sp_view_read(out, role.text, view));
    SP_TRY(sp_call_check_output_type(call, index, view->type));
    return require_same_device(&call->in, view, role.text);
}

static streampol_status read_custom_output(const streampol_array *out, sp_call *call) {
    sp_view *view = &call->results[0].out;
    if (call->custom->has[SP_ROLE_STORE]) {
        const streampol_array none = {
            .device = out->device, .ndim = 1, .dtype = out->dtype, .shape = &(int64_t){0}};
        SP_TRY(sp_view_read_any(&none, "the output", view));
        call->value = sp_view_custom_type(view);
        SP_TRY(read_positions(out, SP_FIRST_OUTPUT_POSITION, "the output", view));
    } else {
        SP_TRY(sp_view_read_any(out, "the output", view));
        call->value = sp_view_custom_type(view);
    }
    return require_same_device(&call->in, view, "the output");
}

streampol_status sp_call_read_inputs(const sp_arguments *arguments, sp_call *call) {
    SP_TRY(read_ops(arguments, call));
    SP_TRY(read_options(arguments->options, call));
    SP_TRY(choose_grouping(arguments->num_ins, call));
    SP_TRY(read_input(arguments, call));
    return sp_call_has_labels(call) ? read_labels(arguments, call) : STREAMPOL_OK;
}

streampol_status sp_call_read(const sp_arguments *arguments, sp_call *call) {
    SP_TRY(sp_call_read_inputs(arguments, call));
    if (call->custom)
        return read_custom_output(arguments->outs, call);
    for (int i = 0; i < call->num_results; i++)
        SP_TRY(read_output(&arguments->outs[i], call, i));
    return STREAMPOL_OK;
}
