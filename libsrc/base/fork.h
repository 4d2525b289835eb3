/* When fork handlers are registered. */
#ifndef SP_BASE_FORK_H
#define SP_BASE_FORK_H

/* Marks a function that calls pthread_atfork, to run when the library is loaded. First use is too late:
 * a fork that another thread has begun skips a new handler, and its child gets locks that nobody frees.
 * Such a function sets up only what its handlers need. */
#define SP_WATCHES_FOR_FORK __attribute__((constructor))

#endif
