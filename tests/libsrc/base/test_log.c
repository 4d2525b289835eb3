/* The log, the last error and the version. */
#include <stdatomic.h>

#include "support/objects.h"

typedef struct record {
    int counts[STREAMPOL_LOG_DEBUG + 1];
    char last[1024];
} record;

static void keep(streampol_log_level level, const char *message, void *data) {
    record *kept = data;
    kept->counts[level]++;
    (void)snprintf(kept->last, sizeof kept->last, "%s", message);
}

/* Logs at the levels "info" and "debug". */
static void do_something(void) {
    streampol_stream *stream = new_stream(HOST);
    streampol_event *event = new_event(stream);
    CHECK_OK(streampol_stream_wait_event(stream, event));
    CHECK_OK(streampol_stream_set_name(stream, "100%s mine"));
    streampol_event_release(event);
    streampol_stream_release(stream);
}

static const char *standard_error_of_doing_something(void) {
    static char text[4096];
    int ends[2];
    int saved = dup(STDERR_FILENO);
    CHECK(saved >= 0 && pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    do_something();
    CHECK(dup2(saved, STDERR_FILENO) >= 0 && close(ends[1]) == 0);
    CHECK(read(ends[0], text, sizeof text - 1) >= 0);
    return text;
}

static void is_silent_by_default(void) {
    unsetenv("STREAMPOL_LOG");
    CHECK_STR(standard_error_of_doing_something(), "");
}

static void is_silent_for_a_word_that_means_off(void) {
    setenv("STREAMPOL_LOG", "false", 1);
    CHECK_STR(standard_error_of_doing_something(), "");
}

static void a_word_that_is_no_level_is_refused_until_it_is_corrected(void) {
    streampol_stream *stream = NULL;
    setenv("STREAMPOL_LOG", "inof", 1);
    CHECK_STR(standard_error_of_doing_something(), "");
    CHECK_FAILS(streampol_current_stream(HOST, &stream), STREAMPOL_ERROR_CONFIG,
                "STREAMPOL_LOG cannot be \"inof\"");
    setenv("STREAMPOL_LOG", "info", 1);
    CHECK_CONTAINS(standard_error_of_doing_something(), "100%s mine");
    CHECK_OK(streampol_current_stream(HOST, &stream));
}

static void the_environment_sets_the_default_level(void) {
    record kept = {0};
    setenv("STREAMPOL_LOG", " Info ", 1);
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, keep, &kept));
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_OFF, NULL, NULL));
    const char *text = standard_error_of_doing_something();
    CHECK_CONTAINS(text, "100%s mine");
    CHECK(!strstr(text, "waits"));
    CHECK_STR(kept.last, "");
}

static void a_handler_gets_the_levels_that_it_asks_for(void) {
    for (int level = STREAMPOL_LOG_OFF; level <= STREAMPOL_LOG_DEBUG; level++) {
        record kept = {0};
        CHECK_OK(streampol_set_log_handler((streampol_log_level)level, keep, &kept));
        do_something();
        CHECK_EQ(kept.counts[STREAMPOL_LOG_INFO] > 0, level >= STREAMPOL_LOG_INFO);
        CHECK_EQ(kept.counts[STREAMPOL_LOG_DEBUG] > 0, level >= STREAMPOL_LOG_DEBUG);
        CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_OFF, NULL, NULL));
    }
    CHECK_FAILS(streampol_set_log_handler((streampol_log_level)4, keep, NULL), STREAMPOL_ERROR_VALUE, "4");
}

static void call_the_library(streampol_log_level level, const char *message, void *calls) {
    (void)level;
    (void)message;
    int before = ++*(int *)calls;
    do_something();
    CHECK_EQ(*(int *)calls, before);
    CHECK_FAILS(streampol_set_log_handler(STREAMPOL_LOG_OFF, NULL, NULL), STREAMPOL_ERROR_STATE, "handler");
}

static void a_handler_may_call_the_library_but_not_replace_itself(void) {
    int calls = 0;
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, call_the_library, &calls));
    do_something();
    CHECK(calls > 0);
}

static atomic_int running;

static void dawdle(streampol_log_level level, const char *message, void *started) {
    (void)level;
    (void)message;
    running++;
    open_gate(started);
    let_free_work_run();
    running--;
}

static void *do_something_on_a_thread(void *unused) {
    do_something();
    return unused;
}

static void a_replaced_handler_has_stopped(void) {
    sem_t started;
    pthread_t thread;
    CHECK_EQ(sem_init(&started, 0, 0), 0);
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, dawdle, &started));
    CHECK_EQ(pthread_create(&thread, NULL, do_something_on_a_thread, NULL), 0);
    wait_at_gate(&started);
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_OFF, NULL, NULL));
    CHECK_EQ(running, 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void *fail_differently(void *unused) {
    streampol_op op;
    CHECK_STR(streampol_last_error(), "");
    CHECK_FAILS(streampol_op_from_name("theirs", &op), STREAMPOL_ERROR_VALUE, "theirs");
    return unused;
}

static void the_last_error_is_the_threads_and_survives_a_success(void) {
    streampol_op op;
    CHECK_FAILS(streampol_op_from_name("mine", &op), STREAMPOL_ERROR_VALUE, "mine");
    run_threads(4, fail_differently, NULL);
    do_something();
    CHECK_CONTAINS(streampol_last_error(), "mine");
}

static void the_library_has_the_headers_version(void) {
    CHECK_EQ(streampol_version(), STREAMPOL_VERSION);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(is_silent_by_default), CASE(is_silent_for_a_word_that_means_off),
        CASE(a_word_that_is_no_level_is_refused_until_it_is_corrected),
        CASE(the_environment_sets_the_default_level), CASE(a_handler_gets_the_levels_that_it_asks_for),
        CASE(a_handler_may_call_the_library_but_not_replace_itself), CASE(a_replaced_handler_has_stopped),
        CASE(the_last_error_is_the_threads_and_survives_a_success),
        CASE(the_library_has_the_headers_version));
}
