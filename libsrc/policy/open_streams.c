#include "policy/open_streams.h"

#include <sched.h>
#include <stdlib.h>

#include "policy/lock.h"
#include "policy/stream_kind.h"

struct sp_open_stream {
    sp_open_stream *next;
    streampol_stream *stream;
    long scopes;
    atomic_int visitors; /* threads that are queuing a wait on it, which they do without the lock */
};

/* Under SP_LOCK_OPEN_STREAMS. */
static sp_open_stream *entries;
static size_t entry_count;

/* Handle 2 may be another stream in each scope. */
static bool stands_for(const sp_open_stream *entry, const streampol_stream *stream) {
    return sp_stream_equal(entry->stream, stream) && !sp_stream_is_ptds(stream);
}

static bool is_other(const sp_open_stream *entry, const streampol_stream *stream) {
    return sp_device_equal(entry->stream->device, stream->device) && !stands_for(entry, stream);
}

streampol_status sp_open_streams_add(streampol_stream *stream, sp_open_stream **entry, bool *is_alone) {
    sp_open_stream *found = NULL;
    *is_alone = true;
    sp_lock(SP_LOCK_OPEN_STREAMS);
    for (sp_open_stream *each = entries; each; each = each->next) {
        found = stands_for(each, stream) ? each : found;
        *is_alone = *is_alone && !is_other(each, stream);
    }
    if (found) {
        found->scopes++;
    } else {
        found = malloc(sizeof *found);
        if (found) {
            *found =
                (sp_open_stream){.next = entries, .stream = streampol_stream_retain(stream), .scopes = 1};
            entries = found;
            entry_count++;
        }
    }
    sp_unlock(SP_LOCK_OPEN_STREAMS);
    *entry = found;
    return found ? STREAMPOL_OK : SP_FAIL_MEMORY("the order of scopes");
}

void sp_open_streams_remove(sp_open_stream *entry) {
    sp_lock(SP_LOCK_OPEN_STREAMS);
    const bool was_last = --entry->scopes == 0;
    if (was_last) {
        sp_open_stream **link = &entries;
        while (*link != entry)
            link = &(*link)->next;
        *link = entry->next;
        entry_count--;
    }
    sp_unlock(SP_LOCK_OPEN_STREAMS);
    if (!was_last)
        return;
    while (entry->visitors > 0)
        (void)sched_yield();
    streampol_stream_release(entry->stream);
    free(entry);
}

/* Becomes a visitor of each, and lists them, up to a NULL. */
static sp_open_stream **visit_others(const streampol_stream *source) {
    sp_lock(SP_LOCK_OPEN_STREAMS);
    sp_open_stream **visited = (sp_open_stream **)calloc(entry_count + 1, sizeof *visited);
    size_t count = 0;
    for (sp_open_stream *each = entries; each && visited; each = each->next) {
        if (is_other(each, source)) {
            each->visitors++;
            visited[count++] = each;
        }
    }
    sp_unlock(SP_LOCK_OPEN_STREAMS);
    return visited;
}

streampol_status sp_open_streams_wait(const streampol_stream *source, streampol_event *event,
                                      sp_others *others) {
    sp_open_stream **visited = visit_others(source);
    if (!visited)
        return SP_FAIL_MEMORY("the order of scopes");
    *others = (sp_others){.exist = visited[0] != NULL};
    streampol_status status = STREAMPOL_OK;
    for (sp_open_stream **each = visited; *each; each++) {
        streampol_stream *stream = (*each)->stream;
        if (sp_stream_is_ptds(stream)) {
            others->include_ptds = true;
        } else if (sp_stream_is_usable(stream)) {
            /* Past the log, whose handler may need a lock of the thread that is waiting for its visitors. */
            const streampol_status waited = stream->backend->stream_wait(stream, event);
            status = waited == STREAMPOL_OK ? status : waited;
        }
        (*each)->visitors--;
    }
    free((void *)visited);
    return status;
}

void sp_open_streams_forget_visitors(void) {
    for (sp_open_stream *each = entries; each; each = each->next)
        each->visitors = 0;
}
