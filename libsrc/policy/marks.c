#include "policy/marks.h"

#include <stdlib.h>

#include "policy/lock.h"
#include "policy/stream_kind.h"

typedef struct scope_mark {
    struct scope_mark *next;
    streampol_event *event;
    uint64_t number; /* from 1, in the order in which marks were added */
    uint64_t stream_id;
    streampol_device device;
    bool is_done;
} scope_mark;

/* Written under SP_LOCK_MARKS. The list has the newest first. */
static scope_mark *marks;
static _Atomic size_t mark_count;
_Atomic uint64_t sp_marks_added;

static bool is_on_stream(const scope_mark *mark, uint64_t stream_id) {
    return stream_id != 0 && mark->stream_id == stream_id;
}

/* Releasing an event calls its back end, so marks are set aside and freed once the lock is gone. */
static void set_aside(scope_mark **link, scope_mark **unwanted) {
    scope_mark *mark = *link;
    *link = mark->next;
    mark->next = *unwanted;
    *unwanted = mark;
    mark_count--;
}

static void free_marks(scope_mark *mark) {
    for (scope_mark *next; mark; mark = next) {
        next = mark->next;
        streampol_event_release(mark->event);
        free(mark);
    }
}

/* Copies the marks into an array, each with a reference of its own to its event. */
static streampol_status copy_marks(scope_mark **copies, size_t *count) {
    sp_lock(SP_LOCK_MARKS);
    *count = 0;
    *copies = malloc((mark_count + 1) * sizeof **copies);
    for (const scope_mark *mark = marks; mark && *copies; mark = mark->next) {
        streampol_event_retain(mark->event);
        (*copies)[(*count)++] = *mark;
    }
    sp_unlock(SP_LOCK_MARKS);
    return *copies ? STREAMPOL_OK : SP_FAIL_MEMORY("the order of scopes");
}

static void drop_done_marks(const scope_mark *copies, size_t count) {
    scope_mark *unwanted = NULL, **link = &marks;
    sp_lock(SP_LOCK_MARKS);
    for (size_t at = 0; at < count; at++) {
        while (*link && (*link)->number > copies[at].number)
            link = &(*link)->next;
        if (*link && (*link)->number == copies[at].number && copies[at].is_done)
            set_aside(link, &unwanted);
    }
    sp_unlock(SP_LOCK_MARKS);
    free_marks(unwanted);
}

uint64_t sp_marks_latest(void) {
    return mark_count > 0 ? sp_marks_added : 0;
}

static bool concerns(const scope_mark *mark, const streampol_stream *stream, bool of_any_device) {
    if (!of_any_device)
        return sp_device_equal(mark->device, stream->device);
    /* A CUDA stream cannot wait for the host's. */
    return mark->device.device_type != STREAMPOL_DEVICE_CPU || sp_stream_is_on_host(stream);
}

streampol_status sp_marks_wait(streampol_stream *stream, bool of_any_device) {
    scope_mark *copies;
    size_t count;
    SP_TRY(copy_marks(&copies, &count));
    const uint64_t stream_id = streampol_stream_id(stream);
    streampol_status status = STREAMPOL_OK;
    for (scope_mark *mark = copies; mark < copies + count && status == STREAMPOL_OK; mark++) {
        mark->is_done = !sp_event_is_pending(mark->event);
        if (!mark->is_done && !is_on_stream(mark, stream_id) && concerns(mark, stream, of_any_device))
            status = streampol_stream_wait_event(stream, mark->event);
    }
    drop_done_marks(copies, count);
    for (size_t at = 0; at < count; at++)
        streampol_event_release(copies[at].event);
    free(copies);
    return status;
}

/* Adds `added`, whose event was recorded after mark `recorded_after` had been added. */
static void add_mark(scope_mark *added, uint64_t recorded_after, uint64_t awaited) {
    scope_mark *unwanted = NULL;
    sp_lock(SP_LOCK_MARKS);
    mark_count++; /* first, or sp_marks_latest could see none while this one replaces another */
    for (scope_mark **link = &marks; *link;) {
        const scope_mark *mark = *link;
        bool was_awaited = mark->number <= awaited && sp_device_equal(mark->device, added->device);
        bool is_earlier = mark->number <= recorded_after && is_on_stream(mark, added->stream_id);
        if (was_awaited || is_earlier)
            set_aside(link, &unwanted);
        else
            link = &(*link)->next;
    }
    added->number = ++sp_marks_added;
    added->next = marks;
    marks = added;
    sp_unlock(SP_LOCK_MARKS);
    free_marks(unwanted);
}

streampol_status sp_marks_add(streampol_stream *stream, uint64_t awaited, streampol_event **event) {
    const uint64_t recorded_after = sp_marks_added;
    SP_TRY(streampol_stream_record(stream, event));
    scope_mark *mark = malloc(sizeof *mark);
    if (!mark) {
        streampol_event_release(*event);
        return SP_FAIL_MEMORY("the order of scopes");
    }
    *mark = (scope_mark){.event = streampol_event_retain(*event),
                         .stream_id = streampol_stream_id(stream),
                         .device = stream->device};
    add_mark(mark, recorded_after, awaited);
    return STREAMPOL_OK;
}

void sp_marks_forget(void) {
    /* The marks are not freed: a forked child must not call the driver. */
    static scope_mark *inherited;
    scope_mark **end = &inherited;
    while (*end)
        end = &(*end)->next;
    *end = marks;
    marks = NULL;
    mark_count = 0;
}
