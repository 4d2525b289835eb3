/* Errors that queued work finds after its call has returned, and whose they are.
 *
 * Each thread and task has an owner, made on first need. The calls that it queues on one stream share a
 * report, which lasts until they have run and their error, if any, is collected. */
#ifndef SP_BACKEND_DEFERRED_H
#define SP_BACKEND_DEFERRED_H

#include <stdatomic.h>
#include <stdbool.h>

#include "streampol.h"

enum { SP_DEFERRED_CAPACITY = 256 };

typedef struct sp_error_owner sp_error_owner;
typedef struct sp_report sp_report;

/* ---- Owners ---- */

/* Says where the running task keeps its owner, which may be NULL so far. NULL stands for the thread's. */
void sp_error_owner_select(sp_error_owner **of_task);

/* Replaces `*of_task` with the owner that is selected on this thread. */
streampol_status sp_error_owner_share(sp_error_owner **of_task);

/* For a task that ends. Takes NULL. */
void sp_error_owner_release(sp_error_owner *owner);

/* For a thread that goes on to work for somebody else. */
void sp_error_owner_release_threads(void);

/* ---- Collecting ---- */

/* Call for a stream that streampol_stream_create has made. */
void sp_deferred_note_new_stream(streampol_stream *stream);

/* The caller's error, once, unless the stream that it is about to use is capturing. `next` may be NULL. */
streampol_status sp_deferred_collect(streampol_stream *next);

/* After a wait or a query: the caller's error or, if the program made `stream`, that of any call on it. */
streampol_status sp_deferred_collect_with_stream(const streampol_stream *stream);

/* An object's own record that one of its calls has failed. Collecting does not clear it. Starts as zeros. */
typedef struct sp_lasting_error {
    atomic_int num_reports;
    atomic_bool is_set;
    char text[SP_DEFERRED_CAPACITY];
} sp_lasting_error;

/* The reason, or NULL if none of its calls has failed so far. */
const char *sp_lasting_error_text(sp_lasting_error *lasting);

/* Call before its memory goes. */
void sp_lasting_error_end(sp_lasting_error *lasting);

/* ---- For the back ends ---- */

/* Memory in which a device's kernels leave an error. Both functions run under a lock. */
typedef struct sp_report_slot {
    /* Moves an error into `text`, and tells whether there was one. */
    bool (*take)(struct sp_report_slot *self, char text[SP_DEFERRED_CAPACITY]);
    void (*release)(struct sp_report_slot *self);
} sp_report_slot;

/* The `queue_id` of captured calls, whose graphs may run on any stream. */
#define SP_IN_GRAPHS UINT64_MAX

typedef struct sp_report_request {
    const streampol_stream *stream;
    uint64_t queue_id;         /* calls with the same one on a device run in order */
    sp_lasting_error *lasting; /* or NULL */
    streampol_status (*make_slot)(const struct sp_report_request *self, sp_report_slot **slot); /* or NULL */
} sp_report_request;

/* The report for a call that is about to be queued, with a hold on it. */
streampol_status sp_report_open(const sp_report_request *request, sp_report **report);

sp_report_slot *sp_report_get_slot(const sp_report *report);

/* A hold keeps it and its slot from going. These two take no lock, so a driver's callback may use them. */
void sp_report_hold(sp_report *report);
void sp_report_release(sp_report *report);

/* Call once work that checks labels is queued. The report stays, as unchecked, until that has run. If no
 * event can be recorded, it waits for the stream instead, and says why. */
streampol_status sp_report_follow(sp_report *report, streampol_stream *stream);

/* For a host job: this thread's last failure is its error. */
void sp_report_fail(sp_report *report);

#endif
