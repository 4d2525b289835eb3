/* The library's own threads. */
#ifndef SP_BASE_THREAD_H
#define SP_BASE_THREAD_H

#include <sys/syscall.h>
#include <unistd.h>

#include "streampol.h"

/* Starts a detached thread that leaves the process's signals to the program's own threads. `name` has
 * at most 15 characters. */
streampol_status sp_thread_start(const char *name, void *(*run)(void *), void *argument);

/* The kernel's number for this thread. glibc has gettid only from 2.30 on. */
static inline int sp_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

#endif
