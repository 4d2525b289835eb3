/* What the policy layer needs to know about a stream. */
#ifndef SP_POLICY_STREAM_KIND_H
#define SP_POLICY_STREAM_KIND_H

#include "backend/cuda/cuda.h"
#include "backend/device.h"
#include "base/error.h"

enum { SP_LEGACY_HANDLE = 1, SP_PTDS_HANDLE = 2 };

static inline bool sp_stream_is_legacy(const streampol_stream *stream) {
    return (uintptr_t)stream->handle == SP_LEGACY_HANDLE;
}

static inline bool sp_stream_is_ptds(const streampol_stream *stream) {
    return (uintptr_t)stream->handle == SP_PTDS_HANDLE;
}

static inline bool sp_stream_is_on_host(const streampol_stream *stream) {
    return stream->device.device_type == STREAMPOL_DEVICE_CPU;
}

/* The rest ask the back end. See backend/cuda/cuda.h for these two. */
static inline bool sp_stream_is_usable(const streampol_stream *stream) {
    return sp_stream_is_on_host(stream) || sp_cuda_stream_is_usable(stream);
}

static inline bool sp_stream_is_busy(streampol_stream *stream) {
    int done = 0;
    if (!sp_stream_is_on_host(stream))
        return sp_cuda_stream_is_busy(stream);
    return stream->backend->stream_query(stream, &done) != STREAMPOL_OK || !done;
}

/* A GPU that has failed runs no more work, and its error is for whoever next uses it. It fails every query,
 * so one failure alone does not drop an event. */
static inline bool sp_event_is_pending(streampol_event *event) {
    int done = 0;
    streampol_status status = event->backend->event_query(event, &done);
    if (status != STREAMPOL_OK)
        status = event->backend->event_query(event, &done);
    return status == STREAMPOL_OK && !done;
}

static inline streampol_status sp_stream_is_capturing(streampol_stream *stream, bool *is_capturing) {
    uint32_t traits;
    SP_TRY(streampol_stream_get_traits(stream, &traits));
    *is_capturing = (traits & STREAMPOL_STREAM_CAPTURING) != 0;
    return STREAMPOL_OK;
}

#endif
