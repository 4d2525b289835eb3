#include "backend/host/queue.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/refcount.h"
#include "base/thread.h"

enum {
    IDLE_SECONDS = 2,     /* a thread with no queue to serve ends after this long */
    MOST_SPARE_JOBS = 256 /* kept, so that a warm queue allocates nothing */
};

typedef struct job {
    struct job *next;
    sp_job_fn run;
    alignas(max_align_t) unsigned char data[SP_JOB_CAPACITY];
} job;

typedef struct watcher {
    struct watcher *next;
    uint64_t position;
    streampol_host_fn wake;
    void *data;
    bool is_allocated; /* else it is on a waiting thread's stack */
} watcher;

struct sp_queue {
    sp_refcount references; /* a busy queue holds one on itself */
    _Atomic uint64_t pushed, finished;
    job *first_job, *last_job;             /* the first is the one that runs */
    watcher *first_watcher, *last_watcher; /* by position */
    sp_queue *next_busy, **busy_link;
    sp_queue *next_unserved;
};

/* One lock serves every queue: it is held for a few pointer moves, and it keeps fork simple. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    sp_queue *busy;     /* every queue that has jobs */
    sp_queue *unserved; /* those of them that no thread has taken yet */
    int spare_threads;  /* waiting threads, less the unserved queues that they are about to take */
    job *spare_jobs;
    int num_spare_jobs;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .work_arrived = PTHREAD_COND_INITIALIZER};

static _Thread_local sp_queue *serving;

static void drop_first_job(sp_queue *queue) {
    job *done = queue->first_job;
    queue->first_job = done->next;
    atomic_fetch_add_explicit(&queue->finished, 1, memory_order_release);
    if (shared.num_spare_jobs == MOST_SPARE_JOBS) {
        free(done);
        return;
    }
    done->next = shared.spare_jobs;
    shared.spare_jobs = done;
    shared.num_spare_jobs++;
}

static watcher take_first_watcher(sp_queue *queue) {
    watcher first = *queue->first_watcher;
    if (first.is_allocated)
        free(queue->first_watcher);
    queue->first_watcher = first.next;
    return first;
}

static void wake_watchers(sp_queue *queue) {
    while (queue->first_watcher && sp_queue_reached(queue, queue->first_watcher->position)) {
        watcher due = take_first_watcher(queue);
        due.wake(due.data);
    }
}

static void mark_busy(sp_queue *queue) {
    sp_queue_retain(queue);
    queue->next_busy = shared.busy;
    queue->busy_link = &shared.busy;
    if (shared.busy)
        shared.busy->busy_link = &queue->next_busy;
    shared.busy = queue;
}

static void mark_idle(sp_queue *queue) {
    *queue->busy_link = queue->next_busy;
    if (queue->next_busy)
        queue->next_busy->busy_link = queue->busy_link;
    sp_queue_release(queue);
}

static void drain(sp_queue *queue) {
    serving = queue;
    while (queue->first_job) {
        job *next = queue->first_job;
        pthread_mutex_unlock(&shared.lock);
        next->run(next->data);
        pthread_mutex_lock(&shared.lock);
        drop_first_job(queue);
        wake_watchers(queue);
    }
    serving = NULL;
    mark_idle(queue);
}

/* NULL once the thread has been idle for long enough. */
static sp_queue *take_unserved(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    int code = 0;
    while (!shared.unserved && code != ETIMEDOUT)
        code = pthread_cond_timedwait(&shared.work_arrived, &shared.lock, &deadline);
    sp_queue *queue = shared.unserved;
    if (queue)
        shared.unserved = queue->next_unserved;
    return queue;
}

static void *serve(void *unused) {
    pthread_mutex_lock(&shared.lock);
    for (sp_queue *queue = take_unserved(); queue; queue = take_unserved()) {
        drain(queue);
        shared.spare_threads++;
    }
    shared.spare_threads--;
    pthread_mutex_unlock(&shared.lock);
    return unused;
}

static streampol_status find_thread_for(sp_queue *queue) {
    if (shared.spare_threads > 0) {
        shared.spare_threads--;
        pthread_cond_signal(&shared.work_arrived);
    } else {
        SP_TRY(sp_thread_start("streampol queue", serve, NULL));
    }
    queue->next_unserved = shared.unserved;
    shared.unserved = queue;
    mark_busy(queue);
    return STREAMPOL_OK;
}

static void lock_for_fork(void) {
    pthread_mutex_lock(&shared.lock);
}

static void unlock_in_parent(void) {
    pthread_mutex_unlock(&shared.lock);
}

/* The jobs and watches are the parent's: running them here would run them twice. */
static void abandon(sp_queue *queue) {
    while (queue->first_watcher)
        take_first_watcher(queue);
    if (queue == serving)
        return;
    while (queue->first_job)
        drop_first_job(queue);
    mark_idle(queue);
}

static void reset_in_child(void) {
    for (sp_queue *queue = shared.busy, *next; queue; queue = next) {
        next = queue->next_busy;
        abandon(queue);
    }
    shared.work_arrived = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    shared.unserved = NULL;
    shared.spare_threads = 0;
    pthread_mutex_unlock(&shared.lock);
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(lock_for_fork, unlock_in_parent, reset_in_child);
}

streampol_status sp_queue_create(sp_queue **queue) {
    sp_queue *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a stream");
    *made = (sp_queue){.references = 1};
    *queue = made;
    return STREAMPOL_OK;
}

sp_queue *sp_queue_retain(sp_queue *queue) {
    sp_ref(&queue->references);
    return queue;
}

void sp_queue_release(sp_queue *queue) {
    if (sp_unref(&queue->references))
        free(queue);
}

static streampol_status push_locked(sp_queue *queue, sp_job_fn run, const void *data, size_t size) {
    if (!shared.spare_jobs) {
        shared.spare_jobs = calloc(1, sizeof(job));
        if (!shared.spare_jobs)
            return SP_FAIL_MEMORY("a stream's work");
        shared.num_spare_jobs = 1;
    }
    if (!queue->first_job)
        SP_TRY(find_thread_for(queue));

    job *added = shared.spare_jobs;
    shared.spare_jobs = added->next;
    shared.num_spare_jobs--;
    added->next = NULL;
    added->run = run;
    memcpy(added->data, data, size);
    *(queue->first_job ? &queue->last_job->next : &queue->first_job) = added;
    queue->last_job = added;
    atomic_fetch_add(&queue->pushed, 1);
    return STREAMPOL_OK;
}

streampol_status sp_queue_push(sp_queue *queue, sp_job_fn run, const void *data, size_t size) {
    pthread_mutex_lock(&shared.lock);
    streampol_status status = push_locked(queue, run, data, size);
    pthread_mutex_unlock(&shared.lock);
    return status;
}

uint64_t sp_queue_position(const sp_queue *queue) {
    return atomic_load(&queue->pushed);
}

bool sp_queue_reached(const sp_queue *queue, uint64_t position) {
    return atomic_load_explicit(&queue->finished, memory_order_acquire) >= position;
}

static void add_watcher(sp_queue *queue, watcher *added) {
    /* Events are mostly watched in the order that they were recorded. */
    bool goes_last = queue->first_watcher && queue->last_watcher->position <= added->position;
    watcher **link = goes_last ? &queue->last_watcher->next : &queue->first_watcher;
    while (*link && (*link)->position <= added->position)
        link = &(*link)->next;
    added->next = *link;
    *link = added;
    if (!added->next)
        queue->last_watcher = added;
    wake_watchers(queue);
}

static void signal_waiter(void *condition) {
    pthread_cond_signal(condition);
}

streampol_status sp_queue_wait(sp_queue *queue, uint64_t position) {
    if (sp_queue_reached(queue, position))
        return STREAMPOL_OK;
    if (queue == serving)
        return SP_FAIL(STREAMPOL_ERROR_STATE, "a function that a stream runs cannot wait for that stream");
    /* The waiter's own: one in the queue could reach a forked child with a waiter that is not there. */
    pthread_cond_t reached = PTHREAD_COND_INITIALIZER;
    watcher waiter = {.position = position, .wake = signal_waiter, .data = &reached};
    pthread_mutex_lock(&shared.lock);
    add_watcher(queue, &waiter);
    while (!sp_queue_reached(queue, position))
        pthread_cond_wait(&reached, &shared.lock);
    pthread_mutex_unlock(&shared.lock);
    pthread_cond_destroy(&reached);
    return STREAMPOL_OK;
}

streampol_status sp_queue_watch(sp_queue *queue, uint64_t position, streampol_host_fn wake, void *data) {
    watcher *added = malloc(sizeof *added);
    if (!added)
        return SP_FAIL_MEMORY("a watch");
    *added = (watcher){.position = position, .wake = wake, .data = data, .is_allocated = true};
    pthread_mutex_lock(&shared.lock);
    add_watcher(queue, added);
    pthread_mutex_unlock(&shared.lock);
    return STREAMPOL_OK;
}

bool sp_queue_in_job(void) {
    return serving != NULL;
}
