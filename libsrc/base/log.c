#include "base/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"

static const char *const level_names[] = {"off", "warning", "info", "debug"};

atomic_int sp_log_threshold = INT_MAX;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static streampol_log_level environment_level;

/* Read-locked while a handler runs, so that replacing it waits for those calls. */
static pthread_rwlock_t handler_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static streampol_log_fn user_handler;
static void *user_handler_data;
static _Thread_local bool in_handler;

static streampol_log_level parse_level(const char *text) {
    static const char *const for_everything[] = {"1", "all", "on", "true", "yes"};
    char word[16];
    if (!text || sscanf(text, "%15s", word) != 1)
        return STREAMPOL_LOG_OFF;
    for (int level = STREAMPOL_LOG_OFF; level <= STREAMPOL_LOG_DEBUG; level++)
        if (strcasecmp(word, level_names[level]) == 0)
            return (streampol_log_level)level;
    for (size_t i = 0; i < sizeof for_everything / sizeof *for_everything; i++)
        if (strcasecmp(word, for_everything[i]) == 0)
            return STREAMPOL_LOG_DEBUG;
    return STREAMPOL_LOG_OFF;
}

static void reset_lock_in_child(void) {
    handler_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(NULL, NULL, reset_lock_in_child);
}

static void start(void) {
    environment_level = parse_level(getenv("STREAMPOL_LOG"));
    atomic_store(&sp_log_threshold, (int)environment_level);
}

void sp_log_write(streampol_log_level level, const char *format, ...) {
    pthread_once(&started, start);
    if (in_handler || (int)level > atomic_load(&sp_log_threshold))
        return;

    char message[SP_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    in_handler = true;
    pthread_rwlock_rdlock(&handler_lock);
    if ((int)level <= atomic_load(&sp_log_threshold)) {
        if (user_handler)
            user_handler(level, message, user_handler_data);
        else
            (void)fprintf(stderr, "streampol %s [thread %d]: %s\n", level_names[level], gettid(), message);
    }
    pthread_rwlock_unlock(&handler_lock);
    in_handler = false;
}

streampol_status streampol_set_log_handler(streampol_log_level level, streampol_log_fn handler,
                                           void *user_data) {
    if ((unsigned)level > STREAMPOL_LOG_DEBUG)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "unknown log level %d", (int)level);
    if (in_handler)
        return SP_FAIL(STREAMPOL_ERROR_STATE, "a log handler cannot replace itself while it runs");
    pthread_once(&started, start);
    pthread_rwlock_wrlock(&handler_lock);
    user_handler = handler;
    user_handler_data = user_data;
    atomic_store(&sp_log_threshold, (int)(handler ? level : environment_level));
    pthread_rwlock_unlock(&handler_lock);
    return STREAMPOL_OK;
}
