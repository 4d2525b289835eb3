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

static bool is_before(const watch *first, const watch *second) {
    return sp_cuda_is_reached_by(first->event->place, second->event->place);
}

/* Fails for another stream's line, or if the order with some watch in it is not known. */
static bool try_to_join(watch **line, watch *newcomer) {
    watch *first = *line;
    if (first->event->place.stream_id != newcomer->event->place.stream_id)
        return false;
    watch **spot = is_before(first->last, newcomer) ? &first->last->behind : line;
    while (*spot && is_before(*spot, newcomer))
        spot = &(*spot)->behind;
    if (*spot && !is_before(newcomer, *spot))
        return false;
    newcomer->behind = *spot;
    *spot = newcomer;
    (*line)->next_line = first->next_line;
    (*line)->last = newcomer->behind ? first->last : newcomer;
    return true;
}

static void join_a_line(watch **line, watch *newcomer) {
    for (; *line; line = &(*line)->next_line)
        if (try_to_join(line, newcomer))
            return;
    newcomer->behind = NULL;
    *line = newcomer->last = newcomer;
}

/* A GPU that has failed refuses every query. One refusal may pass, and must not wake a watch early. */
static bool is_over(const watch *self) {
    int done;
    if (sp_cuda_event_query(&self->event->base, &done) == STREAMPOL_OK)
        return done;
    nanosleep(&(struct timespec){.tv_nsec = SHORT_SLEEP}, NULL);
    return sp_cuda_event_query(&self->event->base, &done) != STREAMPOL_OK || done;
}

/* Wakes the watches of a line, from its first to `last`. */
static void wake_up_to(watch **line, const watch *last) {
    watch *first = *line, *rest = last->behind;
    if (rest) {
        rest->next_line = first->next_line;
        rest->last = first->last;
    }
    *line = rest ? rest : first->next_line;
    for (watch *each = first, *next; each != rest; each = next) {
        next = each->behind;
        streampol_event_release(&each->event->base);
        each->wake(each->data);
        free(each);
    }
}

/* Returns how long the lines that are left can do without another look. */
static long look_at(watch **line) {
    long nanoseconds = UNTIL_ROUSED;
    while (*line) {
        watch *first = *line;
        if (is_over(first)) {
            wake_up_to(line, first->behind && is_over(first->last) ? first->last : first);
            continue;
        }
        if (!sp_cuda_alarm_set(first->event, rouse))
            nanoseconds = SHORT_SLEEP;
        else if (nanoseconds == UNTIL_ROUSED)
            nanoseconds = LONG_SLEEP;
        line = &first->next_line;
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
        is_roused = true;
    }
    pthread_mutex_unlock(&lock);
    if (status == STREAMPOL_OK)
        pthread_cond_signal(&roused);
    else
        free(made);
    return status;
}
