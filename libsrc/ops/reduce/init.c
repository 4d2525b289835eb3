#include "ops/reduce/init.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "kernels/host/cast.h"

static void copy_value(const sp_view *view, sp_finish *finish) {
    double parts[2];
    sp_host_cast(view->type, view->first, SP_TYPE_C128, parts);
    finish->init_real = parts[0];
    finish->init_imag = parts[1];
    if (sp_types[view->type].kind <= SP_KIND_INTEGER) {
        sp_host_cast(view->type, view->first, SP_TYPE_U64, &finish->init_integer);
        finish->init_is_negative = parts[0] < 0;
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

streampol_status sp_init_check_place(const sp_view *number, const char *role) {
    if (number->device.device_type != STREAMPOL_DEVICE_CPU)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must be on the host, not on a GPU", role);
    if (number->count != 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must have one item, not %" PRId64, role, number->count);
    return STREAMPOL_OK;
}

streampol_status sp_init_read(const streampol_array *h_init, const sp_op_info *op, sp_type item, sp_type out,
                              sp_finish *finish) {
    sp_view view;
    SP_TRY(sp_view_read(h_init, "h_init", &view));
    SP_TRY(sp_init_check_place(&view, "h_init"));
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

/* Whether a float or complex type holds it, with rounding. */
static bool is_in_range(double part, sp_type type) {
    enum { LARGEST_E4M3 = 448 }; /* it has no infinity */
    double rounded[2];
    double back[2];
    sp_host_cast(SP_TYPE_F64, &part, type, rounded);
    sp_host_cast(type, rounded, SP_TYPE_C128, back);
    return type == SP_TYPE_E4M3 ? !(fabs(part) > LARGEST_E4M3) : isfinite(back[0]) || !isfinite(part);
}

streampol_status sp_init_read_fill(const streampol_array *fill, const sp_op_info *op, sp_type out,
                                   void *item) {
    sp_view view;
    sp_finish value = {0};
    SP_TRY(sp_view_read(fill, "fill", &view));
    SP_TRY(sp_init_check_place(&view, "fill"));
    copy_value(&view, &value);
    bool fits = value.init_imag == 0 || sp_types[out].kind == SP_KIND_COMPLEX;
    const bool wants_integer = sp_types[out].kind <= SP_KIND_INTEGER;
    if (wants_integer && sp_types[view.type].kind > SP_KIND_INTEGER) {
        fits = fits && fabs(value.init_real) < 0x1p63 && value.init_real == trunc(value.init_real);
        value.init_integer = fits ? (uint64_t)(int64_t)value.init_real : 0;
        value.init_is_negative = value.init_real < 0;
    }
    if (!fits || !(wants_integer ? init_fits(&value, out)
                                 : is_in_range(value.init_real, out) && is_in_range(value.init_imag, out)))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "fill is %s%g, which the %s output of %s cannot hold",
                       value.init_imag != 0 ? "complex, with the real part " : "", value.init_real,
                       sp_types[out].name, op->name);
    if (wants_integer)
        sp_host_cast(SP_TYPE_U64, &value.init_integer, out, item);
    else
        sp_host_cast(view.type, view.first, out, item);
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
