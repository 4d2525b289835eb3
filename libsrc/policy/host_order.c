#include "policy/host_order.h"

#include "backend/host/queue.h"
#include "config/config.h"
#include "policy/default_streams.h"
#include "policy/marks.h"
#include "policy/stream_kind.h"

bool sp_host_order_is_on(void) {
    return sp_config_value(SP_SETTING_ORDERING) == STREAMPOL_ORDERING_HOST;
}

/* A function that a host stream runs is in order already, and the marks may be waiting for it. */
static bool waits_for_others(const streampol_stream *stream) {
    return sp_host_order_is_on() && !(sp_stream_is_on_host(stream) && sp_queue_in_job());
}

/* The last stream that this thread has caught up, so that a run of calls on it waits once. */
static _Thread_local struct {
    uint64_t stream_id, awaited_marks;
    bool as_scope;
} caught_up;

/* Sets `awaited` to the number of the last mark that `stream` has waited for, or to 0. */
static streampol_status wait_for_marks(streampol_stream *stream, bool as_scope, uint64_t *awaited) {
    const uint64_t latest = sp_marks_latest();
    *awaited = 0;
    if (latest == 0 || !sp_stream_is_usable(stream))
        return STREAMPOL_OK;
    const uint64_t id = streampol_stream_id(stream);
    if (caught_up.stream_id != id || caught_up.awaited_marks != latest || caught_up.as_scope < as_scope) {
        SP_TRY(sp_marks_wait(stream, as_scope));
        caught_up.stream_id = id;
        caught_up.awaited_marks = latest;
        caught_up.as_scope = as_scope;
    }
    *awaited = latest;
    return STREAMPOL_OK;
}

streampol_status sp_host_order_catch_up(streampol_stream *stream, bool as_scope) {
    uint64_t awaited;
    return waits_for_others(stream) ? wait_for_marks(stream, as_scope, &awaited) : STREAMPOL_OK;
}

/* Work on the legacy stream, even an event, comes after that of all blocking streams so far, and before all
 * their later work. */
static streampol_status pass_through_legacy(streampol_device gpu) {
    streampol_stream *legacy;
    streampol_event *event = NULL;
    SP_TRY(sp_default_stream(gpu, SP_LEGACY_HANDLE, &legacy));
    if (sp_stream_is_busy(legacy))
        SP_TRY(streampol_stream_record(legacy, &event));
    streampol_event_release(event);
    return STREAMPOL_OK;
}

static streampol_status publish_event(streampol_stream *stream, streampol_event *event, bool ends_scope) {
    sp_others others;
    SP_TRY(sp_open_streams_wait(stream, event, &others));
    if (sp_stream_is_on_host(stream) || sp_stream_is_legacy(stream))
        return STREAMPOL_OK;
    uint32_t traits;
    SP_TRY(streampol_stream_get_traits(stream, &traits));
    if (!(traits & STREAMPOL_STREAM_BLOCKING)) {
        streampol_stream *relay;
        SP_TRY(sp_relay_stream(stream->device, &relay));
        SP_TRY(relay->backend->stream_wait(relay, event));
    }
    return (ends_scope && !others.exist) || others.include_ptds ? pass_through_legacy(stream->device)
                                                                : STREAMPOL_OK;
}

static streampol_status publish(streampol_stream *stream, uint64_t awaited, bool ends_scope) {
    if (!sp_host_order_is_on() || !sp_stream_is_busy(stream))
        return STREAMPOL_OK;
    /* The mark comes first, so a scope that opens meanwhile finds it or is found. */
    streampol_event *event;
    SP_TRY(sp_marks_add(stream, awaited, &event));
    const streampol_status status = publish_event(stream, event, ends_scope);
    streampol_event_release(event);
    return status;
}

streampol_status sp_host_order_publish(streampol_stream *stream) {
    const bool is_caught_up = caught_up.stream_id == streampol_stream_id(stream);
    return publish(stream, is_caught_up ? caught_up.awaited_marks : 0, false);
}

streampol_status sp_host_order_open(streampol_stream *stream, bool replaces_legacy, sp_host_order *order) {
    order->publishes = true;
    if (!waits_for_others(stream))
        return STREAMPOL_OK;
    bool is_alone;
    SP_TRY(sp_open_streams_add(stream, &order->entry, &is_alone));
    streampol_status status = wait_for_marks(stream, true, &order->awaited_marks);
    if (status == STREAMPOL_OK && replaces_legacy && is_alone && !sp_stream_is_on_host(stream))
        status = pass_through_legacy(stream->device);
    if (status != STREAMPOL_OK)
        sp_open_streams_remove(order->entry);
    return status;
}

streampol_status sp_host_order_close(streampol_stream *stream, const sp_host_order *order) {
    if (order->entry)
        sp_open_streams_remove(order->entry);
    return stream && order->publishes ? publish(stream, order->awaited_marks, true) : STREAMPOL_OK;
}

void sp_host_order_forget(void) {
    sp_marks_forget();
    sp_open_streams_forget_visitors();
}
