/* The public event functions: check the arguments, then call the event's back end. */
#include "backend/backend.h"
#include "base/error.h"

streampol_status streampol_stream_record(streampol_stream *stream, streampol_event **event) {
    SP_REQUIRE(stream);
    SP_REQUIRE(event);
    return stream->backend->event_record(stream, event);
}

streampol_event *streampol_event_retain(streampol_event *event) {
    if (event)
        sp_ref(&event->references);
    return event;
}

void streampol_event_release(streampol_event *event) {
    if (event && sp_unref(&event->references))
        event->backend->event_destroy(event);
}

streampol_status streampol_event_synchronize(streampol_event *event) {
    SP_REQUIRE(event);
    SP_TRY(event->backend->event_synchronize(event));
    return sp_deferred_collect(NULL);
}

streampol_status streampol_event_query(streampol_event *event, int *done) {
    SP_REQUIRE(event);
    SP_REQUIRE(done);
    int is_done;
    SP_TRY(event->backend->event_query(event, &is_done));
    /* Not before, so that a wait which is made of queries neither ends early nor, if cancelled, loses one. */
    if (is_done)
        SP_TRY(sp_deferred_collect(NULL));
    *done = is_done;
    return STREAMPOL_OK;
}
