/* Notifiers, watching host events. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "support/objects.h"

static streampol_notifier *notifier;

static void watch_now(streampol_stream *stream, uint64_t token) {
    streampol_event *event = new_event(stream);
    CHECK_OK(streampol_notifier_watch(notifier, event, token));
    streampol_event_release(event);
}

static void is_readable_only_while_it_has_tokens(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    uint64_t tokens[8];
    size_t count = 99;
    CHECK_OK(streampol_notifier_create(&notifier));
    close_gate(stream, &gate);
    for (uint64_t token = 0; token < 3; token++)
        watch_now(stream, UINT64_MAX - token);
    CHECK(!is_readable(notifier, 20));
    CHECK_OK(streampol_notifier_take(notifier, tokens, 8, &count));
    CHECK_EQ(count, 0);

    open_gate(&gate);
    finish_and_release(stream);
    for (uint64_t token = 0; token < 3; token++)
        CHECK_EQ(next_token(notifier), UINT64_MAX - token);
    CHECK(!is_readable(notifier, 0));
    streampol_notifier_destroy(notifier);
}

static void takes_no_more_than_fits(void) {
    streampol_stream *idle = new_stream(HOST);
    uint64_t tokens[3] = {0, 0, 99};
    size_t count;
    CHECK_OK(streampol_notifier_create(&notifier));
    for (uint64_t token = 1; token <= 3; token++)
        watch_now(idle, token);
    CHECK_OK(streampol_notifier_take(notifier, tokens, 0, &count));
    CHECK_EQ(count, 0);
    CHECK_OK(streampol_notifier_take(notifier, tokens, 2, &count));
    CHECK(count == 2 && tokens[0] == 1 && tokens[1] == 2 && tokens[2] == 99);
    CHECK_EQ(next_token(notifier), 3);
    streampol_notifier_destroy(notifier);
    streampol_stream_release(idle);
}

static void an_early_event_is_not_held_by_a_later_one(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t first;
    sem_t second;
    CHECK_OK(streampol_notifier_create(&notifier));
    close_gate(stream, &first);
    streampol_event *early = new_event(stream);
    close_gate(stream, &second);
    watch_now(stream, 2);
    CHECK_OK(streampol_notifier_watch(notifier, early, 1));
    open_gate(&first);
    CHECK_EQ(next_token(notifier), 1);
    CHECK(!is_readable(notifier, 20));
    open_gate(&second);
    CHECK_EQ(next_token(notifier), 2);
    streampol_event_release(early);
    streampol_notifier_destroy(notifier);
    finish_and_release(stream);
}

static void a_pending_watch_never_writes_to_the_closed_descriptor(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    CHECK_OK(streampol_notifier_create(&notifier));
    int descriptor = streampol_notifier_fd(notifier);
    CHECK(fcntl(descriptor, F_GETFD) & FD_CLOEXEC);
    close_gate(stream, &gate);
    watch_now(stream, 1);
    streampol_notifier_destroy(notifier);

    CHECK_OK(streampol_notifier_create(&notifier));
    CHECK_EQ(streampol_notifier_fd(notifier), descriptor);
    open_gate(&gate);
    finish_and_release(stream);
    CHECK(!is_readable(notifier, 20));
    streampol_notifier_destroy(notifier);
}

enum { THREADS = 4, WATCHES = 1000 };

static void *watch_many(void *next) {
    streampol_stream *stream = new_stream(HOST);
    for (int i = 0; i < WATCHES; i++) {
        CHECK_OK(streampol_stream_delay(stream, 0));
        watch_now(stream, (uint64_t)atomic_fetch_add((atomic_int *)next, 1));
    }
    streampol_stream_release(stream);
    return NULL;
}

static void delivers_each_token_once(void) {
    static bool seen[THREADS * WATCHES];
    atomic_int next = 0;
    CHECK_OK(streampol_notifier_create(&notifier));
    run_threads(THREADS, watch_many, &next);
    for (size_t i = 0; i < sizeof seen; i++) {
        uint64_t token = next_token(notifier);
        CHECK(token < sizeof seen && !seen[token]);
        seen[token] = true;
    }
    CHECK(!is_readable(notifier, 0));
    streampol_notifier_destroy(notifier);
}

static void reports_a_lack_of_descriptors(void) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    CHECK_FAILS(streampol_notifier_create(&notifier), STREAMPOL_ERROR_SYSTEM, "descriptor");
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
    CHECK(notifier == NULL);
}

static void refuses_null(void) {
    uint64_t token;
    size_t count;
    CHECK_FAILS(streampol_notifier_create(NULL), STREAMPOL_ERROR_VALUE, "notifier");
    CHECK_OK(streampol_notifier_create(&notifier));
    CHECK_FAILS(streampol_notifier_watch(notifier, NULL, 1), STREAMPOL_ERROR_VALUE, "event");
    CHECK_FAILS(streampol_notifier_take(NULL, &token, 1, &count), STREAMPOL_ERROR_VALUE, "notifier");
    CHECK_FAILS(streampol_notifier_take(notifier, NULL, 1, &count), STREAMPOL_ERROR_VALUE, "tokens");
    CHECK_FAILS(streampol_notifier_take(notifier, &token, 1, NULL), STREAMPOL_ERROR_VALUE, "count");
    CHECK_EQ(streampol_notifier_fd(NULL), -1);
    streampol_notifier_destroy(NULL);
    streampol_notifier_destroy(notifier);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(is_readable_only_while_it_has_tokens), CASE(takes_no_more_than_fits),
                     CASE(an_early_event_is_not_held_by_a_later_one),
                     CASE(a_pending_watch_never_writes_to_the_closed_descriptor),
                     CASE(delivers_each_token_once), CASE(reports_a_lack_of_descriptors), CASE(refuses_null));
}
