/* An accumulator's states on the host. */
#include "backend/states.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "backend/host/host.h"
#include "base/error.h"
#include "kernels/host/exact/sums.h"

typedef struct transfer {
    int64_t *to;
    const int64_t *from;
    int64_t count;
} transfer;

typedef struct rounding {
    const int64_t *states;
    int64_t count;
    sp_finish finish;
    sp_layout layout;
} rounding;
static_assert(sizeof(rounding) <= SP_JOB_CAPACITY, "a rounding must fit in a job");

static streampol_status create(streampol_stream *stream, int64_t count, int64_t **states) {
    (void)stream;
    *states = calloc((size_t)count, SP_STATE_BYTES);
    return *states ? STREAMPOL_OK : SP_FAIL_MEMORY("an accumulator");
}

static void destroy(int32_t device_id, int64_t *states, streampol_event *last_use) {
    (void)device_id;
    if (last_use && last_use->backend->event_watch(last_use, free, states) == STREAMPOL_OK)
        return;
    if (!last_use || last_use->backend->event_synchronize(last_use) == STREAMPOL_OK)
        free(states);
}

static void run_merge(void *data) {
    const transfer *job = data;
    sp_exact_merge_states(job->to, job->from, job->count);
}

static streampol_status merge(streampol_stream *stream, int64_t *into, const int64_t *from, int64_t count) {
    return sp_host_queue_or_run(stream, run_merge, &(transfer){into, from, count}, sizeof(transfer));
}

static void run_merge_and_free(void *data) {
    run_merge(data);
    free((void *)((const transfer *)data)->from);
}

static streampol_status merge_from_host(streampol_stream *stream, int64_t *into, const int64_t *from,
                                        int64_t count) {
    if (!stream)
        return merge(NULL, into, from, count);
    int64_t *kept;
    SP_TRY(create(NULL, count, &kept));
    memcpy(kept, from, (size_t)count * SP_STATE_BYTES);
    const streampol_status status =
        sp_host_queue_or_run(stream, run_merge_and_free, &(transfer){into, kept, count}, sizeof(transfer));
    if (status != STREAMPOL_OK)
        free(kept);
    return status;
}

static void run_copy(void *data) {
    const transfer *job = data;
    memcpy(job->to, job->from, (size_t)job->count * SP_STATE_BYTES);
}

static streampol_status copy(streampol_stream *stream, int64_t *to, const int64_t *from, int64_t count) {
    return sp_host_queue_or_run(stream, run_copy, &(transfer){to, from, count}, sizeof(transfer));
}

static streampol_status download(int32_t device_id, int64_t *to, const int64_t *from, int64_t count) {
    (void)device_id;
    return copy(NULL, to, from, count);
}

static void run_finish(void *data) {
    const rounding *job = data;
    sp_exact_finish_states(job->states, job->count, &job->finish, &job->layout);
}

static streampol_status finish_each(streampol_stream *stream, const int64_t *states, int64_t count,
                                    const sp_finish *finish, const sp_layout *layout) {
    return sp_host_queue_or_run(stream, run_finish, &(rounding){states, count, *finish, *layout},
                                sizeof(rounding));
}

const sp_states_backend sp_host_states_backend = {create, destroy,  merge,      merge_from_host,
                                                  copy,   download, finish_each};
