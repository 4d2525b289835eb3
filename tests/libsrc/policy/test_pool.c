#include <stdatomic.h>

#include "fixtures.h"

enum { THREADS = 6 };

static pthread_barrier_t together;

static void *lease(void *unused) {
    (void)unused;
    return current_stream(HOST);
}

static void *lease_and_hold(void *unused) {
    pthread_barrier_wait(&together);
    void *stream = lease(unused);
    pthread_barrier_wait(&together);
    CHECK(current_stream(HOST) == stream);
    return stream;
}

/* Checks how many of THREADS live threads have each stream. */
static void check_threads_per_stream(int expected) {
    pthread_t threads[THREADS];
    void *streams[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(lease_and_hold, NULL);
    for (int i = 0; i < THREADS; i++)
        streams[i] = join_thread(threads[i]);
    pthread_barrier_destroy(&together);
    for (int i = 0; i < THREADS; i++) {
        int sharers = 0;
        for (int j = 0; j < THREADS; j++)
            sharers += streams[j] == streams[i];
        CHECK_EQ(sharers, expected);
    }
}

static void each_thread_has_its_own_stream(void) {
    check_threads_per_stream(1);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    check_threads_per_stream(1);
}

static void the_single_policy_is_slot_zero(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    check_threads_per_stream(THREADS);
    streampol_stream *single = current_stream(HOST);
    CHECK_CONTAINS(explanation(HOST), "single policy (set_policy) gives slot 0 to the whole process");
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_THREAD));
    CHECK(current_stream(HOST) == single);
    CHECK_CONTAINS(explanation(HOST), "slot 0 to this thread alone");
}

static void a_full_pool_is_shared_evenly(void) {
    setenv("STREAMPOL_MAX_STREAMS", "3", 1);
    check_threads_per_stream(THREADS / 3);
}

static void a_new_lease_takes_the_least_shared_slot(void) {
    CHECK_OK(load_text("streaming = {policy = 'per-task', max_streams = 2}"));
    streampol_task *tasks[5];
    streampol_stream *streams[4];
    for (int i = 0; i < 4; i++)
        streams[i] = current_in(tasks[i] = new_task(), HOST);
    CHECK(streams[0] != streams[1] && streams[2] == streams[0] && streams[3] == streams[1]);
    streampol_task_release(tasks[1]);
    CHECK(current_in(tasks[1] = new_task(), HOST) == streams[1]);
    CHECK_OK(streampol_task_enter(tasks[4] = new_task()));
    CHECK_CONTAINS(explanation(HOST), "slot 0 to this task, shared with 2 more");
    CHECK_OK(streampol_task_leave(tasks[4]));
    for (int i = 0; i < 5; i++)
        streampol_task_release(tasks[i]);
}

static void short_threads_and_tasks_reuse_one_stream(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    void *first = on_new_thread(lease, NULL);
    for (int i = 0; i < 300; i++)
        CHECK(on_new_thread(lease, NULL) == first);
    for (int i = 0; i < 100000; i++) {
        streampol_task *task = new_task();
        CHECK(current_in(task, HOST) == first);
        streampol_task_release(task);
    }
}

static void a_delayed_stream_is_leased_last_but_before_sharing(void) {
    CHECK_OK(load_text("streaming.max_streams = 2"));
    streampol_stream *delayed = on_new_thread(lease, NULL);
    CHECK_OK(streampol_stream_delay(delayed, 30000000));
    CHECK(current_stream(HOST) != delayed);
    CHECK(on_new_thread(lease, NULL) == delayed);
}

static void a_policy_change_reaches_a_warm_thread_and_keeps_its_lease(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_task *task = new_task();
    streampol_stream *slot_zero = current_in(task, HOST), *own = current_stream(HOST);
    CHECK(own != slot_zero);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    CHECK(current_stream(HOST) == slot_zero);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_THREAD));
    CHECK(current_stream(HOST) == own);
    CHECK(current_in(task, HOST) == own);
    streampol_task_release(task);
}

static void max_streams_changes_under_held_leases(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_task *first = new_task(), *second = new_task(), *third = new_task();
    streampol_stream *slot_zero = current_in(first, HOST), *slot_one = current_in(second, HOST);

    CHECK_OK(load_text("streaming.max_streams = 1"));
    CHECK(current_in(second, HOST) == slot_one);
    streampol_task_release(second);
    CHECK(current_in(third, HOST) == slot_zero);

    CHECK_OK(load_text("streaming.max_streams = 2"));
    CHECK(current_stream(HOST) == slot_one);
    streampol_task_release(first);
    streampol_task_release(third);
}

static pthread_key_t late_key;

static void lease_late(void *stream) {
    *(streampol_stream **)stream = current_stream(HOST);
}

static void *lease_now_and_late(void *late_stream) {
    pthread_setspecific(late_key, late_stream);
    return current_stream(HOST);
}

static void a_lease_taken_in_a_later_destructor_is_returned(void) {
    void *first = on_new_thread(lease, NULL);
    CHECK_EQ(pthread_key_create(&late_key, lease_late), 0);
    streampol_stream *late = NULL;
    CHECK(on_new_thread(lease_now_and_late, (void *)&late) == first);
    CHECK(late == first);
    CHECK(current_stream(HOST) == first);
}

static void pinned_memory_has_the_host_stream(void) {
    CHECK(current_stream((streampol_device){STREAMPOL_DEVICE_CUDA_HOST, 0}) == current_stream(HOST));
}

static void bad_arguments_are_refused_when_cold_and_warm(void) {
    for (int round = 0; round < 2; round++) {
        streampol_stream *stream = NULL;
        CHECK_FAILS(streampol_current_stream(HOST, NULL), STREAMPOL_ERROR_VALUE, "`stream` is NULL");
        CHECK_FAILS(streampol_current_stream((streampol_device){0, 0}, &stream), STREAMPOL_ERROR_VALUE,
                    "type 0");
        CHECK_FAILS(streampol_current_stream((streampol_device){STREAMPOL_DEVICE_CUDA, -1}, &stream),
                    STREAMPOL_ERROR_VALUE, "cuda:-1");
        CHECK(stream == NULL);
        current_stream(HOST);
    }
}

static atomic_int names_logged, warnings_logged;

static void count_messages(streampol_log_level level, const char *message, void *unused) {
    (void)unused;
    names_logged += strstr(message, "\"streampol cpu slot 0\"") != NULL;
    warnings_logged += level == STREAMPOL_LOG_WARNING && strstr(message, "max_streams");
}

static void the_log_names_slots_and_warns_once_of_sharing(void) {
    CHECK_OK(load_text("streaming.max_streams = 1"));
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, count_messages, NULL));
    streampol_stream *stream = current_stream(HOST);
    CHECK(on_new_thread(lease, NULL) == stream && on_new_thread(lease, NULL) == stream);
    CHECK_EQ(names_logged, 1);
    CHECK_EQ(warnings_logged, 1);
}

static void call_back(streampol_log_level level, const char *message, void *stream) {
    (void)level;
    (void)message;
    *(streampol_stream **)stream = current_stream(HOST);
}

static void a_log_handler_may_call_back(void) {
    static streampol_stream *seen_by_handler;
    CHECK_OK(load_text("streaming.max_streams = 1"));
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, call_back, (void *)&seen_by_handler));
    streampol_stream *stream = current_stream(HOST);
    CHECK(stream == seen_by_handler);
    CHECK_CONTAINS(explanation(HOST), "this thread alone");
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(each_thread_has_its_own_stream), CASE(the_single_policy_is_slot_zero),
        CASE(a_full_pool_is_shared_evenly), CASE(a_new_lease_takes_the_least_shared_slot),
        CASE(short_threads_and_tasks_reuse_one_stream),
        CASE(a_delayed_stream_is_leased_last_but_before_sharing),
        CASE(a_policy_change_reaches_a_warm_thread_and_keeps_its_lease),
        CASE(max_streams_changes_under_held_leases), CASE(a_lease_taken_in_a_later_destructor_is_returned),
        CASE(pinned_memory_has_the_host_stream), CASE(bad_arguments_are_refused_when_cold_and_warm),
        CASE(the_log_names_slots_and_warns_once_of_sharing), CASE(a_log_handler_may_call_back));
}
