#include "backend/cuda/event.h"

#include <pthread.h>
#include <stdlib.h>

#include "backend/cuda/stream.h"
#include "backend/device.h"

/* Recording an event again does not disturb the waits on its last use, so a few are kept for reuse. */
enum { MOST_SPARES = 256 };

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    sp_cuda_event *first;
    int count;
} spares[SP_MAX_CUDA_DEVICES];

static sp_cuda_event *take_spare(const sp_gpu *gpu) {
    pthread_mutex_lock(&spares_lock);
    sp_cuda_event *event = spares[gpu->id].first;
    if (event) {
        spares[gpu->id].first = event->next_spare;
        spares[gpu->id].count--;
    }
    pthread_mutex_unlock(&spares_lock);
    return event;
}

static bool keep_spare(sp_cuda_event *event) {
    pthread_mutex_lock(&spares_lock);
    int32_t id = event->gpu->id;
    bool has_room = spares[id].count < MOST_SPARES;
    if (has_room) {
        event->next_spare = spares[id].first;
        spares[id].first = event;
        spares[id].count++;
    }
    pthread_mutex_unlock(&spares_lock);
    return has_room;
}

static streampol_status obtain(const sp_gpu *gpu, sp_cuda_event **event) {
    *event = take_spare(gpu);
    if (*event)
        return STREAMPOL_OK;
    *event = calloc(1, sizeof **event);
    if (!*event)
        return SP_FAIL_MEMORY("an event");
    (*event)->gpu = gpu;
    streampol_status status = SP_CU(EventCreate, &(*event)->handle, CU_EVENT_DISABLE_TIMING);
    if (status != STREAMPOL_OK)
        free(*event);
    return status;
}

static streampol_status record(streampol_stream *stream, streampol_event **event) {
    static _Atomic uint64_t events_recorded;
    bool is_capturing;
    sp_cuda_event *made;
    uint64_t stream_id = 0;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    if (!is_capturing)
        SP_TRY(sp_cuda_stream_driver_id(stream, &stream_id));
    SP_TRY(obtain(sp_gpu_of(stream), &made));
    sp_event_init(&made->base, stream->backend);
    made->is_captured = is_capturing;
    const uint64_t began = atomic_fetch_add(&events_recorded, 1);
    streampol_status status = SP_CU(EventRecord, made->handle, stream->handle);
    made->place = (sp_cuda_place){stream_id, began, atomic_load(&events_recorded)};
    if (status == STREAMPOL_OK)
        *event = &made->base;
    else
        sp_cuda_event_destroy(&made->base);
    return status;
}

streampol_status sp_cuda_event_record(streampol_stream *stream, streampol_event **event) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, record(stream, event));
}

void sp_cuda_event_destroy(streampol_event *event) {
    sp_cuda_event *self = (sp_cuda_event *)event;
    if (sp_driver_usable()) {
        if (!self->is_captured && keep_spare(self))
            return;
        sp_visit visit;
        if (sp_gpu_enter(self->gpu, &visit) == STREAMPOL_OK) {
            (void)sp_cu.EventDestroy(self->handle);
            sp_gpu_end_visit(&visit);
        }
    }
    free(self);
}

static streampol_status enter_for_progress(const sp_cuda_event *event, sp_visit *visit) {
    if (event->is_captured) /* the driver would refuse too, and ruin the capture */
        return SP_FAIL(STREAMPOL_ERROR_STATE,
                       "the event was recorded while its stream captured a CUDA graph, so it is never done");
    return sp_gpu_enter(event->gpu, visit);
}

streampol_status sp_cuda_event_synchronize(streampol_event *event) {
    const sp_cuda_event *self = (sp_cuda_event *)event;
    sp_visit visit;
    SP_TRY(enter_for_progress(self, &visit));
    return sp_gpu_leave(&visit, SP_CU(EventSynchronize, self->handle));
}

streampol_status sp_cuda_event_query(streampol_event *event, int *done) {
    const sp_cuda_event *self = (sp_cuda_event *)event;
    sp_visit visit;
    SP_TRY(enter_for_progress(self, &visit));
    return sp_gpu_leave(&visit, sp_driver_check_done("cuEventQuery", sp_cu.EventQuery(self->handle), done));
}

static streampol_status enqueue_wait(streampol_stream *stream, streampol_event *event) {
    int done;
    if (event->backend != stream->backend) {
        SP_TRY(event->backend->event_query(event, &done));
        return done ? STREAMPOL_OK
                    : SP_FAIL(STREAMPOL_ERROR_VALUE, "a CUDA stream cannot wait for work on a host stream: "
                                                     "synchronize the host stream first");
    }
    const sp_cuda_event *self = (sp_cuda_event *)event;
    if (self->gpu != sp_gpu_of(stream))
        SP_TRY(sp_gpu_refuse_if_reset(self->gpu));
    bool is_capturing;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    if (!is_capturing || self->is_captured)
        return SP_CU(StreamWaitEvent, stream->handle, self->handle, 0);
    /* The driver would ruin the capture for this, even where the work is long done. */
    SP_TRY(sp_cuda_event_query(event, &done));
    return done ? STREAMPOL_OK
                : SP_FAIL(STREAMPOL_ERROR_STATE, "a CUDA graph cannot wait for work outside its capture: "
                                                 "synchronize that work before the capture begins");
}

streampol_status sp_cuda_stream_wait(streampol_stream *stream, streampol_event *event) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, enqueue_wait(stream, event));
}
