#include "ops/accumulator/shards.h"

#include <stdio.h>
#include <stdlib.h>

#include "backend/host/host.h"
#include "base/error.h"
#include "policy/call_order.h"

streampol_status sp_site_choose(streampol_device device, streampol_stream *stream, sp_site *site) {
    *site = (sp_site){device, stream};
    if (!stream)
        SP_TRY(streampol_current_stream(device, &stream));
    if (!site->stream && device.device_type == STREAMPOL_DEVICE_CPU)
        return sp_host_catch_up(stream);
    if (!sp_device_equal(stream->device, device))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the array is on device %s but the stream is on device %s",
                       sp_device_label(device).text, sp_device_label(stream->device).text);
    uint32_t traits;
    SP_TRY(streampol_stream_get_traits(stream, &traits));
    if (traits & STREAMPOL_STREAM_CAPTURING)
        return SP_FAIL(STREAMPOL_ERROR_STATE, "an accumulator's work cannot be captured in a CUDA graph");
    site->stream = stream;
    return sp_call_order_begin(stream);
}

/* A shard lets go of a thing before that is freed, so that a child forked in between can destroy it. */
static void forget_last_use(sp_shard *shard) {
    streampol_event *last_use = shard->last_use;
    shard->last_use = NULL;
    streampol_event_release(last_use);
}

void sp_accumulator_refuse(streampol_accumulator *self, streampol_status status, const char *reason) {
    if (self->refusal.status != STREAMPOL_OK)
        return;
    (void)snprintf(self->refusal.reason, sizeof self->refusal.reason, "%s", reason);
    self->refusal.status = status;
}

streampol_status sp_accumulator_lock(streampol_accumulator *self, bool needs_idle_host) {
    sp_shard *host = &self->shards[0];
    pthread_mutex_lock(&self->lock);
    while (needs_idle_host && host->last_use) {
        streampol_event *pending = host->last_use;
        streampol_event_retain(pending);
        pthread_mutex_unlock(&self->lock);
        const streampol_status status = pending->backend->event_synchronize(pending);
        if (status == STREAMPOL_OK) {
            pthread_mutex_lock(&self->lock);
            if (host->last_use == pending)
                forget_last_use(host);
        }
        streampol_event_release(pending);
        SP_TRY(status);
    }
    if (self->refusal.status == STREAMPOL_OK)
        return STREAMPOL_OK;
    pthread_mutex_unlock(&self->lock);
    return SP_FAIL(self->refusal.status, "the accumulator cannot be used, because %s", self->refusal.reason);
}

static streampol_status wait_for(sp_shard *shard) {
    if (shard->last_use)
        SP_TRY(shard->last_use->backend->event_synchronize(shard->last_use));
    forget_last_use(shard);
    return STREAMPOL_OK;
}

streampol_status sp_shard_create(sp_shard *shard, int64_t count, sp_site site) {
    shard->device = site.device;
    shard->backend = site.stream ? site.stream->backend->states : &sp_host_states_backend;
    return shard->backend->create(site.stream, count, &shard->states);
}

streampol_status sp_shard_enter(streampol_accumulator *self, sp_site site, sp_shard **shard) {
    sp_shard *own =
        &self->shards[site.device.device_type == STREAMPOL_DEVICE_CPU ? 0 : 1 + site.device.device_id];
    *shard = own;
    if (!own->states)
        return sp_shard_create(own, self->count > 0 ? self->count : 1, site);
    if (!site.stream)
        return wait_for(own);
    return own->last_use ? streampol_stream_wait_event(site.stream, own->last_use) : STREAMPOL_OK;
}

streampol_status sp_shard_leave(sp_shard *shard, sp_site site, streampol_status status) {
    if (!site.stream)
        return status;
    streampol_event *now = NULL;
    /* The work is queued, so this is no time to fail. Without an event, waiting is what keeps the order. */
    if (streampol_stream_record(site.stream, &now) != STREAMPOL_OK)
        (void)site.stream->backend->stream_synchronize(site.stream);
    forget_last_use(shard);
    shard->last_use = now;
    return status;
}

static streampol_status send(sp_shard *shard, int64_t count, sp_shard *into, sp_site site) {
    SP_TRY(wait_for(shard));
    int64_t *on_host = malloc((size_t)count * SP_STATE_BYTES);
    if (!on_host)
        return SP_FAIL_MEMORY("an accumulator's copy on the host");
    streampol_status status =
        shard->backend->download(shard->device.device_id, on_host, shard->states, count);
    if (status == STREAMPOL_OK)
        status = into->backend->merge_from_host(site.stream, into->states, on_host, count);
    free(on_host);
    return status;
}

streampol_status sp_shards_gather(streampol_accumulator *self, sp_shard *into, sp_site site) {
    for (sp_shard *other = self->shards; other < self->shards + SP_SHARDS && self->count > 0; other++) {
        if (other != into && other->states) {
            SP_TRY(send(other, self->count, into, site));
            sp_shard_drop(other);
        }
    }
    return STREAMPOL_OK;
}

void sp_shard_drop(sp_shard *shard) {
    int64_t *states = shard->states;
    shard->states = NULL;
    if (states)
        shard->backend->destroy(shard->device.device_id, states, shard->last_use);
    forget_last_use(shard);
}
