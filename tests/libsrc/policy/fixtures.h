/* What the policy tests share. */
#ifndef TESTS_POLICY_FIXTURES_H
#define TESTS_POLICY_FIXTURES_H

#include "support/objects.h"

static inline streampol_task *new_task(void) {
    streampol_task *task = NULL;
    CHECK_OK(streampol_task_create(&task));
    return task;
}

/* What streampol_current_stream gives inside `task`. */
static inline streampol_stream *current_in(streampol_task *task, streampol_device device) {
    CHECK_OK(streampol_task_enter(task));
    streampol_stream *stream = current_stream(device);
    CHECK_OK(streampol_task_leave(task));
    return stream;
}

#define OPTIONS(...) (&(streampol_scope_options){.size = sizeof(streampol_scope_options), __VA_ARGS__})
#define CALLERS(...)                                       \
    .caller_streams = (streampol_stream *[]){__VA_ARGS__}, \
    .num_caller_streams = sizeof((streampol_stream *[]){__VA_ARGS__}) / sizeof(streampol_stream *)

static inline streampol_scope *enter(const streampol_scope_options *options) {
    streampol_scope *scope = NULL;
    CHECK_OK(streampol_scope_enter(options, &scope));
    return scope;
}

/* Valid until the next call. */
static inline const char *explanation(streampol_device device) {
    static _Thread_local char text[512];
    CHECK_OK(streampol_explain_stream(device, text, sizeof text, NULL));
    return text;
}

static inline streampol_status load_text(const char *text) {
    char path[] = "/tmp/streampol-test-XXXXXX";
    int file = mkstemp(path);
    CHECK(file >= 0);
    CHECK_EQ(write(file, text, strlen(text)), strlen(text));
    close(file);
    streampol_status status = streampol_load_config(path);
    unlink(path);
    return status;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, run, argument), 0);
    return thread;
}

static inline void *join_thread(pthread_t thread) {
    void *result = NULL;
    CHECK_EQ(pthread_join(thread, &result), 0);
    return result;
}

static inline void *on_new_thread(void *(*run)(void *), void *argument) {
    return join_thread(start_thread(run, argument));
}

#endif
