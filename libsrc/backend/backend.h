/* What a back end provides, and the part of a stream and an event that all back ends share.
 * Each back end puts these structs first in its own. Arguments are checked before they get here. */
#ifndef SP_BACKEND_BACKEND_H
#define SP_BACKEND_BACKEND_H

#include <stdbool.h>

#include "backend/deferred.h"
#include "backend/states.h"
#include "base/refcount.h"
#include "base/writer.h"
#include "kernels/custom.h"
#include "kernels/grouped.h"
#include "kernels/row_copies.h"
#include "kernels/row_dots.h"
#include "streampol.h"

typedef struct sp_backend sp_backend;

struct streampol_stream {
    const sp_backend *backend;
    sp_refcount references;
    streampol_device device;
    void *handle;
    bool is_pooled;             /* one of the policy's */
    uint64_t serial;            /* counts those from streampol_stream_create, from 1; 0 if it is wrapped */
    _Atomic uint64_t delay_end; /* about when its delays end, in monotonic microseconds, or 0 */
};

struct streampol_event {
    const sp_backend *backend;
    sp_refcount references;
};

/* A back end's part in planning. It touches no device, so it stands apart from sp_backend, which is to be had
 * only once the driver is open. */
typedef struct sp_planner {
    /* If not, the call is planned like one along an axis. */
    bool (*has_whole_kernel)(const sp_reduction *whole);
    /* Fills in `grouped->routes`. NULL where the back end chooses as it runs. */
    streampol_status (*choose_route)(sp_grouped *grouped);
    /* The way in which it goes about the work, in a few words. */
    void (*write_route)(sp_writer *text, const sp_grouped *grouped);
} sp_planner;

typedef streampol_status (*sp_stream_fn)(streampol_stream *stream, void *data);

/* No entry collects a deferred error: the public functions do. So the library's own waits use these. */
struct sp_backend {
    streampol_status (*device_info)(int32_t device_id, streampol_device_info *info);

    streampol_status (*stream_create)(int32_t device_id, int32_t priority, streampol_stream **stream);
    void (*stream_destroy)(streampol_stream *stream);
    uint64_t (*stream_id)(const streampol_stream *stream);
    streampol_status (*stream_traits)(streampol_stream *stream, uint32_t *traits);
    /* NULL where no profiler would show the name. */
    void (*stream_set_name)(streampol_stream *stream, const char *name);
    streampol_status (*stream_synchronize)(streampol_stream *stream);
    streampol_status (*stream_query)(streampol_stream *stream, int *done);
    /* The event may be another back end's. */
    streampol_status (*stream_wait)(streampol_stream *stream, streampol_event *event);
    /* NULL where the back end runs no host functions. */
    streampol_status (*stream_submit)(streampol_stream *stream, streampol_host_fn function, void *data);
    streampol_status (*stream_delay)(streampol_stream *stream, uint64_t microseconds);
    /* Calls `function` with a stream for `handle`, on the device of `stream`, that lasts for the call and
     * takes no allocation. NULL where streams have no handles. */
    streampol_status (*stream_with_handle)(const streampol_stream *stream, void *handle,
                                           sp_stream_fn function, void *data);

    streampol_status (*event_record)(streampol_stream *stream, streampol_event **event);
    void (*event_destroy)(streampol_event *event);
    streampol_status (*event_synchronize)(streampol_event *event);
    streampol_status (*event_query)(streampol_event *event, int *done);
    /* Calls `wake(data)` once, from any thread, when the event is done or has failed. `wake` may run
     * under a back end's lock, so it must not call a back end, log or block. */
    streampol_status (*event_watch)(streampol_event *event, streampol_host_fn wake, void *data);

    /* Queues the reduction, which need not outlive the call. */
    streampol_status (*reduce)(streampol_stream *stream, const sp_reduction *reduction);
    /* If it fails when it runs, that is the caller's deferred error. `lasting`, unless NULL, gets it too.
     * `scratch` is NULL, or the caller's memory, of the size that measure_scratch gave. */
    streampol_status (*reduce_grouped)(streampol_stream *stream, const sp_grouped *grouped, void *scratch,
                                       sp_lasting_error *lasting);
    /* Queues nothing. NULL where the back end has no use for a caller's memory. */
    streampol_status (*measure_scratch)(int32_t device_id, const sp_grouped *grouped, size_t *bytes);

    /* As streampol_number_ids, of one row at least. The host's stream is idle. */
    streampol_status (*number_ids)(streampol_stream *stream, const sp_labels *ids, int64_t rows,
                                   int64_t *keys, int64_t *count);

    /* These two get at least one result. */
    streampol_status (*take_rows)(streampol_stream *stream, const sp_row_copies *copies);
    streampol_status (*dot_rows)(streampol_stream *stream, const sp_row_dots *dots);

    /* Sets `custom->kernels`, for whichever of `whole` and `grouped` is not NULL. NULL on the host. */
    streampol_status (*prepare_custom)(int32_t device_id, streampol_custom_op *op, const sp_reduction *whole,
                                       const sp_grouped *grouped, sp_custom *custom);

    const sp_states_backend *states;
};

static inline void sp_stream_init(streampol_stream *stream, const sp_backend *backend,
                                  streampol_device device, void *handle) {
    stream->backend = backend;
    atomic_init(&stream->references, 1);
    stream->device = device;
    stream->handle = handle;
    stream->is_pooled = false;
    stream->serial = 0;
    atomic_init(&stream->delay_end, 0);
}

/* Whether a streampol_stream_delay is likely still to hold it up. Asks no back end. */
bool sp_stream_is_delayed(const streampol_stream *stream);

/* Two objects can stand for one CUDA stream. */
static inline bool sp_stream_equal(const streampol_stream *a, const streampol_stream *b) {
    return a == b || (a->handle && a->handle == b->handle && a->device.device_id == b->device.device_id);
}

static inline void sp_event_init(streampol_event *event, const sp_backend *backend) {
    event->backend = backend;
    atomic_init(&event->references, 1);
}

#endif
