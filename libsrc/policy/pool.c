#include "policy/pool.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/device.h"
#include "base/error.h"
#include "base/log.h"
#include "config/config.h"
#include "policy/lock.h"
#include "policy/ptds.h"

/* All but `stream` are under SP_LOCK_POOL. */
typedef struct sp_slot {
    struct sp_slot *next;
    _Atomic(streampol_stream *) stream;
    int number;
    long holders[2]; /* by sp_holder */
    uint64_t thread; /* the sp_ptds_thread that leased it last */
} pool_slot;

typedef struct device_pool {
    pool_slot first;
    atomic_bool has_warned_of_sharing;
} device_pool;

/* The host's, then each GPU's. */
enum { POOL_COUNT = 1 + SP_MAX_CUDA_DEVICES };
static device_pool pools[POOL_COUNT];

static const char *const holder_names[] = {[SP_HOLDER_THREAD] = "thread", [SP_HOLDER_TASK] = "task"};

static device_pool *pool_of(streampol_device device) {
    return &pools[device.device_type == STREAMPOL_DEVICE_CPU ? 0 : 1 + device.device_id];
}

/* The driver is slow and may log, so no lock is held: of two threads that race, one drops its stream. */
static streampol_status get_stream(pool_slot *slot, streampol_device device, streampol_stream **stream) {
    _Atomic(streampol_stream *) *home = &slot->stream;
    if (!*home) {
        streampol_stream *made, *none = NULL;
        SP_TRY(streampol_stream_create(device, sp_config_value(SP_SETTING_PRIORITY), &made));
        made->is_pooled = true;
        char name[64];
        (void)snprintf(name, sizeof name, "streampol %s slot %d", sp_device_label(device).text, slot->number);
        (void)streampol_stream_set_name(made, name);
        if (!atomic_compare_exchange_strong(home, &none, made))
            streampol_stream_release(made);
    }
    *stream = *home;
    return STREAMPOL_OK;
}

static long count_holders(const pool_slot *slot) {
    return slot->holders[SP_HOLDER_THREAD] + slot->holders[SP_HOLDER_TASK];
}

/* A stream that exists beats making one, unless a test has delayed it: its next holder would queue behind
 * the last one's work, which would hide the race that the delay is there to show. */
static long cost_of_stream(const streampol_stream *stream) {
    if (!stream)
        return 1;
    return sp_stream_is_delayed(stream) ? 2 : 0;
}

/* The least shared slot that `thread` may have; among equals, the first with the cheapest stream.
 * NULL if there is no memory for a new one. */
static pool_slot *pick_slot(streampol_device device, int max_streams, uint64_t thread) {
    enum { COST_OF_HOLDER = 3 };
    pool_slot *best = NULL, *last = &pool_of(device)->first;
    long best_cost = LONG_MAX;
    for (pool_slot *slot = last; slot && best_cost != 0; slot = slot->next) {
        if (best && slot->number == max_streams)
            return best;
        const long holders = count_holders(slot);
        const long cost = (COST_OF_HOLDER * holders) + cost_of_stream(slot->stream);
        const bool is_open =
            holders == 0 || slot->thread == thread || device.device_type == STREAMPOL_DEVICE_CPU;
        if (is_open && cost < best_cost) {
            best = slot;
            best_cost = cost;
        }
        last = slot;
    }
    if (best && (best_cost <= cost_of_stream(NULL) || last->number + 1 >= max_streams))
        return best;
    last->next = calloc(1, sizeof *last);
    if (last->next)
        last->next->number = last->number + 1;
    return last->next;
}

static void end_lease(sp_lease *lease) {
    sp_lock(SP_LOCK_POOL);
    lease->slot->holders[lease->holder]--;
    sp_unlock(SP_LOCK_POOL);
    free(lease);
}

static streampol_status begin_lease(sp_holder holder, streampol_device device, sp_lease **result) {
    sp_lease *lease = malloc(sizeof *lease);
    const int max_streams = sp_config_value(SP_SETTING_MAX_STREAMS);
    const uint64_t thread = sp_ptds_thread();
    sp_lock(SP_LOCK_POOL);
    pool_slot *slot = lease ? pick_slot(device, max_streams, thread) : NULL;
    const bool is_shared = slot && count_holders(slot) > 0;
    if (slot) {
        slot->holders[holder]++;
        slot->thread = thread;
    }
    sp_unlock(SP_LOCK_POOL);
    if (!slot) {
        free(lease);
        return SP_FAIL_MEMORY("a stream lease");
    }

    *lease = (sp_lease){.device = device, .slot = slot, .number = slot->number, .holder = holder};
    streampol_status status = get_stream(slot, device, &lease->stream);
    if (status != STREAMPOL_OK) {
        end_lease(lease);
        return status;
    }
    if (is_shared && !atomic_exchange(&pool_of(device)->has_warned_of_sharing, true))
        SP_LOG(WARNING,
               "all %d streams of %s are leased, so threads or tasks now share them; see max_streams",
               max_streams, sp_device_label(device).text);
    SP_LOG(DEBUG, "a %s leases %s slot %d%s", holder_names[holder], sp_device_label(device).text,
           lease->number, is_shared ? ", shared" : "");
    *result = lease;
    return STREAMPOL_OK;
}

static const sp_lease *find_lease(const sp_lease *lease, streampol_device device) {
    while (lease && !sp_device_equal(lease->device, device))
        lease = lease->next;
    return lease;
}

streampol_status sp_pool_lease(sp_leases *leases, sp_holder holder, streampol_device device,
                               const sp_lease **lease) {
    sp_lease *first = *leases;
    *lease = find_lease(first, device);
    if (*lease)
        return STREAMPOL_OK;

    sp_lease *begun;
    SP_TRY(begin_lease(holder, device, &begun));
    /* Another thread may be leasing for the same task. Both must end up with one stream. */
    do {
        begun->next = first;
        if (atomic_compare_exchange_strong(leases, &first, begun)) {
            *lease = begun;
            return STREAMPOL_OK;
        }
        *lease = find_lease(first, device);
    } while (!*lease);
    end_lease(begun);
    return STREAMPOL_OK;
}

void sp_pool_return(sp_leases *leases) {
    for (sp_lease *lease = atomic_exchange(leases, NULL), *next; lease; lease = next) {
        next = lease->next;
        /* A thread's leases end after its runtime, such as Python, has let go of it: call no handler. */
        if (lease->holder == SP_HOLDER_TASK)
            SP_LOG(DEBUG, "a task returns %s slot %d", sp_device_label(lease->device).text, lease->number);
        end_lease(lease);
    }
}

streampol_status sp_pool_first_stream(streampol_device device, streampol_stream **stream) {
    return get_stream(&pool_of(device)->first, device, stream);
}

long sp_pool_count_holders(const sp_lease *lease) {
    sp_lock(SP_LOCK_POOL);
    long holders = count_holders(lease->slot);
    sp_unlock(SP_LOCK_POOL);
    return holders;
}

void sp_pool_forget_other_threads(sp_leases *survivor) {
    for (int index = 0; index < POOL_COUNT; index++)
        for (pool_slot *slot = &pools[index].first; slot; slot = slot->next)
            slot->holders[SP_HOLDER_THREAD] = 0;
    for (const sp_lease *lease = *survivor; lease; lease = lease->next)
        lease->slot->holders[SP_HOLDER_THREAD]++;
}
