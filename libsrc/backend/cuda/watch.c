#include "backend/cuda/watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "backend/cuda/alarms.h"
#include "base/thread.h"

enum {
    NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
    /* For a watch with no alarm. A callback takes about as long to arrive. */
    SHORT_SLEEP = 200 * 1000,
    /* For the others: after a fault, the driver can hold their callbacks back for many seconds. */
    LONG_SLEEP = NANOSECONDS_PER_SECOND,
    UNTIL_ROUSED = 0
};

/* Watches stand in lines, each in the order of one stream, so only the first of a line needs a look. */
typedef struct watch {
    sp_cuda_event *event;
    streampol_host_fn wake;
    void *data;
    struct watch *behind;
    struct watch *next_line, *last; /* only the first of a line has these */
} watch;

/* Callbacks take this lock, so it is never held in a call to the driver, which may wait for one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t roused;
static bool is_started, is_roused;
static watch *arrivals, **end_of_arrivals = &arrivals;

static void rouse(void) {
    pthread_mutex_lock(&lock);
    is_roused = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&roused);
}

/* Returns the watches that have arrived meanwhile. */
static watch *sleep_for(long nanoseconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += nanoseconds;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;

    pthread_mutex_lock(&lock);
    for (int timed_out = 0; !is_roused && !timed_out;)
        timed_out = nanoseconds == UNTIL_ROUSED ? pthread_cond_wait(&roused, &lock)
                                                : pthread_cond_timedwait(&roused, &lock, &deadline);
    is_roused = false;
    watch *taken = arrivals;
    arrivals = NULL;
    end_of_arrivals = &arrivals;
    pthread_mutex_unlock(&lock);
    return taken;
}

static void join_a_line(watch **line, watch *newcomer) {
    while (*line && !sp_cuda_is_reached_by((*line)->last->event->place, newcomer->event->place))
        line = &(*line)->next_line;
    if (*line)
        (*line)->last->behind = newcomer;
    else
        *line = newcomer;
    (*line)->last = newcomer;
    newcomer->behind = NULL;
}

/* A GPU that has failed refuses every query. One refusal may pass, and must not wake a watch early. */
static bool is_over(sp_cuda_event *event) {
    int done;
    for (int attempt = 0; attempt < 2; attempt++)
        if (sp_cuda_event_query(&event->base, &done) == STREAMPOL_OK)
            return done;
    return true;
}

static void wake_first(watch **line) {
    watch *first = *line;
    if (first->behind) {
        first->behind->next_line = first->next_line;
        first->behind->last = first->last;
    }
    *line = first->behind ? first->behind : first->next_line;
    streampol_event_release(&first->event->base);
    first->wake(first->data);
    free(first);
}

/* Returns how long the lines that are left can do without another look. */
static long look_at(watch **line) {
    long nanoseconds = UNTIL_ROUSED;
    while (*line) {
        if (is_over((*line)->event)) {
            wake_first(line);
            continue;
        }
        if (!sp_cuda_alarm_set((*line)->event, rouse))
            nanoseconds = SHORT_SLEEP;
        else if (nanoseconds == UNTIL_ROUSED)
            nanoseconds = LONG_SLEEP;
        line = &(*line)->next_line;
    }
    return nanoseconds;
}

__attribute__((noreturn)) static void *serve(void *unused) {
    (void)unused;
    static watch *lines;
    for (long nanoseconds = UNTIL_ROUSED;;) {
        for (watch *arrival = sleep_for(nanoseconds), *next; arrival; arrival = next) {
            next = arrival->behind;
            join_a_line(&lines, arrival);
        }
        sp_driver_hold_exit();
        nanoseconds = look_at(&lines);
        sp_driver_allow_exit();
    }
}

static streampol_status start_locked(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&roused, &attributes);
    pthread_condattr_destroy(&attributes);
    const streampol_status status = sp_thread_start("streampol-watch", serve, NULL);
    is_started = status == STREAMPOL_OK;
    if (!is_started)
        pthread_cond_destroy(&roused);
    return status;
}

streampol_status sp_cuda_event_watch(streampol_event *event, streampol_host_fn wake, void *data) {
    int done;
    SP_TRY(sp_cuda_event_query(event, &done)); /* which also keeps a forked child away from the lock */
    if (done) {
        wake(data);
        return STREAMPOL_OK;
    }
    watch *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a watch");
    *made = (watch){.event = (sp_cuda_event *)event, .wake = wake, .data = data};

    pthread_mutex_lock(&lock);
    const streampol_status status = is_started ? STREAMPOL_OK : start_locked();
    if (status == STREAMPOL_OK) {
        streampol_event_retain(event);
        *end_of_arrivals = made;
        end_of_arrivals = &made->behind;
    }
    pthread_mutex_unlock(&lock);
    if (status == STREAMPOL_OK)
        rouse();
    else
        free(made);
    return status;
}
