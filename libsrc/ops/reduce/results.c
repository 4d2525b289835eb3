#include "ops/reduce/results.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "kernels/matrix.h"
#include "ops/reduce/init.h"

streampol_status sp_result_check_range(const sp_result *result, int64_t items) {
    const sp_type_info *type = &sp_types[result->out.type];
    if (result->op->result == SP_RESULT_INDEX && type->kind == SP_KIND_INTEGER && items > 0 &&
        (uint64_t)items - 1 > sp_type_largest(result->out.type))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an output of %s cannot hold every index of %" PRId64 " items",
                       type->name, items);
    return STREAMPOL_OK;
}

static sp_fold fold_for(const sp_call *call, const sp_result *result) {
    const sp_fold plain = result->op->fold;
    if (call->options.flags & STREAMPOL_REDUCE_EXACT && (call->options.weights || plain == SP_FOLD_Norm2))
        return SP_FOLD_ExactProducts;
    if (!call->options.weights || result->code == STREAMPOL_OP_SUM)
        return plain;
    if (plain == SP_FOLD_Sum)
        return SP_FOLD_WeightedMean;
    return plain == SP_FOLD_Moments ? SP_FOLD_WeightedMoments : SP_FOLD_WeightedLogSumExp;
}

static sp_type value_for(const sp_call *call, const sp_result *result, sp_fold fold) {
    const streampol_reduce_options *options = &call->options;
    const sp_type_info *item = &sp_types[call->item];
    if (fold == SP_FOLD_ExactProducts) /* a float64 holds the product of two float32 */
        return item->kind >= SP_KIND_FLOAT && item->alignment <= 4 ? SP_TYPE_F32 : SP_TYPE_F64;
    if ((options->weights || sp_call_is_softmax(call)) && item->kind <= SP_KIND_INTEGER &&
        sp_types[result->out.type].kind >= SP_KIND_FLOAT)
        return SP_TYPE_F64;
    const sp_type value = sp_op_value_type(result->op, call->item, result->out.type);
    const bool has_operands = options->where || options->weights || options->index;
    return has_operands && value != SP_TYPE_F32 ? sp_widest_of(value) : value;
}

static streampol_status read_init(const sp_call *call, const sp_result *result, sp_finish *finish) {
    if (call->custom) {
        finish->has_init = true; /* sp_custom_plan reads it */
        return STREAMPOL_OK;
    }
    SP_TRY(sp_init_read(call->options.h_init, result->op, call->item, result->out.type, finish));
    /* h_init is one more item, so it is skipped like one. */
    if (call->options.flags & STREAMPOL_REDUCE_SKIP_NAN &&
        (isnan(finish->init_real) || isnan(finish->init_imag))) {
        finish->has_init = false;
        finish->init_real = finish->init_imag = 0;
    }
    return STREAMPOL_OK;
}

streampol_status sp_result_plan(const sp_call *call, const sp_shape *shape, int index, sp_output *output) {
    const streampol_reduce_options *options = &call->options;
    const sp_result *result = &call->results[index];
    const sp_op_info *op = result->op;
    sp_finish *finish = &output->finish;
    output->fold = fold_for(call, result);
    output->value = value_for(call, result, output->fold);
    *finish = (sp_finish){.out = result->out.first,
                          .ddof = options->ddof,
                          .op = (uint8_t)result->code,
                          .out_type = (uint8_t)result->out.type,
                          .out_size = (uint8_t)sp_types[result->out.type].size,
                          .skips_nan = sp_call_skips_nan(call)};
    if (options->h_init)
        SP_TRY(read_init(call, result, finish));
    if (options->fills && options->fills[index]) {
        output->fill[0] = output->fill[1] = 0;
        SP_TRY(sp_init_read_fill(options->fills[index], op, result->out.type, output->fill));
        finish->has_fill = !finish->has_init && (shape->has_no_items || sp_call_has_labels(call) ||
                                                 options->where || finish->skips_nan);
    }
    if (shape->has_no_items && op->needs_items && !sp_call_has_labels(call) && !options->h_init &&
        !finish->has_fill)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s of an empty %s has no result: give it items or an h_init",
                       op->name, options->axes ? "axis" : "input");
    if (shape->has_no_items && op->fold == SP_FOLD_Select && !sp_call_has_labels(call) && !finish->has_fill &&
        sp_types[result->out.type].kind <= SP_KIND_INTEGER)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "%s of an empty %s is NaN, which %s cannot hold: give it a fill", op->name,
                       options->axes ? "axis" : "input", sp_types[result->out.type].name);
    /* Bools are folded as bytes of 0 and 1, whose "and" would otherwise start from 255. */
    if (call->item == SP_TYPE_B8 && op->fold == SP_FOLD_BitAnd && !finish->has_init) {
        finish->has_init = true;
        finish->init_integer = 1;
    }
    return STREAMPOL_OK;
}
