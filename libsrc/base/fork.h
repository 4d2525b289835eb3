/* When and how fork handlers are registered. */
#ifndef SP_BASE_FORK_H
#define SP_BASE_FORK_H

#include <pthread.h>
#include <stdlib.h>

/* Marks a function that calls sp_on_fork, to run when the library is loaded. First use is too late:
 * a fork that another thread has begun skips a new handler, and its child gets locks that nobody frees.
 * Such a function sets up only what its handlers need. */
#define SP_WATCHES_FOR_FORK __attribute__((constructor))

/* pthread_atfork, after the allocator's own. A statically linked jemalloc registers at its first call, and
 * as the later one it would stay locked while our handlers free memory or wait for a thread that does. */
static inline int sp_on_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
    void *volatile starts_the_allocator = malloc(1);
    free(starts_the_allocator);
    return pthread_atfork(prepare, parent, child);
}

#endif
