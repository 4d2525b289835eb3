#include "call/call.h"

#include <stdio.h>

#include "backend/custom_op.h"
#include "base/error.h"
#include "call/options.h"
#include "call/quantiles.h"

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

static streampol_status read_options(const sp_arguments *arguments, sp_call *call) {
    const sp_op_info *ops[STREAMPOL_MAX_OPS];
    for (int i = 0; i < call->num_results; i++)
        ops[i] = call->results[i].op;
    const sp_subject subject = {ops, call->num_results, arguments->num_ins, call->custom,
                                call->custom && call->custom->has[SP_ROLE_BOUNDS]};
    SP_TRY(sp_options_read(arguments->options, &subject, &call->options, &call->grouping));
    call->num_ins = arguments->num_ins;
    call->is_list = sp_options_have_list(&call->options, arguments->num_ins);
    return STREAMPOL_OK;
}

typedef streampol_status view_reader(const streampol_array *array, const char *role, sp_view *view);

static streampol_status read_source(const sp_arguments *arguments, const streampol_array *array,
                                    const char *role, view_reader *read, sp_view *view) {
    streampol_array placed;
    if (!arguments->outs && !array->data) {
        static max_align_t nowhere;
        placed = *array;
        placed.data = &nowhere;
        placed.byte_offset = 0;
        array = &placed;
    }
    return read(array, role, view);
}

static streampol_status read_list(const sp_arguments *arguments, sp_view *all) {
    sp_type_set types = 0;
    for (size_t i = 0; i < arguments->num_ins; i++) {
        sp_view part;
        streampol_status status =
            read_source(arguments, &arguments->ins[i], "the array", sp_view_read, &part);
        if (status == STREAMPOL_OK && i == 0)
            *all = (sp_view){.device = part.device};
        else if (status == STREAMPOL_OK)
            status = sp_view_require_device(all, &part, "the array");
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
        SP_TRY(read_source(arguments, arguments->ins, "the input",
                           call->custom ? sp_view_read_any : sp_view_read, &call->in));
    return call->options.num_items ? sp_view_keep_first(&call->in, *call->options.num_items) : STREAMPOL_OK;
}

/* Unless `array` is NULL. */
static streampol_status read_operand(const sp_arguments *arguments, const sp_call *call,
                                     const streampol_array *array, const char *role, view_reader *read,
                                     sp_view *view) {
    if (!array)
        return STREAMPOL_OK;
    SP_TRY(read_source(arguments, array, role, read, view));
    return sp_view_require_device(&call->in, view, role);
}

static streampol_status read_labels(const sp_arguments *arguments, sp_call *call) {
    const streampol_reduce_options *options = &call->options;
    if (call->grouping == SP_BY_BOUNDS)
        call->labels = (sp_view){.type = SP_TYPE_I64};
    view_reader *const read = sp_view_read_integers;
    SP_TRY(read_operand(arguments, call, options->offsets, "the array of offsets", read, &call->labels));
    SP_TRY(read_operand(arguments, call, options->keys, "the array of keys", read, &call->labels));
    SP_TRY(read_operand(arguments, call, options->index, "the index", read, &call->index));
    SP_TRY(read_operand(arguments, call, options->sorted_keys, "sorted_keys", read, &call->sorted_keys));
    if (!options->sorted_keys)
        return STREAMPOL_OK;
    return sp_view_require_adjacent(&call->sorted_keys, sp_sorted_keys_type(call->in.device), "sorted_keys");
}

static streampol_status read_companions(const sp_arguments *arguments, sp_call *call) {
    const streampol_reduce_options *options = &call->options;
    SP_TRY(read_operand(arguments, call, options->where, "`where`", sp_view_read, &call->where));
    if (options->where && call->where.type != SP_TYPE_B8)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "`where` must be bools, not %s",
                       sp_types[call->where.type].name);
    call->item = call->in.type;
    if (!options->weights)
        return STREAMPOL_OK;
    SP_TRY(read_operand(arguments, call, options->weights, "the array of weights", sp_view_read,
                        &call->weights));
    call->item = sp_type_common((1U << call->in.type) | (1U << call->weights.type));
    return STREAMPOL_OK;
}

static streampol_status check_complex(const sp_call *call, const sp_op_info *op) {
    const bool has_weights = call->options.weights;
    const bool is_sum = op->result == SP_RESULT_WIDENED;
    if (has_weights && !is_sum && sp_types[call->weights.type].kind == SP_KIND_COMPLEX)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "the weights of %s must be real, not %s", op->name,
                       sp_types[call->weights.type].name);
    if (call->options.flags & STREAMPOL_REDUCE_EXACT && (has_weights || op->fold == SP_FOLD_Norm1))
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "an exact %s%s takes real types, not %s",
                       has_weights ? "weighted " : "", op->name, sp_types[call->item].name);
    return STREAMPOL_OK;
}

/* A sequence of q has a type of its own, as in NumPy. A single one has none. */
streampol_status sp_call_default_type(const sp_call *call, int result, sp_type *type) {
    const sp_op_info *op = call->results[result].op;
    SP_TRY(sp_op_result_type(op, call->item, type));
    if (sp_call_has_axis_of_q(call) && op->result == SP_RESULT_FRACTIONAL) {
        const bool are_floats = sp_types[call->q.type].kind == SP_KIND_FLOAT;
        const sp_type q = are_floats ? call->q.type : SP_TYPE_F64;
        *type = sp_type_common((1U << call->item) | (1U << (SP_IS_FLOAT8(q) ? SP_TYPE_F32 : q)));
    }
    return STREAMPOL_OK;
}

/* A rank that is a whole number is an item's, and NumPy knows that of an integer q. */
static bool quantiles_are_items(const sp_call *call) {
    if (call->options.method == STREAMPOL_QUANTILE_LINEAR)
        return call->options.q && sp_types[call->q.type].kind <= SP_KIND_INTEGER;
    return call->options.method != STREAMPOL_QUANTILE_MIDPOINT;
}

static streampol_status read_quantiles(sp_call *call) {
    const streampol_reduce_options *options = &call->options;
    if (!options->q && options->method == STREAMPOL_QUANTILE_LINEAR)
        return STREAMPOL_OK;
    SP_TRY(sp_quantiles_read(options, &call->q));
    bool has_quantile = false;
    for (sp_result *result = call->results; result < call->results + call->num_results; result++) {
        has_quantile |= result->code == STREAMPOL_OP_QUANTILE;
        if (result->code == STREAMPOL_OP_QUANTILE && quantiles_are_items(call))
            result->op = &sp_quantile_of_items;
    }
    if (!has_quantile)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s applies to quantile, not to %s",
                       options->q ? "q" : "method", call->results[0].op->name);
    if (sp_call_has_axis_of_q(call) && (call->num_results > 1 || sp_call_is_each(call)))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a sequence of q cannot be combined with %s: give one number",
                       call->num_results > 1 ? "other ops" : "each of a list");
    return STREAMPOL_OK;
}

streampol_status sp_call_check_output_type(const sp_call *call, int result, sp_type type) {
    const sp_op_info *op = call->results[result].op;
    const sp_type_info *item = &sp_types[call->item];
    sp_type natural;
    if (item->kind == SP_KIND_COMPLEX)
        SP_TRY(check_complex(call, op));
    SP_TRY(sp_op_result_type(op, call->item, &natural));
    if (sp_types[type].kind < sp_types[natural].kind)
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "%s of %s gives %s, which would lose its kind in an output of %s", op->name,
                       item->name, sp_types[natural].name, sp_types[type].name);
    if (SP_IS_FLOAT8(type) && type != natural)
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "an output of %s takes only the min or max of that type, not %s of %s",
                       sp_types[type].name, op->name, item->name);
    if (sp_call_is_softmax(call) && sp_types[type].kind == SP_KIND_COMPLEX)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "the output of a softmax must be real, not %s",
                       sp_types[type].name);
    return STREAMPOL_OK;
}

static streampol_status read_output(const streampol_array *out, sp_call *call, int index) {
    sp_view *view = &call->results[index].out;
    const sp_role role = sp_call_role(call, index);
    SP_TRY(sp_view_read(out, role.text, view));
    SP_TRY(sp_call_check_output_type(call, index, view->type));
    return sp_view_require_device(&call->in, view, role.text);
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
    return sp_view_require_device(&call->in, view, "the output");
}

streampol_status sp_call_read_inputs(const sp_arguments *arguments, sp_call *call) {
    SP_TRY(read_ops(arguments, call));
    SP_TRY(read_options(arguments, call));
    SP_TRY(read_quantiles(call));
    SP_TRY(read_input(arguments, call));
    SP_TRY(read_companions(arguments, call));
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
