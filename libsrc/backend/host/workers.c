#include "backend/host/workers.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/fork.h"
#include "base/thread.h"

/* Lives on its caller's stack. */
typedef struct job {
    void (*work)(void *);
    void *argument;
    int wanted;  /* helpers that may still join */
    int working; /* helpers inside `work` */
    struct job *next;
} job;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t job_posted, helper_left;
    job *jobs; /* oldest first */
    int workers;
    bool survives_fork;
} pool = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .job_posted = PTHREAD_COND_INITIALIZER,
    .helper_left = PTHREAD_COND_INITIALIZER,
};

/* The child has none of the workers and none of the other callers, whatever they were doing. */
static void reset_in_child(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.job_posted, NULL);
    pthread_cond_init(&pool.helper_left, NULL);
    pool.jobs = NULL;
    pool.workers = 0;
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    pool.survives_fork = sp_on_fork(NULL, NULL, reset_in_child) == 0;
}

static void *run_worker(void *unused) {
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        job *open = pool.jobs;
        while (open && open->wanted == 0)
            open = open->next;
        if (!open) {
            pthread_cond_wait(&pool.job_posted, &pool.lock);
            continue;
        }
        open->wanted--;
        open->working++;
        pthread_mutex_unlock(&pool.lock);
        open->work(open->argument);
        pthread_mutex_lock(&pool.lock);
        open->wanted = 0; /* it has no tasks left */
        if (--open->working == 0)
            pthread_cond_broadcast(&pool.helper_left);
    }
    return NULL;
}

static job **link_to(const job *target) {
    job **link = &pool.jobs;
    while (*link != target)
        link = &(*link)->next;
    return link;
}

static void post(job *ours) {
    const int helpers = ours->wanted;
    pthread_mutex_lock(&pool.lock);
    while (pool.workers < helpers && sp_thread_start("streampol-work", run_worker, NULL) == STREAMPOL_OK)
        pool.workers++;
    *link_to(NULL) = ours;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < helpers; i++)
        pthread_cond_signal(&pool.job_posted);
}

static void withdraw(job *ours) {
    pthread_mutex_lock(&pool.lock);
    *link_to(ours) = ours->next;
    while (ours->working > 0)
        pthread_cond_wait(&pool.helper_left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void sp_workers_share(void (*work)(void *), void *argument, int helpers) {
    if (!pool.survives_fork) {
        work(argument);
        return;
    }

    /* A cancelled caller would take the job's memory from under its helpers. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    job ours = {.work = work, .argument = argument, .wanted = helpers};
    post(&ours);
    work(argument);
    withdraw(&ours);
    pthread_setcancelstate(cancel_state, &cancel_state);
}
