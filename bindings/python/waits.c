#include "waits.h"

#include <sched.h>
#include <stdbool.h>
#include <time.h>

enum { BRIEF_NANOSECONDS = 2000000 };

static int64_t nanoseconds_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return ((int64_t)now.tv_sec * 1000000000) + now.tv_nsec;
}

static bool may_ask_again(int64_t start) {
    (void)sched_yield();
    return nanoseconds_now() - start < BRIEF_NANOSECONDS;
}

streampol_status sp_stream_wait_briefly(streampol_stream *stream, int *done) {
    const int64_t start = nanoseconds_now();
    streampol_status status = streampol_stream_query(stream, done);
    while (status == STREAMPOL_OK && !*done && may_ask_again(start))
        status = streampol_stream_query(stream, done);
    return status;
}

streampol_status sp_event_wait_briefly(streampol_event *event, int *done) {
    const int64_t start = nanoseconds_now();
    streampol_status status = streampol_event_query(event, done);
    while (status == STREAMPOL_OK && !*done && may_ask_again(start))
        status = streampol_event_query(event, done);
    return status;
}

/* As a new task, which has no errors to collect. */
streampol_status sp_event_wait_aside(streampol_event *event) {
    streampol_task *task = NULL;
    streampol_status status = streampol_task_create(&task);
    if (status == STREAMPOL_OK)
        status = streampol_task_enter(task);
    if (status == STREAMPOL_OK) {
        status = streampol_event_synchronize(event);
        (void)streampol_task_leave(task);
    }
    streampol_task_release(task);
    return status;
}
