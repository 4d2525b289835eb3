/* Checks and queues the calls on rows that an index names, which a backward needs. */
#include <inttypes.h>

#include "backend/host/host.h"
#include "backend/host/rows.h"
#include "base/error.h"
#include "call/overlap.h"
#include "ops/reduce/run.h"
#include "policy/call_order.h"

/* An array of rows with the output's type, and an index that names one for each row of the output. */
static streampol_status read_rows(const sp_view *out, const streampol_array *array,
                                  const streampol_array *index, const char *role, sp_view *rows,
                                  sp_labels *labels) {
    sp_view named;
    SP_TRY(sp_view_read(array, role, rows));
    SP_TRY(sp_view_read_integers(index, "an index", &named));
    SP_TRY(sp_view_require_device(out, rows, role));
    SP_TRY(sp_view_require_device(out, &named, "an index"));
    if (rows->type != out->type)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "%s must have the output's type", role);
    if (named.count != out->shape[0])
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the index of %s has %" PRId64 " items, and the output %" PRId64 " rows", role,
                       named.count, out->shape[0]);
    if (sp_views_overlap(out, rows) || sp_views_overlap(out, &named))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output overlaps %s or its index", role);
    *labels = sp_view_as_labels(&named);
    return STREAMPOL_OK;
}

static streampol_status read_output(const streampol_array *array, sp_view *out) {
    SP_TRY(sp_view_read(array, "the output", out));
    if (out->ndim != 2)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output must have two dimensions, not %d", out->ndim);
    return sp_view_overlaps_itself(out) ? SP_FAIL(STREAMPOL_ERROR_VALUE, "the output overlaps itself")
                                        : STREAMPOL_OK;
}

/* Leaves `*stream` NULL for a host call that finishes before it returns, and for an empty output. Otherwise
 * the caller goes on to sp_call_order_end. */
static streampol_status begin(const sp_view *out, streampol_stream **stream) {
    const bool finishes_now = !*stream && out->device.device_type == STREAMPOL_DEVICE_CPU;
    SP_TRY(sp_choose_stream(out->device, stream));
    if (finishes_now)
        SP_TRY(sp_host_catch_up(*stream));
    SP_TRY(sp_deferred_collect(*stream));
    if (!finishes_now && out->count > 0)
        return sp_call_order_begin(*stream);
    *stream = NULL;
    return STREAMPOL_OK;
}

static bool has_adjacent_items(const sp_view *view) {
    return view->count == 0 || view->shape[1] == 1 || view->strides[1] == view->item_size;
}

streampol_status streampol_take_rows(const streampol_array *in, const streampol_array *index,
                                     const streampol_array *out, streampol_stream *stream) {
    SP_REQUIRE(in);
    SP_REQUIRE(index);
    SP_REQUIRE(out);
    sp_view from;
    sp_view to;
    sp_labels labels;
    SP_TRY(read_output(out, &to));
    SP_TRY(read_rows(&to, in, index, "the input", &from, &labels));
    if (from.ndim != 2 || from.shape[1] != to.shape[1])
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the input must have the shape (rows, %" PRId64 ")",
                       to.shape[1]);
    if (!has_adjacent_items(&from) || !has_adjacent_items(&to))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the items of a row must be adjacent");
    const sp_row_copies copies = {from.first,      to.first,    labels,        from.shape[0],
                                  from.strides[0], to.shape[0], to.strides[0], to.shape[1] * to.item_size};
    SP_TRY(begin(&to, &stream));
    if (stream)
        return sp_call_order_end(stream, stream->backend->take_rows(stream, &copies));
    return to.count > 0 ? sp_host_take_rows(NULL, &copies) : STREAMPOL_OK;
}

static streampol_status read_side(const sp_view *out, const streampol_array *array,
                                  const streampol_array *index, const char *role, sp_dot_side *side) {
    sp_view rows;
    sp_labels labels;
    SP_TRY(read_rows(out, array, index, role, &rows, &labels));
    if (rows.ndim != 3 || rows.shape[1] != out->shape[1])
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s must have the shape (rows, %" PRId64 ", width)", role,
                       out->shape[1]);
    *side =
        (sp_dot_side){rows.first, rows.shape[0], rows.strides[0], rows.strides[1], rows.strides[2], labels};
    return STREAMPOL_OK;
}

streampol_status streampol_dot_rows(const streampol_array *u, const streampol_array *u_index,
                                    const streampol_array *v, const streampol_array *v_index,
                                    const streampol_array *out, streampol_stream *stream) {
    SP_REQUIRE(u);
    SP_REQUIRE(u_index);
    SP_REQUIRE(v);
    SP_REQUIRE(v_index);
    SP_REQUIRE(out);
    sp_view view;
    SP_TRY(read_output(out, &view));
    if (view.type < SP_TYPE_F16 || view.type > SP_TYPE_F64 || SP_IS_FLOAT8(view.type))
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "products of rows take float16, bfloat16, float32 or float64");
    sp_row_dots dots = {.out = view.first,
                        .pair_stride = view.strides[0],
                        .head_stride = view.strides[1],
                        .pairs = view.shape[0],
                        .heads = view.shape[1],
                        .type = view.type};
    SP_TRY(read_side(&view, u, u_index, "u", &dots.u));
    SP_TRY(read_side(&view, v, v_index, "v", &dots.v));
    if (u->shape[2] != v->shape[2])
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "u and v have the widths %" PRId64 " and %" PRId64, u->shape[2],
                       v->shape[2]);
    dots.width = dots.u.rows > 0 && dots.v.rows > 0 ? u->shape[2] : 0; /* else no row may be read */

    SP_TRY(begin(&view, &stream));
    if (stream)
        return sp_call_order_end(stream, stream->backend->dot_rows(stream, &dots));
    return view.count > 0 ? sp_host_dot_rows(NULL, &dots) : STREAMPOL_OK;
}
