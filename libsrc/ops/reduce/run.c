#include "ops/reduce/run.h"

#include <inttypes.h>

#include "backend/device.h"
#include "backend/host/host.h"
#include "base/error.h"
#include "base/log.h"
#include "ops/reduce/each.h"
#include "policy/call_order.h"

typedef struct description {
    char text[400];
} description;

__attribute__((cold, noinline)) static description describe(const streampol_plan *plan) {
    description result;
    (void)streampol_plan_describe(plan, result.text, sizeof result.text, NULL);
    return result;
}

streampol_status sp_plan_run_at(const streampol_plan *plan, streampol_stream *stream) {
    if (plan->kind == SP_PLAN_WHOLE)
        return stream ? stream->backend->reduce(stream, &plan->whole) : sp_host_reduce_now(&plan->whole);
    if (plan->kind == SP_PLAN_GROUPED)
        return stream ? stream->backend->reduce_grouped(stream, &plan->grouped, plan->scratch, NULL)
                      : sp_host_reduce_grouped_now(&plan->grouped);
    for (const streampol_plan *part = sp_each_next(plan, NULL); part; part = sp_each_next(plan, part))
        SP_TRY(sp_plan_run_at(part, stream));
    return STREAMPOL_OK;
}

streampol_status sp_choose_stream(streampol_device device, streampol_stream **stream) {
    if (!*stream)
        SP_TRY(streampol_current_stream(device, stream));
    if (!sp_device_equal((*stream)->device, device))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the arrays are on device %s but the stream is on device %s",
                       sp_device_label(device).text, sp_device_label((*stream)->device).text);
    return STREAMPOL_OK;
}

streampol_status sp_plan_run(const streampol_plan *plan, streampol_stream *stream) {
    const bool finishes_now = !stream && plan->device.device_type == STREAMPOL_DEVICE_CPU;
    SP_TRY(sp_choose_stream(plan->device, &stream));
    SP_LOG(DEBUG, "stream %" PRIu64 ": %s", streampol_stream_id(stream), describe(plan).text);
    if (finishes_now && plan->kind != SP_PLAN_NOTHING)
        SP_TRY(sp_host_catch_up(stream));
    SP_TRY(sp_deferred_collect(stream));
    if (finishes_now || plan->kind == SP_PLAN_NOTHING)
        return sp_plan_run_at(plan, NULL);
    SP_TRY(sp_call_order_begin(stream));
    return sp_call_order_end(stream, sp_plan_run_at(plan, stream));
}
