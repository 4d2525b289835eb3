/* Host streams and events: a stream is a queue, and an event is a position in one. */
#include "backend/host/host.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backend/checks.h"
#include "backend/host/grouped.h"
#include "backend/host/ids.h"
#include "backend/host/queue.h"
#include "backend/host/reduce.h"
#include "backend/host/rows.h"
#include "backend/selection.h"
#include "base/error.h"
#include "kernels/host/grouped/routes.h"

typedef struct host_stream {
    streampol_stream base;
    sp_queue *queue;
    uint64_t id;
} host_stream;

typedef struct host_event {
    streampol_event base;
    sp_queue *queue;
    uint64_t position;
} host_event;

static sp_queue *queue_of(streampol_stream *stream) {
    return ((host_stream *)stream)->queue;
}

static streampol_status device_info(int32_t device_id, streampol_device_info *info) {
    (void)device_id;
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    (void)snprintf(info->name, sizeof info->name, "host");
    (void)snprintf(info->architecture, sizeof info->architecture, "%s", settings->simd);
    info->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    info->processors = settings->threads;
    return STREAMPOL_OK;
}

static streampol_status stream_create(int32_t device_id, int32_t priority, streampol_stream **stream) {
    static _Atomic uint64_t streams_made;
    (void)priority;
    sp_queue *queue;
    SP_TRY(sp_queue_create(&queue));
    host_stream *made = malloc(sizeof *made);
    if (!made) {
        sp_queue_release(queue);
        return SP_FAIL_MEMORY("a stream");
    }
    sp_stream_init(&made->base, &sp_host_backend, (streampol_device){STREAMPOL_DEVICE_CPU, device_id}, NULL);
    made->queue = queue;
    /* Even, because CUDA streams have the odd ids. */
    made->id = 2 * (atomic_fetch_add(&streams_made, 1) + 1);
    *stream = &made->base;
    return STREAMPOL_OK;
}

static void stream_destroy(streampol_stream *stream) {
    sp_queue_release(queue_of(stream));
    free(stream);
}

static uint64_t stream_id(const streampol_stream *stream) {
    return ((const host_stream *)stream)->id;
}

static streampol_status stream_traits(streampol_stream *stream, uint32_t *traits) {
    (void)stream;
    *traits = 0;
    return STREAMPOL_OK;
}

static streampol_status stream_synchronize(streampol_stream *stream) {
    return sp_queue_wait(queue_of(stream), sp_queue_position(queue_of(stream)));
}

static streampol_status stream_query(streampol_stream *stream, int *done) {
    *done = sp_queue_reached(queue_of(stream), sp_queue_position(queue_of(stream)));
    return STREAMPOL_OK;
}

static void run_wait(void *data) {
    streampol_event *event = *(streampol_event **)data;
    /* A failed GPU ends the wait too. Its error goes to whoever next uses that GPU. */
    (void)event->backend->event_synchronize(event);
    streampol_event_release(event);
}

static streampol_status stream_wait(streampol_stream *stream, streampol_event *event) {
    int done;
    SP_TRY(event->backend->event_query(event, &done));
    if (done)
        return STREAMPOL_OK;
    streampol_event_retain(event);
    streampol_status status = sp_queue_push(queue_of(stream), run_wait, (void *)&event, sizeof(void *));
    if (status != STREAMPOL_OK)
        streampol_event_release(event);
    return status;
}

typedef struct call_job {
    streampol_host_fn function;
    void *user_data;
} call_job;

static void run_call(void *data) {
    const call_job *call = data;
    call->function(call->user_data);
    sp_error_owner_release_threads(); /* the next function on this thread may be anybody's */
}

static streampol_status stream_submit(streampol_stream *stream, streampol_host_fn function, void *data) {
    call_job call = {function, data};
    return sp_queue_push(queue_of(stream), run_call, &call, sizeof call);
}

static void run_delay(void *data) {
    while (nanosleep(data, data) != 0 && errno == EINTR) {
    }
}

static streampol_status stream_delay(streampol_stream *stream, uint64_t microseconds) {
    struct timespec delay = {(time_t)(microseconds / 1000000), (long)(microseconds % 1000000) * 1000};
    return sp_queue_push(queue_of(stream), run_delay, &delay, sizeof delay);
}

static streampol_status event_record(streampol_stream *stream, streampol_event **event) {
    host_event *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("an event");
    sp_event_init(&made->base, &sp_host_backend);
    made->queue = sp_queue_retain(queue_of(stream));
    made->position = sp_queue_position(made->queue);
    *event = &made->base;
    return STREAMPOL_OK;
}

static void event_destroy(streampol_event *event) {
    sp_queue_release(((host_event *)event)->queue);
    free(event);
}

static streampol_status event_synchronize(streampol_event *event) {
    const host_event *self = (host_event *)event;
    return sp_queue_wait(self->queue, self->position);
}

static streampol_status event_query(streampol_event *event, int *done) {
    const host_event *self = (host_event *)event;
    *done = sp_queue_reached(self->queue, self->position);
    return STREAMPOL_OK;
}

static streampol_status event_watch(streampol_event *event, streampol_host_fn wake, void *data) {
    const host_event *self = (host_event *)event;
    return sp_queue_watch(self->queue, self->position, wake, data);
}

typedef struct reduce_job {
    const sp_host_settings *settings;
    sp_reduction reduction;
} reduce_job;
static_assert(sizeof(reduce_job) <= SP_JOB_CAPACITY, "a reduction must fit in a job");

static void run_reduce(void *data) {
    const reduce_job *job = data;
    sp_host_reduce(job->settings, &job->reduction);
}

static streampol_status reduce(streampol_stream *stream, const sp_reduction *reduction) {
    reduce_job job = {.reduction = *reduction};
    SP_TRY(sp_host_get_settings(&job.settings));
    return sp_queue_push(queue_of(stream), run_reduce, &job, sizeof job);
}

/* A copy of a plan, followed by what it points to: its parts and their dimensions, its custom op or its
 * quantiles. */
typedef struct grouped_job {
    const sp_host_settings *settings;
    sp_report *report; /* held */
    sp_grouped plan;
} grouped_job;

static void run_grouped(void *data) {
    grouped_job *job = *(grouped_job **)data;
    if (sp_host_reduce_grouped(job->settings, &job->plan) != STREAMPOL_OK) {
        sp_host_spoil(&job->plan);
        sp_report_fail(job->report);
    }
    sp_report_release(job->report);
    free(job);
}

static streampol_status push_grouped(streampol_stream *stream, const sp_grouped *grouped, sp_report *report) {
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    const size_t part_bytes = grouped->num_parts * sizeof(sp_part);
    const size_t dim_bytes = grouped->num_part_dims * sizeof(sp_dim);
    const size_t custom_bytes = grouped->custom ? sizeof(sp_custom) : 0; /* it has no parts */
    const sp_quantiles *quantiles = &grouped->quantiles;
    const size_t quantile_bytes = quantiles->several ? (size_t)quantiles->count * sizeof(sp_quantile) : 0;
    grouped_job *job = malloc(sizeof *job + part_bytes + dim_bytes + custom_bytes + quantile_bytes);
    if (!job)
        return SP_FAIL_MEMORY("a stream's work");
    job->settings = settings;
    job->report = report;
    memcpy(&job->plan, grouped, sp_grouped_size(grouped));
    if (grouped->custom)
        job->plan.custom = memcpy(job + 1, grouped->custom, custom_bytes);
    if (quantiles->several)
        job->plan.quantiles.several = memcpy(job + 1, quantiles->several, quantile_bytes);
    if (grouped->num_parts > 0) {
        job->plan.parts = memcpy(job + 1, grouped->parts, part_bytes);
        job->plan.part_dims = memcpy((char *)(job + 1) + part_bytes, grouped->part_dims, dim_bytes);
    }
    sp_report_hold(report);
    const streampol_status status =
        sp_queue_push(queue_of(stream), run_grouped, (void *)&job, sizeof(void *));
    if (status != STREAMPOL_OK) {
        sp_report_release(report);
        free(job);
    }
    return status;
}

/* With no labels it has a report too, because it may run short of memory. */
static streampol_status reduce_grouped(streampol_stream *stream, const sp_grouped *grouped, void *scratch,
                                       sp_lasting_error *lasting) {
    (void)scratch;
    sp_report *report;
    SP_TRY(sp_report_open(&(sp_report_request){stream, stream_id(stream), lasting, NULL}, &report));
    const streampol_status status = push_grouped(stream, grouped, report);
    if (status == STREAMPOL_OK && sp_has_checks(grouped))
        (void)sp_report_follow(report, stream); /* a caller that saw a failure might free the arrays */
    sp_report_release(report);
    return status;
}

streampol_status sp_host_catch_up(streampol_stream *stream) {
    /* A job is already in its stream's order, and `stream` may be waiting for that very job. */
    return sp_queue_in_job() ? STREAMPOL_OK : stream_synchronize(stream);
}

streampol_status sp_host_reduce_now(const sp_reduction *reduction) {
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    sp_host_reduce(settings, reduction);
    return STREAMPOL_OK;
}

streampol_status sp_host_reduce_grouped_now(const sp_grouped *grouped) {
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    return sp_host_reduce_grouped(settings, grouped);
}

streampol_status sp_host_queue_or_run(streampol_stream *stream, sp_job_fn run, void *data, size_t size) {
    if (stream)
        return sp_queue_push(queue_of(stream), run, data, size);
    run(data);
    return STREAMPOL_OK;
}

static bool has_whole_kernel(const sp_reduction *whole) {
    return !whole->exact;
}

static void write_route(sp_writer *text, const sp_grouped *grouped) {
    sp_grouped folds;
    sp_without_selections(grouped, &folds);
    uint32_t outputs = sp_all_outputs(&folds);
    if (grouped->custom)
        sp_write(text, "the op's host functions");
    else if (outputs != 0)
        sp_write(text, "%s",
                 folds.exact ? "exact sums in strips" : sp_host_choose_route(&folds, &outputs)->name);
    if (sp_has_selections(grouped))
        sp_write(text, "%sselection", outputs != 0 ? "; then " : "");
}

const sp_planner sp_host_planner = {.has_whole_kernel = has_whole_kernel, .write_route = write_route};

const sp_backend sp_host_backend = {
    .device_info = device_info,
    .stream_create = stream_create,
    .stream_destroy = stream_destroy,
    .stream_id = stream_id,
    .stream_traits = stream_traits,
    .stream_synchronize = stream_synchronize,
    .stream_query = stream_query,
    .stream_wait = stream_wait,
    .stream_submit = stream_submit,
    .stream_delay = stream_delay,
    .event_record = event_record,
    .event_destroy = event_destroy,
    .event_synchronize = event_synchronize,
    .event_query = event_query,
    .event_watch = event_watch,
    .reduce = reduce,
    .reduce_grouped = reduce_grouped,
    .number_ids = sp_host_number_ids,
    .take_rows = sp_host_take_rows,
    .dot_rows = sp_host_dot_rows,
    .states = &sp_host_states_backend,
};
