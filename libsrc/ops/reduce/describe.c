/* A plan in words. */
#include <inttypes.h>

#include "backend/device.h"
#include "backend/type_info.h"
#include "base/error.h"
#include "base/writer.h"
#include "ops/reduce/planned.h"

static const char *op_name(const sp_custom *custom, const sp_finish *finish) {
    if (finish->op == SP_OP_SOFTMAX || finish->op == SP_OP_LOG_SOFTMAX)
        return finish->op == SP_OP_SOFTMAX ? "softmax" : "log softmax";
    return custom ? "a custom op" : streampol_op_name((streampol_op)finish->op);
}

static const char *item_name(const sp_custom *custom, sp_type item) {
    return custom && custom->loads ? "what it loads" : sp_types[item].name;
}

/* Outermost first, as shapes are written. */
static void write_layout(sp_writer *text, const char *name, const sp_layout *layout) {
    int64_t extents[STREAMPOL_MAX_DIMS];
    int64_t strides[STREAMPOL_MAX_DIMS];
    for (int i = 0; i < layout->ndim; i++) {
        extents[layout->ndim - 1 - i] = layout->dims[i].extent;
        strides[layout->ndim - 1 - i] = layout->dims[i].stride;
    }
    sp_write(text, "; %s ", name);
    sp_write_shape(text, extents, layout->ndim);
    sp_write(text, " at byte strides ");
    sp_write_shape(text, strides, layout->ndim);
}

static void write_grouped(sp_writer *text, const sp_grouped *grouped, streampol_device device) {
    sp_write(text, "%s", grouped->exact ? "exact " : "");
    for (int i = 0; i < grouped->num_outputs; i++)
        sp_write(text, "%s%s", i > 0 ? ", " : "", op_name(grouped->custom, &grouped->outputs[i].finish));
    sp_write(text, " of %s on %s", item_name(grouped->custom, grouped->item), sp_device_label(device).text);
    if (grouped->grouping == SP_BY_LIST) {
        sp_write(text, "; reduces %" PRId64 " items in %zu arrays", grouped->reduced_count,
                 grouped->num_parts);
    } else {
        write_layout(text, "reduces", &grouped->reduced);
        if (grouped->grouping != SP_BY_AXES)
            sp_write(text, " by %" PRId64 " %s", grouped->groups,
                     grouped->grouping == SP_BY_KEYS ? "keys" : "segments");
        if (grouped->kept_count > 1)
            write_layout(text, "keeps", &grouped->kept);
    }
    sp_write(text, "%s%s%s; kernel: ", grouped->index.first ? "; through an index" : "",
             grouped->companions[SP_WHERE].first ? "; under a mask" : "",
             grouped->companions[SP_WEIGHTS].first ? "; with weights" : "");
    sp_device_planner(device)->write_route(text, grouped);
}

static void write_whole(sp_writer *text, const sp_reduction *whole, streampol_device device) {
    sp_write(text, "%s%s of %s on %s", whole->exact ? "exact " : "", op_name(whole->custom, &whole->finish),
             item_name(whole->custom, whole->item), sp_device_label(device).text);
    write_layout(text, "reduces", &whole->layout);
    sp_write(text, "; kernel: whole array, %s", whole->contiguous ? "contiguous" : "strided");
}

streampol_status streampol_plan_describe(const streampol_plan *plan, char *text, size_t capacity,
                                         size_t *size) {
    SP_REQUIRE(plan);
    sp_writer writer;
    SP_TRY(sp_writer_open(text, capacity, &writer));
    if (plan->kind == SP_PLAN_WHOLE)
        write_whole(&writer, &plan->whole, plan->device);
    else if (plan->kind == SP_PLAN_GROUPED)
        write_grouped(&writer, &plan->grouped, plan->device);
    else if (plan->kind == SP_PLAN_EACH)
        sp_write(&writer, "each of %zu arrays on %s, one after another", plan->each.count,
                 sp_device_label(plan->device).text);
    else
        sp_write(&writer, "no work: the output is empty");
    sp_writer_close(&writer, size);
    return STREAMPOL_OK;
}
