#include "policy/lock.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "base/fork.h"

enum { TASK_LOCKS = 16, ALL_LOCKS = SP_LOCK_FIRST_TASK + TASK_LOCKS, CACHE_LINE = 64 };

static struct {
    alignas(CACHE_LINE) pthread_mutex_t mutex;
} locks[ALL_LOCKS];

static void lock_all(void) {
    for (int lock = 0; lock < ALL_LOCKS; lock++)
        pthread_mutex_lock(&locks[lock].mutex);
}

static void unlock_all(void) {
    for (int lock = 0; lock < ALL_LOCKS; lock++)
        pthread_mutex_unlock(&locks[lock].mutex);
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    for (int lock = 0; lock < ALL_LOCKS; lock++)
        pthread_mutex_init(&locks[lock].mutex, NULL);
    (void)sp_on_fork(lock_all, unlock_all, unlock_all);
}

sp_lock_id sp_lock_for_task(void) {
    static atomic_uint tasks_made;
    unsigned turn = atomic_fetch_add_explicit(&tasks_made, 1, memory_order_relaxed);
    return (sp_lock_id)(SP_LOCK_FIRST_TASK + turn % TASK_LOCKS);
}

void sp_lock(sp_lock_id lock) {
    pthread_mutex_lock(&locks[lock].mutex);
}

void sp_unlock(sp_lock_id lock) {
    pthread_mutex_unlock(&locks[lock].mutex);
}
