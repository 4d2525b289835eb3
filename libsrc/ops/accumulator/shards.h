/* An accumulator keeps a shard of states on each device that it has added on, so adding never moves data.
 * Reading first gathers the shards on one device. All of this needs the accumulator's lock. */
#ifndef SP_OPS_ACCUMULATOR_SHARDS_H
#define SP_OPS_ACCUMULATOR_SHARDS_H

#include <pthread.h>

#include "backend/device.h"

typedef struct sp_shard {
    streampol_device device;
    const sp_states_backend *backend;
    int64_t *states;           /* NULL while it has none */
    streampol_event *last_use; /* NULL if no work is pending */
} sp_shard;

enum { SP_SHARDS = 1 + SP_MAX_CUDA_DEVICES }; /* the host's comes first */

struct streampol_accumulator {
    int32_t ndim;
    int64_t shape[STREAMPOL_MAX_DIMS];
    int64_t count; /* of sums. A shard has room for one even if there are none. */
    pthread_mutex_t lock;
    sp_shard shards[SP_SHARDS];
    struct {
        streampol_status status; /* STREAMPOL_OK while the states can be trusted */
        char reason[256];
    } refusal;
    sp_lasting_error failed_addition;    /* it needs no lock */
    streampol_accumulator *next, **link; /* in the list of forks.c, under its lock */
};

/* Where an accumulator's work runs: on `stream`, or on the host at once if that is NULL. */
typedef struct sp_site {
    streampol_device device;
    streampol_stream *stream;
} sp_site;

/* Applies the rules of streampol_reduce_into to a caller's stream. Needs no lock. */
streampol_status sp_site_choose(streampol_device device, streampol_stream *stream, sp_site *site);

/* For states that are no longer right: from here on, every call that would use them fails with `status`
 * and a copy of `reason`. The first refusal stays. */
void sp_accumulator_refuse(streampol_accumulator *self, streampol_status status, const char *reason);

/* Takes the lock at a moment when no host work is pending, if `needs_idle_host`. It waits without the
 * lock, because that work may be behind a function that uses the accumulator. Fails, without the lock,
 * if the accumulator refuses. */
streampol_status sp_accumulator_lock(streampol_accumulator *self, bool needs_idle_host);

/* The site's shard, made if need be, with the site ordered after its last use. Follow with sp_shard_leave. */
streampol_status sp_shard_enter(streampol_accumulator *self, sp_site site, sp_shard **shard);
/* Marks the site's work so far as the shard's last use. Returns `status`. */
streampol_status sp_shard_leave(sp_shard *shard, sp_site site, streampol_status status);

/* Moves what the other shards hold into `into`, which has been entered. Waits for their work. */
streampol_status sp_shards_gather(streampol_accumulator *self, sp_shard *into, sp_site site);

/* Gives a shard with no states `count` that hold no items. */
streampol_status sp_shard_create(sp_shard *shard, int64_t count, sp_site site);
void sp_shard_drop(sp_shard *shard);

#endif
