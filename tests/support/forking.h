/* Makes the moment of a fork certain. */
#ifndef TESTS_SUPPORT_FORKING_H
#define TESTS_SUPPORT_FORKING_H

#include <glob.h>
#include <pthread.h>

#include "support/check.h"

/* Runs `function` once a fork has begun, as another thread might. The fork handlers that it registers
 * come too late for that fork. */
static inline void during_fork(void (*function)(void)) {
    CHECK_EQ(pthread_atfork(function, NULL, NULL), 0);
}

typedef struct thread_count {
    int asleep, awake;
} thread_count;

static inline thread_count count_threads(void) {
    thread_count count = {0};
    glob_t found;
    CHECK_EQ(glob("/proc/self/task/*/stat", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char state = 0;
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (!file)
            continue;
        if (fscanf(file, "%*d (%*[^)]) %c", &state) == 1)
            *(state == 'S' ? &count.asleep : &count.awake) += 1;
        (void)fclose(file);
    }
    globfree(&found);
    return count;
}

/* Unlike the C library's malloc, AddressSanitizer's stays locked in a child if a thread was in it. */
static inline void let_threads_settle(void) {
#ifdef __SANITIZE_ADDRESS__
    for (int quiet_looks = 0; quiet_looks < 3; usleep(1000))
        quiet_looks = count_threads().awake > 1 ? 0 : quiet_looks + 1;
#endif
}

#endif
