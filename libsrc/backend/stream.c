/* The public stream functions: check the arguments, then call the stream's back end. */
#include <inttypes.h>

#include "backend/cuda/cuda.h"
#include "backend/device.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

enum { LONGEST_DELAY_MICROSECONDS = 60 * 1000 * 1000 };

streampol_status streampol_stream_create(streampol_device device, int32_t priority,
                                         streampol_stream **stream) {
    SP_REQUIRE(stream);
    const sp_backend *backend;
    SP_TRY(sp_device_resolve(device, &device));
    SP_TRY(sp_device_backend(device, &backend));
    SP_TRY(backend->stream_create(device.device_id, priority, stream));
    sp_deferred_note_new_stream(*stream);
    SP_LOG(INFO, "created stream %" PRIu64 " on %s", streampol_stream_id(*stream),
           sp_device_label(device).text);
    return STREAMPOL_OK;
}

streampol_status streampol_stream_wrap(streampol_device device, void *handle, streampol_stream **stream) {
    SP_REQUIRE(stream);
    if (device.device_type != STREAMPOL_DEVICE_CUDA || device.device_id != -1)
        SP_TRY(sp_device_resolve(device, &device));
    if (device.device_type != STREAMPOL_DEVICE_CUDA)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a CUDA stream cannot run on the host: name a CUDA device");
    return sp_cuda_stream_wrap(device.device_id, handle, stream);
}

streampol_stream *streampol_stream_retain(streampol_stream *stream) {
    if (stream)
        sp_ref(&stream->references);
    return stream;
}

void streampol_stream_release(streampol_stream *stream) {
    if (stream && sp_unref(&stream->references))
        stream->backend->stream_destroy(stream);
}

uint64_t streampol_stream_id(const streampol_stream *stream) {
    return stream ? stream->backend->stream_id(stream) : 0;
}

void *streampol_stream_handle(const streampol_stream *stream) {
    return stream ? stream->handle : NULL;
}

streampol_device streampol_stream_device(const streampol_stream *stream) {
    return stream ? stream->device : (streampol_device){0, 0};
}

streampol_status streampol_stream_get_traits(streampol_stream *stream, uint32_t *traits) {
    SP_REQUIRE(stream);
    SP_REQUIRE(traits);
    return stream->backend->stream_traits(stream, traits);
}

streampol_status streampol_stream_set_name(streampol_stream *stream, const char *name) {
    SP_REQUIRE(stream);
    SP_REQUIRE(name);
    if (stream->backend->stream_set_name)
        stream->backend->stream_set_name(stream, name);
    SP_LOG(INFO, "stream %" PRIu64 " is \"%s\"", streampol_stream_id(stream), name);
    return STREAMPOL_OK;
}

streampol_status streampol_stream_synchronize(streampol_stream *stream) {
    SP_REQUIRE(stream);
    SP_TRY(stream->backend->stream_synchronize(stream));
    return sp_deferred_collect_with_stream(stream);
}

streampol_status streampol_stream_query(streampol_stream *stream, int *done) {
    SP_REQUIRE(stream);
    SP_REQUIRE(done);
    int is_done;
    SP_TRY(stream->backend->stream_query(stream, &is_done));
    SP_TRY(sp_deferred_collect_with_stream(stream));
    *done = is_done;
    return STREAMPOL_OK;
}

streampol_status streampol_stream_wait_event(streampol_stream *stream, streampol_event *event) {
    SP_REQUIRE(stream);
    SP_REQUIRE(event);
    SP_LOG(DEBUG, "stream %" PRIu64 " waits for an event", streampol_stream_id(stream));
    return stream->backend->stream_wait(stream, event);
}

streampol_status streampol_stream_wait_stream(streampol_stream *stream, streampol_stream *other) {
    SP_REQUIRE(stream);
    SP_REQUIRE(other);
    if (sp_stream_equal(stream, other))
        return STREAMPOL_OK;
    SP_LOG(DEBUG, "stream %" PRIu64 " waits for stream %" PRIu64, streampol_stream_id(stream),
           streampol_stream_id(other));
    streampol_event *event;
    SP_TRY(other->backend->event_record(other, &event));
    streampol_status status = stream->backend->stream_wait(stream, event);
    streampol_event_release(event);
    return status;
}

streampol_status streampol_stream_submit(streampol_stream *stream, streampol_host_fn function,
                                         void *user_data) {
    SP_REQUIRE(stream);
    SP_REQUIRE(function);
    if (!stream->backend->stream_submit)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "only a host stream runs functions, and this one is on %s",
                       sp_device_label(stream->device).text);
    return stream->backend->stream_submit(stream, function, user_data);
}

bool sp_stream_is_delayed(const streampol_stream *stream) {
    uint64_t end = atomic_load_explicit(&stream->delay_end, memory_order_relaxed);
    return end != 0 && end > sp_microseconds_now();
}

streampol_status streampol_stream_delay(streampol_stream *stream, uint64_t microseconds) {
    SP_REQUIRE(stream);
    if (microseconds > LONGEST_DELAY_MICROSECONDS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a delay of %" PRIu64 " microseconds is over a minute",
                       microseconds);
    SP_TRY(stream->backend->stream_delay(stream, microseconds));
    uint64_t now = sp_microseconds_now(), end = stream->delay_end;
    stream->delay_end = (end > now ? end : now) + microseconds;
    return STREAMPOL_OK;
}
