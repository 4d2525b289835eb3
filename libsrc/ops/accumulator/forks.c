#include "ops/accumulator/forks.h"

#include "base/fork.h"
#include "ops/accumulator/shards.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static streampol_accumulator *listed;

void sp_accumulator_list(streampol_accumulator *self) {
    pthread_mutex_lock(&list_lock);
    self->next = listed;
    self->link = &listed;
    if (listed)
        listed->link = &self->next;
    listed = self;
    pthread_mutex_unlock(&list_lock);
}

void sp_accumulator_unlist(streampol_accumulator *self) {
    pthread_mutex_lock(&list_lock);
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    pthread_mutex_unlock(&list_lock);
}

static void lock_list(void) {
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void) {
    pthread_mutex_unlock(&list_lock);
}

/* A GPU's shard needs no look: the child cannot use CUDA, and is told so when it reads. */
static bool has_queued_host_work(const streampol_accumulator *self) {
    streampol_event *last_use = self->shards[0].last_use;
    int done = 0;
    return last_use && (last_use->backend->event_query(last_use, &done) != STREAMPOL_OK || !done);
}

static void check_in_child(streampol_accumulator *self) {
    if (pthread_mutex_trylock(&self->lock) != 0) {
        self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        sp_accumulator_refuse(self, STREAMPOL_ERROR_STATE,
                              "another thread was using it when this process was forked");
        return;
    }
    if (has_queued_host_work(self))
        sp_accumulator_refuse(self, STREAMPOL_ERROR_STATE,
                              "its work was still queued when this process was forked, and runs only in "
                              "the parent: synchronize its stream before the fork");
    pthread_mutex_unlock(&self->lock);
}

static void check_all_in_child(void) {
    for (streampol_accumulator *each = listed; each; each = each->next)
        check_in_child(each);
    unlock_list();
}

/* With a priority, to come before the host queues' handler, after which dropped work counts as done. */
__attribute__((constructor(101))) static void watch_for_fork(void) {
    (void)sp_on_fork(lock_list, unlock_list, check_all_in_child);
}
