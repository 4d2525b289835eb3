#include "ops/reduce/init.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"

typedef union scalar {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32[2];
    double f64[2];
} scalar;

static uint64_t integer_bits(sp_type type, const scalar *value) {
    switch (type) {
    case SP_TYPE_B8: return value->u8 != 0;
    case SP_TYPE_I8: return (uint64_t)value->i8;
    case SP_TYPE_I16: return (uint64_t)value->i16;
    case SP_TYPE_I32: return (uint64_t)value->i32;
    case SP_TYPE_U8: return value->u8;
    case SP_TYPE_U16: return value->u16;
    case SP_TYPE_U32: return value->u32;
    default: return value->u64;
    }
}

static double widen_16_bit_float(int bits, int fraction_bits) {
    int all_ones = 0x7fff >> fraction_bits;
    int field = (bits >> fraction_bits) & all_ones;
    int fraction = bits & ((1 << fraction_bits) - 1);
    double magnitude;
    if (field == all_ones)
        magnitude = fraction ? NAN : INFINITY;
    else if (field == 0)
        magnitude = ldexp(fraction, 1 - (all_ones / 2) - fraction_bits);
    else
        magnitude = ldexp(fraction + (1 << fraction_bits), field - (all_ones / 2) - fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static void copy_value(const sp_view *view, sp_finish *finish) {
    scalar value = {.f64 = {0, 0}};
    memcpy(&value, view->first, sp_types[view->type].size);
    if (sp_types[view->type].kind <= SP_KIND_INTEGER) {
        uint64_t bits = integer_bits(view->type, &value);
        finish->init_integer = bits;
        finish->init_is_negative = sp_type_is_signed_integer(view->type) && (int64_t)bits < 0;
        finish->init_real = finish->init_is_negative ? (double)(int64_t)bits : (double)bits;
    } else if (view->type == SP_TYPE_F16 || view->type == SP_TYPE_BF16) {
        finish->init_real = widen_16_bit_float(value.u16, view->type == SP_TYPE_F16 ? 10 : 7);
    } else if (view->type == SP_TYPE_F32 || view->type == SP_TYPE_C64) {
        finish->init_real = value.f32[0];
        finish->init_imag = value.f32[1];
    } else {
        finish->init_real = value.f64[0];
        finish->init_imag = value.f64[1];
    }
    finish->has_init = true;
}

/* The last kind of value that the op's finish can join. */
static sp_kind last_init_kind(const sp_op_info *op, sp_type item, sp_type out) {
    sp_kind items = sp_types[item].kind > SP_KIND_INTEGER ? sp_types[item].kind : SP_KIND_INTEGER;
    if (op->result == SP_RESULT_TRUTH)
        return SP_KIND_COMPLEX;
    if (op->result == SP_RESULT_COUNT || op->last_kind == SP_KIND_INTEGER)
        return SP_KIND_INTEGER;
    if (op->result != SP_RESULT_INDEX && items == SP_KIND_INTEGER && sp_types[out].kind >= SP_KIND_FLOAT)
        return SP_KIND_FLOAT;
    return items;
}

static bool init_fits(const sp_finish *finish, sp_type type) {
    if (finish->init_is_negative)
        return sp_type_is_signed_integer(type) && ~finish->init_integer <= sp_type_largest(type);
    return finish->init_integer <= sp_type_largest(type);
}

streampol_status sp_init_check_place(const sp_view *h_init) {
    if (h_init->device.device_type != STREAMPOL_DEVICE_CPU)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "h_init must be on the host, not on a GPU");
    if (h_init->count != 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "h_init must have one item, not %" PRId64, h_init->count);
    return STREAMPOL_OK;
}

streampol_status sp_init_read(const streampol_array *h_init, const sp_op_info *op, sp_type item, sp_type out,
                              sp_finish *finish) {
    sp_view view;
    SP_TRY(sp_view_read(h_init, "h_init", &view));
    SP_TRY(sp_init_check_place(&view));
    if (sp_types[view.type].kind > last_init_kind(op, item, out))
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "h_init is %s, a kind of value that cannot join %s of %s into %s",
                       sp_types[view.type].name, op->name, sp_types[item].name, sp_types[out].name);
    copy_value(&view, finish);

    bool joins_result = op->result != SP_RESULT_INDEX && op->result != SP_RESULT_TRUTH;
    if (joins_result && sp_types[out].kind <= SP_KIND_INTEGER && !init_fits(finish, out))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "h_init is %s%" PRIu64 ", which does not fit the %s output",
                       finish->init_is_negative ? "-" : "",
                       finish->init_is_negative ? 0 - finish->init_integer : finish->init_integer,
                       sp_types[out].name);
    return STREAMPOL_OK;
}

void sp_init_identity(sp_fold fold, sp_type item, sp_finish *finish) {
    if (fold != SP_FOLD_Min && fold != SP_FOLD_Max && fold != SP_FOLD_BitAnd)
        return;
    const sp_type out = (sp_type)finish->out_type;
    finish->init_is_identity = true;
    finish->init_real = fold == SP_FOLD_Min ? INFINITY : -INFINITY;
    finish->init_imag = finish->init_real;
    if (fold == SP_FOLD_BitAnd) {
        finish->init_is_negative = sp_type_is_signed_integer(item);
        finish->init_integer = finish->init_is_negative ? UINT64_MAX : sp_type_largest(item);
    } else if (sp_types[out].kind <= SP_KIND_INTEGER) {
        /* The furthest value that both types hold. */
        uint64_t largest = sp_type_largest(sp_type_largest(out) < sp_type_largest(item) ? out : item);
        finish->init_is_negative =
            fold == SP_FOLD_Max && sp_type_is_signed_integer(item) && sp_type_is_signed_integer(out);
        uint64_t lowest = finish->init_is_negative ? ~largest : 0;
        finish->init_integer = fold == SP_FOLD_Min ? largest : lowest;
    }
}
