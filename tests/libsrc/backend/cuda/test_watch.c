/* Watches of CUDA events. The double ends the process where a driver would hold up a callback's caller. */
#include "support/on_double.h"

enum { MANY_STREAMS = 200 };

static streampol_notifier *notifier;

/* A watch that ends during exit leaves its event's handle to the driver, and many here do. */
/* NOLINTNEXTLINE(misc-use-internal-linkage): LeakSanitizer looks it up by name */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:cuEventCreate";
}

static void watch(streampol_event *event, uint64_t token) {
    if (!notifier)
        CHECK_OK(streampol_notifier_create(&notifier));
    CHECK_OK(streampol_notifier_watch(notifier, event, token));
    streampol_event_release(event);
}

static streampol_event *event_behind_a_hold(streampol_stream *stream) {
    double_hold(streampol_stream_handle(stream));
    return new_event(stream);
}

static void watch_held_stream(streampol_stream *stream, uint64_t token) {
    watch(event_behind_a_hold(stream), token);
}

static void wait_for_the_pause(void) {
    while (!double_is_paused())
        usleep(50);
}

/* Watches that begin before double_resume reach the watcher together. This one, of token 0, never ends. */
static void pause_the_watcher(void) {
    streampol_stream *stream = new_stream(GPU(1));
    double_pause("cuStreamCreateWithPriority");
    watch_held_stream(stream, 0);
    wait_for_the_pause();
    streampol_stream_release(stream);
}

static void the_watches_of_a_stream_fire_in_order_and_share_one_callback(void) {
    streampol_stream *stream = new_stream(GPU(0));
    for (uint64_t token = 0; token < 500; token++)
        watch_held_stream(stream, token);
    wait_for_callbacks(1);
    CHECK(!is_readable(notifier, 20));
    CHECK_EQ(double_calls("cuStreamAddCallback"), 1);
    CHECK_EQ(double_live_streams(), 2);
    double_release_all();
    CHECK_EQ(stream_is_done(stream), 1);
    for (uint64_t token = 0; token < 500; token++)
        CHECK_EQ(next_token(notifier), token);
    streampol_stream_release(stream);
}

/* So many rounds that the test runs out of time if only the watcher's look of each second finds them. */
static void each_watch_is_woken_by_a_callback(void) {
    streampol_stream *stream = new_stream(GPU(0));
    for (uint64_t token = 0; token < 2000; token++) {
        wait_for_callbacks(0);
        watch_held_stream(stream, token);
        wait_for_callbacks(1);
        double_release_all();
        CHECK_EQ(next_token(notifier), token);
    }
    streampol_stream_release(stream);
}

static void nothing_polls_while_a_few_streams_are_watched(void) {
    for (int token = 0; token < 16; token++) {
        streampol_stream *stream = new_stream(GPU(token % 2));
        watch_held_stream(stream, token);
        streampol_stream_release(stream);
    }
    wait_for_callbacks(16);
    double_forget_calls();
    CHECK(!is_readable(notifier, 200));
    CHECK(double_calls("cuEventQuery") <= 5L * 16);
}

static void among_many_streams_each_watch_fires_with_its_own(void) {
    streampol_stream *streams[MANY_STREAMS];
    for (int i = 0; i < MANY_STREAMS; i++) {
        streams[i] = new_stream(GPU(i % 2));
        watch_held_stream(streams[i], i);
    }
    CHECK(!is_readable(notifier, 20));
    for (int i = MANY_STREAMS - 1; i >= 0; i--) {
        double_release(streampol_stream_handle(streams[i]));
        CHECK_EQ(next_token(notifier), i);
        streampol_stream_release(streams[i]);
    }
    CHECK(double_live_streams() <= MANY_STREAMS + (2 * 16));
}

static void an_earlier_event_that_is_watched_later_fires_first(void) {
    streampol_stream *stream = new_stream(GPU(0));
    streampol_stream *other = new_stream(GPU(0));
    streampol_event *early = event_behind_a_hold(stream);
    double_hold(streampol_stream_handle(other));
    CHECK_OK(streampol_stream_wait_stream(stream, other));
    watch(new_event(stream), 2);
    wait_for_callbacks(1);
    watch(early, 1);
    wait_for_callbacks(2);
    double_release(streampol_stream_handle(stream));
    CHECK_EQ(next_token(notifier), 1);
    CHECK(!is_readable(notifier, 20));
    double_release_all();
    CHECK_EQ(next_token(notifier), 2);
    streampol_stream_release(stream);
    streampol_stream_release(other);
}

static void watches_that_begin_in_any_order_end_in_the_streams(void) {
    enum { EVENTS = 101 };
    streampol_stream *stream = new_stream(GPU(0));
    streampol_event *events[EVENTS];
    for (int i = 0; i < EVENTS; i++)
        events[i] = event_behind_a_hold(stream);
    pause_the_watcher();
    for (int i = 0; i < EVENTS; i++) {
        const int chosen = (50 + 37 * i) % EVENTS;
        watch(events[chosen], chosen);
    }
    double_resume();
    wait_for_callbacks(2);
    CHECK(!is_readable(notifier, 20));
    CHECK_EQ(double_pending_callbacks(), 2);
    double_release(streampol_stream_handle(stream));
    for (int i = 0; i < EVENTS; i++)
        CHECK_EQ(next_token(notifier), i);
    streampol_stream_release(stream);
}

static void *record_on(void *stream) {
    return new_event(stream);
}

static void a_record_that_began_first_and_ended_last_holds_up_no_other(void) {
    streampol_stream *stream = new_stream(GPU(0));
    streampol_stream *other = new_stream(GPU(0));
    pthread_t thread;
    void *late;
    double_pause("cuEventRecord");
    CHECK_EQ(pthread_create(&thread, NULL, record_on, stream), 0);
    wait_for_the_pause();
    streampol_event *early = event_behind_a_hold(stream);
    double_hold(streampol_stream_handle(other));
    CHECK_OK(streampol_stream_wait_stream(stream, other));
    double_resume();
    CHECK_EQ(pthread_join(thread, &late), 0);
    watch(late, 2);
    watch(early, 1);
    double_release(streampol_stream_handle(stream));
    CHECK_EQ(next_token(notifier), 1);
    CHECK(!is_readable(notifier, 20));
    streampol_stream_release(stream);
    streampol_stream_release(other);
}

static void a_callback_that_fails_leaves_no_wait_in_front_of_anothers(void) {
    streampol_stream *streams[] = {new_stream(GPU(0)), new_stream(GPU(0))};
    pause_the_watcher();
    watch_held_stream(streams[0], 1);
    watch_held_stream(streams[1], 2);
    double_fail("cuStreamAddCallback", 1, CUDA_ERROR_OUT_OF_MEMORY);
    double_resume();
    wait_for_callbacks(3);
    CHECK(double_failed_call());
    double_release(streampol_stream_handle(streams[1]));
    wait_for_callbacks(2);
    CHECK_EQ(next_token(notifier), 2);
    streampol_stream_release(streams[0]);
    streampol_stream_release(streams[1]);
}

static void a_stream_does_not_wait_for_the_last_holder_of_its_handle(void) {
    void *handle = double_stream_create(0, true);
    streampol_stream *old = wrap(handle);
    watch_held_stream(old, 1);
    wait_for_callbacks(1);
    streampol_stream_release(old);
    double_stream_destroy(handle);
    CHECK(double_stream_create(0, true) == handle);
    streampol_stream *young = wrap(handle);
    watch_held_stream(young, 2);
    double_release(handle);
    CHECK_EQ(next_token(notifier), 2);
    streampol_stream_release(young);
}

static void a_query_that_fails_once_wakes_nothing(void) {
    streampol_stream *stream = new_stream(GPU(0));
    double_fail("cuEventQuery", 1, CUDA_ERROR_OUT_OF_MEMORY); /* the first is the caller's */
    watch_held_stream(stream, 1);
    CHECK(!is_readable(notifier, 20));
    wait_for_callbacks(1);
    CHECK(double_failed_call());
    streampol_stream_release(stream);
}

static void a_fault_wakes_its_gpus_watches_and_spares_the_other_gpu(void) {
    streampol_stream *streams[] = {new_stream(GPU(0)), new_stream(GPU(1))};
    int done;
    watch_held_stream(streams[0], 10);
    watch_held_stream(streams[1], 11);
    watch_held_stream(streams[1], 12);
    streampol_event *event = new_event(streams[1]);
    double_fault(1);
    CHECK_EQ(next_token(notifier), 11);
    CHECK_EQ(next_token(notifier), 12);
    CHECK_FAILS(streampol_event_query(event, &done), STREAMPOL_ERROR_CUDA, "CUDA_ERROR_ILLEGAL_ADDRESS");
    CHECK_FAILS(streampol_stream_synchronize(streams[1]), STREAMPOL_ERROR_CUDA, "CUDA_ERROR_ILLEGAL_ADDRESS");
    CHECK(!is_readable(notifier, 20));
    double_release_all();
    CHECK_EQ(next_token(notifier), 10);
    streampol_event_release(event);
    streampol_stream_release(streams[1]);
    finish_and_release(streams[0]);
}

static void a_fault_is_found_though_no_callback_reports_it(void) {
    streampol_stream *stream = new_stream(GPU(0));
    double_withhold_callbacks();
    watch_held_stream(stream, 1);
    wait_for_callbacks(1);
    double_fault(0);
    CHECK(is_readable(notifier, 5000));
    CHECK_EQ(next_token(notifier), 1);
    streampol_stream_release(stream);
}

static void a_reset_ends_the_watches_and_their_events_are_left_alone(void) {
    streampol_stream *stream = new_stream(GPU(0));
    double_withhold_callbacks();
    watch_held_stream(stream, 1);
    wait_for_callbacks(1);
    CHECK(!is_readable(notifier, 100));
    double_reset(0, true);
    CHECK_EQ(next_token(notifier), 1);
    streampol_stream_release(stream);
}

static void take_a_token_without_the_driver(void) {
    double_forget_calls();
    if (next_token(notifier) != 1 || double_calls(NULL) != 0)
        _exit(EXIT_FAILURE);
}

/* A handler that is registered before the driver opens runs after the driver's own. */
static void a_watch_ends_at_exit_and_leaves_the_driver_alone(void) {
    CHECK_EQ(atexit(take_a_token_without_the_driver), 0);
    streampol_stream *stream = new_stream(GPU(0));
    watch_held_stream(stream, 1);
    wait_for_callbacks(1);
    streampol_stream_release(stream);
    exit(EXIT_SUCCESS);
}

static void check_that_no_call_is_paused(void) {
    if (double_is_paused())
        _exit(EXIT_FAILURE);
}

static void *resume_soon(void *unused) {
    usleep(50 * 1000);
    double_resume();
    return unused;
}

static void exit_waits_for_the_watcher_to_leave_the_driver(void) {
    pthread_t thread;
    CHECK_EQ(atexit(check_that_no_call_is_paused), 0);
    pause_the_watcher();
    CHECK_EQ(pthread_create(&thread, NULL, resume_soon, NULL), 0);
    CHECK_EQ(pthread_detach(thread), 0);
    exit(EXIT_SUCCESS);
}

static void exit_gives_up_on_a_watcher_that_the_driver_holds(void) {
    pause_the_watcher();
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(the_watches_of_a_stream_fire_in_order_and_share_one_callback),
                     CASE(each_watch_is_woken_by_a_callback),
                     CASE(nothing_polls_while_a_few_streams_are_watched),
                     CASE(among_many_streams_each_watch_fires_with_its_own),
                     CASE(an_earlier_event_that_is_watched_later_fires_first),
                     CASE(watches_that_begin_in_any_order_end_in_the_streams),
                     CASE(a_record_that_began_first_and_ended_last_holds_up_no_other),
                     CASE(a_callback_that_fails_leaves_no_wait_in_front_of_anothers),
                     CASE(a_stream_does_not_wait_for_the_last_holder_of_its_handle),
                     CASE(a_query_that_fails_once_wakes_nothing),
                     CASE(a_fault_wakes_its_gpus_watches_and_spares_the_other_gpu),
                     CASE(a_fault_is_found_though_no_callback_reports_it),
                     CASE(a_reset_ends_the_watches_and_their_events_are_left_alone),
                     CASE(a_watch_ends_at_exit_and_leaves_the_driver_alone),
                     CASE(exit_waits_for_the_watcher_to_leave_the_driver),
                     CASE(exit_gives_up_on_a_watcher_that_the_driver_holds));
}
