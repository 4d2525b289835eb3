#include "backend/deferred.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/device.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"

enum {
    /* Asking whether its calls have run costs an owner a driver call, and spares it all later looks. */
    LOOKS_BETWEEN_QUERIES = 64,
    /* All the reports are swept when their number has doubled, and grown by this many. */
    SWEEP_MARGIN = 16,
    /* Past this many errors of owners that have ended, a stream keeps only its latest and a count. */
    MOST_ABANDONED = 64,
    NAP_NANOSECONDS = 200 * 1000
};

struct sp_error_owner {
    int users; /* the threads and tasks that share it */
    unsigned looks;
    _Atomic(sp_report *) first;
};

struct sp_report {
    sp_report *next, *newer; /* among all, newest first */
    sp_report *next_of_owner;
    sp_error_owner *owner; /* NULL once that has ended */

    /* Its calls have these in common. */
    const void *caller;
    streampol_device device;
    const void *stream; /* see key_of; NULL in graphs */
    uint64_t queue_id;
    sp_lasting_error *lasting;

    uint64_t streams_made; /* at its last call: a later stream may have the same key */
    atomic_int holds;
    streampol_event *unchecked; /* follows its last call, until that is known to have run */
    sp_report_slot *slot;
    int64_t failures;
    bool was_overheard; /* by another thread that synchronized its stream */
    char text[SP_DEFERRED_CAPACITY];
};

/* Guards every owner and report. No event is recorded, queried or released under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(sp_report *) all_reports;
static size_t num_reports, next_sweep = SWEEP_MARGIN;
static _Atomic uint64_t streams_made;

static _Thread_local struct {
    sp_error_owner *own;
    sp_error_owner **of_task;
} this_thread;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int start_error;

/* ---- Reports, under the lock ---- */

/* It is the same for a CUDA stream and for a wrapper of its handle. */
static const void *key_of(const streampol_stream *stream) {
    return stream->handle ? stream->handle : stream;
}

static sp_report *first_of(sp_error_owner *owner) {
    return owner ? owner->first : all_reports;
}

static sp_report *next_of(const sp_error_owner *owner, const sp_report *report) {
    return owner ? report->next_of_owner : report->next;
}

static void disown(sp_report *report) {
    sp_error_owner *owner = report->owner;
    if (!owner)
        return;
    if (owner->first == report) {
        owner->first = report->next_of_owner;
    } else {
        sp_report *before = owner->first;
        while (before->next_of_owner != report)
            before = before->next_of_owner;
        before->next_of_owner = report->next_of_owner;
    }
    if (report->was_overheard)
        report->failures = 0;
    report->owner = NULL;
    report->next_of_owner = NULL;
}

static void destroy(sp_report *report) {
    disown(report);
    if (report->newer)
        report->newer->next = report->next;
    else
        all_reports = report->next;
    if (report->next)
        report->next->newer = report->newer;
    num_reports--;
    if (report->lasting)
        report->lasting->num_reports--;
    if (report->slot)
        report->slot->release(report->slot);
    free(report);
}

static void note_failure(sp_report *report, const char text[SP_DEFERRED_CAPACITY]) {
    report->was_overheard = false;
    if (report->failures == 0) {
        memcpy(report->text, text, SP_DEFERRED_CAPACITY);
        report->failures = 1;
    }
    if (report->lasting && !report->lasting->is_set) {
        memcpy(report->lasting->text, text, SP_DEFERRED_CAPACITY);
        report->lasting->is_set = true;
    }
}

/* Takes in what its kernels have written. True if they can write no more. */
static bool refresh(sp_report *report) {
    const bool is_over = report->holds == 0 && !report->unchecked;
    char text[SP_DEFERRED_CAPACITY];
    if (report->slot && report->slot->take(report->slot, text))
        note_failure(report, text);
    return is_over;
}

/* ---- Waiting for calls ---- */

typedef enum patience { QUERY, WAIT, WAIT_UNTIL_DEADLINE } patience;

typedef struct pass {
    patience patience;
    uint64_t deadline;
    streampol_status status; /* of the last wait or query that failed */
    bool has_unchecked;
} pass;

static bool has_run(streampol_event *event, pass *self) {
    int done = self->patience == WAIT;
    streampol_status status =
        done ? event->backend->event_synchronize(event) : event->backend->event_query(event, &done);
    while (status == STREAMPOL_OK && !done && self->patience == WAIT_UNTIL_DEADLINE &&
           sp_microseconds_now() < self->deadline) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        status = event->backend->event_query(event, &done);
    }
    if (status == STREAMPOL_OK)
        return done;
    self->status = status;
    /* A GPU that has failed runs nothing more. But a job that may not wait for its own stream goes on. */
    return status != STREAMPOL_ERROR_STATE;
}

/* Lets go of the lock meanwhile. */
static void follow_up(sp_report *report, pass *self) {
    streampol_event *event = streampol_event_retain(report->unchecked);
    sp_report_hold(report);
    pthread_mutex_unlock(&lock);
    const bool is_done = has_run(event, self);
    pthread_mutex_lock(&lock);
    const bool was_last = is_done && report->unchecked == event;
    if (was_last)
        report->unchecked = NULL;
    pthread_mutex_unlock(&lock);
    if (was_last)
        streampol_event_release(event);
    streampol_event_release(event);
    pthread_mutex_lock(&lock);
    sp_report_release(report);
    self->has_unchecked |= !is_done;
}

/* Finds the calls that have run, of one owner or with NULL of all, and drops the reports that are spent. */
static void sweep(sp_error_owner *owner, pass *self) {
    for (sp_report *report = first_of(owner), *next; report; report = next) {
        if (report->unchecked)
            follow_up(report, self);
        next = next_of(owner, report);
        if (refresh(report) && report->failures == 0)
            destroy(report);
    }
}

static bool is_abandoned(const sp_report *report) {
    return !report->owner && report->failures > 0 && report->holds == 0 && !report->unchecked;
}

static void merge_abandoned(void) {
    int count = 0;
    for (sp_report *report = all_reports, *next; report; report = next) {
        next = report->next;
        if (!is_abandoned(report) || ++count <= MOST_ABANDONED)
            continue;
        sp_report *newer = all_reports;
        while (newer != report && !(is_abandoned(newer) && newer->stream == report->stream &&
                                    sp_device_equal(newer->device, report->device)))
            newer = newer->next;
        if (newer != report) {
            newer->failures += report->failures;
            destroy(report);
        }
    }
}

/* ---- Owners ---- */

static sp_error_owner **selected(void) {
    return this_thread.of_task ? this_thread.of_task : &this_thread.own;
}

void sp_error_owner_select(sp_error_owner **of_task) {
    this_thread.of_task = of_task;
}

void sp_error_owner_release(sp_error_owner *owner) {
    if (!owner)
        return;
    pthread_mutex_lock(&lock);
    const bool is_last = --owner->users == 0;
    while (is_last && owner->first)
        disown(owner->first);
    pthread_mutex_unlock(&lock);
    if (is_last)
        free(owner);
}

void sp_error_owner_release_threads(void) {
    sp_error_owner_release(this_thread.own);
    this_thread.own = NULL;
}

static void end_thread(void *unused) {
    (void)unused;
    sp_error_owner_release_threads();
}

static void start(void) {
    start_error = pthread_key_create(&exit_key, end_thread);
}

static streampol_status obtain_owner(sp_error_owner **owner) {
    sp_error_owner **place = selected();
    if (!*place && place == &this_thread.own) {
        pthread_once(&started, start);
        const int code = start_error ? start_error : pthread_setspecific(exit_key, &this_thread);
        if (code != 0)
            return SP_FAIL_SYSTEM("watch for the end of this thread", code);
    }
    if (!*place) {
        *place = calloc(1, sizeof **place);
        if (!*place)
            return SP_FAIL_MEMORY("the errors of queued work");
        (*place)->users = 1;
    }
    *owner = *place;
    return STREAMPOL_OK;
}

streampol_status sp_error_owner_share(sp_error_owner **of_task) {
    sp_error_owner *owner;
    SP_TRY(obtain_owner(&owner));
    if (*of_task == owner)
        return STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    owner->users++;
    pthread_mutex_unlock(&lock);
    sp_error_owner_release(*of_task);
    *of_task = owner;
    return STREAMPOL_OK;
}

static void lock_for_fork(void) {
    pthread_mutex_lock(&lock);
}

static void unlock_in_parent(void) {
    pthread_mutex_unlock(&lock);
}

/* The calls and their errors are the parent's. The reports go in a later sweep. */
static void reset_in_child(void) {
    for (sp_report *report = all_reports; report; report = report->next) {
        disown(report);
        report->failures = 0;
    }
    next_sweep = num_reports + SWEEP_MARGIN; /* another thread may have been in a sweep */
    pthread_mutex_unlock(&lock);
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(lock_for_fork, unlock_in_parent, reset_in_child);
}

/* ---- Collecting ---- */

/* The caller's owner, if it has any report. */
static sp_error_owner *owner_with_reports(void) {
    if (!atomic_load_explicit(&all_reports, memory_order_relaxed))
        return NULL;
    sp_error_owner *owner = *selected();
    return owner && atomic_load_explicit(&owner->first, memory_order_relaxed) ? owner : NULL;
}

static bool has_failure(sp_error_owner *owner) {
    if (++owner->looks % LOOKS_BETWEEN_QUERIES == 0)
        sweep(owner, &(pass){.patience = QUERY});
    bool has_any = false;
    for (sp_report *report = owner->first, *next; report; report = next) {
        next = report->next_of_owner;
        if (refresh(report) && report->failures == 0)
            destroy(report);
        else
            has_any |= report->failures > 0;
    }
    return has_any;
}

/* Where it consumes several, the oldest comes last, so its message stays. */
static streampol_status consume(sp_report *report) {
    if (report->failures > 1)
        sp_set_error("%s; %" PRId64 " more calls on its stream failed too", report->text,
                     report->failures - 1);
    else
        sp_set_error("%s", report->text);
    report->failures = 0;
    return STREAMPOL_ERROR_DEFERRED;
}

/* Returns `status` if there is no error. */
static streampol_status consume_owners(const sp_error_owner *owner, streampol_status status) {
    for (sp_report *report = owner->first; report; report = report->next_of_owner)
        if (report->failures > 0)
            status = consume(report);
    return status;
}

static bool is_capturing(streampol_stream *stream) {
    uint32_t traits = 0;
    return stream && stream->backend->stream_traits(stream, &traits) == STREAMPOL_OK &&
           traits & STREAMPOL_STREAM_CAPTURING;
}

streampol_status sp_deferred_collect(streampol_stream *next) {
    sp_error_owner *owner = owner_with_reports();
    if (!owner)
        return STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    const bool has_failed = has_failure(owner);
    pthread_mutex_unlock(&lock);
    if (!has_failed || is_capturing(next)) /* an error now would cost the caller the capture */
        return STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    const streampol_status status = consume_owners(owner, STREAMPOL_OK);
    pthread_mutex_unlock(&lock);
    return status;
}

void sp_deferred_note_new_stream(streampol_stream *stream) {
    stream->serial = ++streams_made;
}

streampol_status sp_deferred_collect_with_stream(const streampol_stream *stream) {
    streampol_status status = sp_deferred_collect(NULL);
    if (status != STREAMPOL_OK || stream->serial == 0 || stream->is_pooled || !all_reports)
        return status;
    pthread_mutex_lock(&lock);
    for (sp_report *report = all_reports; report; report = report->next) {
        if (report->stream != key_of(stream) || !sp_device_equal(report->device, stream->device) ||
            report->streams_made < stream->serial)
            continue;
        (void)refresh(report);
        const int64_t failures = report->failures;
        if (failures == 0 || report->was_overheard)
            continue;
        status = consume(report);
        /* The results are still the caller's, who must learn of it too. */
        report->was_overheard = true;
        report->failures = report->owner ? failures : 0;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static streampol_status sweep_and_collect(pass *self) {
    sp_error_owner *owner = owner_with_reports();
    if (!owner)
        return STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    sweep(owner, self);
    const streampol_status status = consume_owners(owner, self->status);
    pthread_mutex_unlock(&lock);
    return status;
}

streampol_status streampol_errors_query(int *done) {
    SP_REQUIRE(done);
    pass self = {.patience = QUERY};
    SP_TRY(sweep_and_collect(&self));
    *done = !self.has_unchecked;
    return STREAMPOL_OK;
}

streampol_status streampol_errors_synchronize(void) {
    return sweep_and_collect(&(pass){.patience = WAIT});
}

streampol_status streampol_errors_synchronize_any(uint64_t microseconds) {
    const uint64_t now = sp_microseconds_now();
    pass self = {.patience = WAIT_UNTIL_DEADLINE,
                 .deadline = microseconds < UINT64_MAX - now ? now + microseconds : UINT64_MAX};
    pthread_mutex_lock(&lock);
    sweep(NULL, &self);
    sp_report *oldest = NULL;
    for (sp_report *report = all_reports; report; report = report->next)
        if (report->failures > 0 && !report->was_overheard)
            oldest = report;
    const streampol_status status = oldest ? consume(oldest) : STREAMPOL_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

const char *sp_lasting_error_text(sp_lasting_error *lasting) {
    if (lasting->num_reports > 0 && !lasting->is_set) {
        pthread_mutex_lock(&lock);
        for (sp_report *report = all_reports; report; report = report->next)
            if (report->lasting == lasting)
                (void)refresh(report);
        pthread_mutex_unlock(&lock);
    }
    return lasting->is_set ? lasting->text : NULL;
}

void sp_lasting_error_end(sp_lasting_error *lasting) {
    if (lasting->num_reports == 0)
        return;
    pthread_mutex_lock(&lock);
    for (sp_report *report = all_reports; report; report = report->next)
        if (report->lasting == lasting)
            report->lasting = NULL;
    pthread_mutex_unlock(&lock);
}

/* ---- For the back ends ---- */

static sp_report *find(const sp_report *wanted) {
    sp_report *report = wanted->owner->first;
    while (report && !(report->queue_id == wanted->queue_id && report->stream == wanted->stream &&
                       sp_device_equal(report->device, wanted->device) && report->caller == wanted->caller &&
                       report->lasting == wanted->lasting))
        report = report->next_of_owner;
    return report;
}

static void enlist(sp_report *report) {
    if (num_reports >= next_sweep) {
        next_sweep = SIZE_MAX; /* one sweep at a time */
        sweep(NULL, &(pass){.patience = QUERY});
        merge_abandoned();
        next_sweep = (2 * num_reports) + SWEEP_MARGIN;
    }
    report->next = all_reports;
    if (report->next)
        report->next->newer = report;
    all_reports = report;
    num_reports++;
    report->next_of_owner = report->owner->first;
    report->owner->first = report;
    if (report->lasting)
        report->lasting->num_reports++;
}

static streampol_status add(const sp_report_request *request, const sp_report *wanted, sp_report **report) {
    sp_report *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("the errors of queued work");
    *made = *wanted;
    const streampol_status status =
        request->make_slot ? request->make_slot(request, &made->slot) : STREAMPOL_OK;
    if (status != STREAMPOL_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&lock);
    enlist(made);
    pthread_mutex_unlock(&lock);
    *report = made;
    return STREAMPOL_OK;
}

streampol_status sp_report_open(const sp_report_request *request, sp_report **report) {
    /* Those that share an owner may queue at the same time, so only `caller` keeps the calls in order. */
    sp_report wanted = {.caller = (const void *)selected(),
                        .device = request->stream->device,
                        .stream = request->queue_id == SP_IN_GRAPHS ? NULL : key_of(request->stream),
                        .queue_id = request->queue_id,
                        .lasting = request->lasting,
                        .streams_made = streams_made,
                        .holds = 1};
    SP_TRY(obtain_owner(&wanted.owner));
    pthread_mutex_lock(&lock);
    *report = find(&wanted);
    if (*report) {
        sp_report_hold(*report);
        (*report)->streams_made = wanted.streams_made;
    }
    pthread_mutex_unlock(&lock);
    return *report ? STREAMPOL_OK : add(request, &wanted, report);
}

sp_report_slot *sp_report_get_slot(const sp_report *report) {
    return report->slot;
}

void sp_report_hold(sp_report *report) {
    report->holds++;
}

void sp_report_release(sp_report *report) {
    report->holds--;
}

streampol_status sp_report_follow(sp_report *report, streampol_stream *stream) {
    streampol_event *event;
    const streampol_status status = stream->backend->event_record(stream, &event);
    if (status != STREAMPOL_OK) {
        (void)stream->backend->stream_synchronize(stream);
        return status;
    }
    pthread_mutex_lock(&lock);
    streampol_event *earlier = report->unchecked;
    report->unchecked = event;
    pthread_mutex_unlock(&lock);
    streampol_event_release(earlier);
    return STREAMPOL_OK;
}

void sp_report_fail(sp_report *report) {
    char text[SP_DEFERRED_CAPACITY] = "";
    (void)snprintf(text, sizeof text, "an earlier reduction failed: %.200s", streampol_last_error());
    pthread_mutex_lock(&lock);
    note_failure(report, text);
    pthread_mutex_unlock(&lock);
}
