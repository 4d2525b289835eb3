#include "call/op_info.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

static const sp_op_info ops[] = {
    [STREAMPOL_OP_SUM] = {"sum", SP_FOLD_Sum, SP_RESULT_WIDENED, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_PROD] = {"prod", SP_FOLD_Prod, SP_RESULT_WIDENED, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_MIN] = {"min", SP_FOLD_Min, SP_RESULT_SAME, SP_KIND_COMPLEX, true},
    [STREAMPOL_OP_MAX] = {"max", SP_FOLD_Max, SP_RESULT_SAME, SP_KIND_COMPLEX, true},
    [STREAMPOL_OP_ARGMIN] = {"argmin", SP_FOLD_ArgMin, SP_RESULT_INDEX, SP_KIND_COMPLEX, true},
    [STREAMPOL_OP_ARGMAX] = {"argmax", SP_FOLD_ArgMax, SP_RESULT_INDEX, SP_KIND_COMPLEX, true},
    [STREAMPOL_OP_MEAN] = {"mean", SP_FOLD_Sum, SP_RESULT_FRACTIONAL, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_VAR] = {"var", SP_FOLD_Moments, SP_RESULT_MAGNITUDE, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_STD] = {"std", SP_FOLD_Moments, SP_RESULT_MAGNITUDE, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_NORM1] = {"norm1", SP_FOLD_Norm1, SP_RESULT_MAGNITUDE, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_NORM2] = {"norm2", SP_FOLD_Norm2, SP_RESULT_MAGNITUDE, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_LOGSUMEXP] = {"logsumexp", SP_FOLD_LogSumExp, SP_RESULT_FRACTIONAL, SP_KIND_FLOAT, false},
    [STREAMPOL_OP_ANY] = {"any", SP_FOLD_Nonzero, SP_RESULT_TRUTH, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_ALL] = {"all", SP_FOLD_Nonzero, SP_RESULT_TRUTH, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_COUNT_NONZERO] = {"count_nonzero", SP_FOLD_Nonzero, SP_RESULT_COUNT, SP_KIND_COMPLEX,
                                    false},
    [STREAMPOL_OP_BIT_AND] = {"bit_and", SP_FOLD_BitAnd, SP_RESULT_SAME, SP_KIND_INTEGER, false},
    [STREAMPOL_OP_BIT_OR] = {"bit_or", SP_FOLD_BitOr, SP_RESULT_SAME, SP_KIND_INTEGER, false},
    [STREAMPOL_OP_BIT_XOR] = {"bit_xor", SP_FOLD_BitXor, SP_RESULT_SAME, SP_KIND_INTEGER, false},
    [STREAMPOL_OP_COUNT] = {"count", SP_FOLD_Nonzero, SP_RESULT_COUNT, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_ABSMAX] = {"absmax", SP_FOLD_AbsMax, SP_RESULT_MAGNITUDE, SP_KIND_COMPLEX, false},
    [STREAMPOL_OP_MEDIAN] = {"median", SP_FOLD_Select, SP_RESULT_FRACTIONAL, SP_KIND_FLOAT, false},
    [STREAMPOL_OP_QUANTILE] = {"quantile", SP_FOLD_Select, SP_RESULT_FRACTIONAL, SP_KIND_FLOAT, false},
};
enum { NUM_OPS = sizeof ops / sizeof *ops };

streampol_status sp_op_lookup(streampol_op op, const sp_op_info **info) {
    if ((unsigned)op >= NUM_OPS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "unknown op %d: this streampol has ops 0 to %d", (int)op,
                       NUM_OPS - 1);
    *info = &ops[op];
    return STREAMPOL_OK;
}

const sp_op_info sp_quantile_of_items = {"quantile", SP_FOLD_Select, SP_RESULT_SAME, SP_KIND_FLOAT, false};

static sp_type result_type(sp_result_rule rule, sp_type item) {
    bool is_whole = sp_types[item].kind <= SP_KIND_INTEGER;
    if (SP_IS_FLOAT8(item) && rule != SP_RESULT_SAME)
        item = SP_TYPE_F32;
    switch (rule) {
    case SP_RESULT_WIDENED:
        if (!is_whole)
            return item;
        return sp_types[item].dtype.code == STREAMPOL_DTYPE_UINT ? SP_TYPE_U64 : SP_TYPE_I64;
    case SP_RESULT_SAME: return item;
    case SP_RESULT_FRACTIONAL: return is_whole ? SP_TYPE_F64 : item;
    case SP_RESULT_MAGNITUDE:
        if (item == SP_TYPE_C64)
            return SP_TYPE_F32;
        return is_whole || item == SP_TYPE_C128 ? SP_TYPE_F64 : item;
    case SP_RESULT_TRUTH: return SP_TYPE_B8;
    default: return SP_TYPE_I64;
    }
}

streampol_status sp_op_result_type(const sp_op_info *op, sp_type item, sp_type *result) {
    if (sp_types[item].kind > op->last_kind)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s takes %s, not %s", op->name,
                       op->last_kind == SP_KIND_INTEGER ? "bool and integer types" : "real types",
                       sp_types[item].name);
    *result = result_type(op->result, item);
    return STREAMPOL_OK;
}

sp_type sp_op_value_type(const sp_op_info *op, sp_type item, sp_type out) {
    if (sp_types[item].kind <= SP_KIND_INTEGER) {
        /* The other integer folds are exact whatever the output, but a product would wrap. */
        if (op->fold == SP_FOLD_Prod && sp_types[out].kind >= SP_KIND_FLOAT)
            return SP_TYPE_F64;
        return item == SP_TYPE_B8 ? SP_TYPE_U8 : item;
    }
    /* Prod always multiplies in float64, and the folds that compare or count round nothing. */
    bool rounds =
        op->fold == SP_FOLD_Sum || op->result == SP_RESULT_FRACTIONAL || op->result == SP_RESULT_MAGNITUDE;
    bool widens = rounds && (out == SP_TYPE_F64 || out == SP_TYPE_C128);
    if (sp_types[item].kind == SP_KIND_COMPLEX)
        return widens ? SP_TYPE_C128 : item;
    return widens || item == SP_TYPE_F64 ? SP_TYPE_F64 : SP_TYPE_F32;
}

const char *streampol_op_name(streampol_op op) {
    return (unsigned)op < NUM_OPS ? ops[op].name : NULL;
}

streampol_status streampol_op_from_name(const char *name, streampol_op *op) {
    SP_REQUIRE(name);
    SP_REQUIRE(op);
    for (int candidate = 0; candidate < NUM_OPS; candidate++) {
        if (strcmp(name, ops[candidate].name) == 0) {
            *op = (streampol_op)candidate;
            return STREAMPOL_OK;
        }
    }
    sp_set_error("unknown op \"%.64s\"; the ops are %s", name, ops[0].name);
    for (int other = 1; other < NUM_OPS; other++)
        sp_set_error("%s, %s", streampol_last_error(), ops[other].name);
    return STREAMPOL_ERROR_VALUE;
}

streampol_status streampol_result_dtype(streampol_op op, streampol_dtype in, streampol_dtype *result) {
    SP_REQUIRE(result);
    const sp_op_info *info;
    sp_type item;
    sp_type type;
    SP_TRY(sp_op_lookup(op, &info));
    SP_TRY(sp_type_from_dtype(in, "the input", &item));
    SP_TRY(sp_op_result_type(info, item, &type));
    *result = sp_types[type].dtype;
    return STREAMPOL_OK;
}
