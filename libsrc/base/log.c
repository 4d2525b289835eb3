#include "base/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/thread.h"

static const char *const level_names[] = {"off", "warning", "info", "debug"};

enum { UNREAD = INT_MAX };

atomic_int sp_log_threshold = UNREAD;

/* Read-locked while a handler runs, so that replacing it waits for those calls. */
static pthread_rwlock_t handler_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static streampol_log_fn user_handler;
static void *user_handler_data;
static _Thread_local bool in_handler;

/* strncasecmp would follow the locale, and Turkish has another lower case for I. */
static bool spells(const char *text, size_t length, const char *word) {
    if (length != strlen(word))
        return false;
    for (size_t at = 0; at < length; at++)
        if ((text[at] >= 'A' && text[at] <= 'Z' ? text[at] - 'A' + 'a' : text[at]) != word[at])
            return false;
    return true;
}

bool sp_log_parse_level(const char *text, streampol_log_level *level) {
    enum { MOST_WORDS = 8 };
    static const char *const words[][MOST_WORDS + 1] = {
        [STREAMPOL_LOG_OFF] = {"", "off", "0", "false", "no", "none"},
        [STREAMPOL_LOG_WARNING] = {"warning", "warn", "error"},
        [STREAMPOL_LOG_INFO] = {"info"},
        [STREAMPOL_LOG_DEBUG] = {"debug", "1", "all", "on", "true", "yes", "trace", "verbose"},
    };
    static const char spaces[] = " \t\r\n\v\f";
    text = text ? text + strspn(text, spaces) : "";
    size_t length = strlen(text);
    while (length > 0 && strchr(spaces, text[length - 1]))
        length--;
    for (int each = STREAMPOL_LOG_OFF; each <= STREAMPOL_LOG_DEBUG; each++) {
        for (const char *const *word = words[each]; *word; word++) {
            if (spells(text, length, *word)) {
                *level = (streampol_log_level)each;
                return true;
            }
        }
    }
    return false;
}

static void reset_lock_in_child(void) {
    handler_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(NULL, NULL, reset_lock_in_child);
}

/* A bad word, which the settings refuse, is read again until it has been corrected. */
static bool is_wanted(streampol_log_level level) {
    streampol_log_level named;
    if (atomic_load(&sp_log_threshold) == UNREAD && sp_log_parse_level(getenv("STREAMPOL_LOG"), &named))
        atomic_compare_exchange_strong(&sp_log_threshold, &(int){UNREAD}, (int)named);
    const int threshold = atomic_load(&sp_log_threshold);
    return threshold != UNREAD && (int)level <= threshold;
}

void sp_log_write(streampol_log_level level, const char *format, ...) {
    if (in_handler || !is_wanted(level))
        return;

    char message[SP_ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    in_handler = true;
    pthread_rwlock_rdlock(&handler_lock);
    if (is_wanted(level)) {
        if (user_handler)
            user_handler(level, message, user_handler_data);
        else
            (void)fprintf(stderr, "streampol %s [thread %d]: %s\n", level_names[level], sp_thread_id(),
                          message);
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
    pthread_rwlock_wrlock(&handler_lock);
    user_handler = handler;
    user_handler_data = user_data;
    atomic_store(&sp_log_threshold, handler ? (int)level : UNREAD);
    pthread_rwlock_unlock(&handler_lock);
    return STREAMPOL_OK;
}
