/* Host streams. */
#include <time.h>

#include "support/objects.h"

static void count_up(void *counter) {
    ++*(int *)counter;
}

static void double_it(void *value) {
    *(int *)value *= 2;
}

static void describes_itself(void) {
    streampol_stream *stream = new_stream(HOST);
    uint32_t traits = 99;
    CHECK_EQ(streampol_stream_device(stream).device_type, STREAMPOL_DEVICE_CPU);
    CHECK(streampol_stream_handle(stream) == NULL);
    CHECK_OK(streampol_stream_get_traits(stream, &traits));
    CHECK_EQ(traits, 0);
    CHECK_EQ(stream_is_done(stream), 1);
    streampol_stream_release(stream);
}

static void ids_are_never_reused(void) {
    uint64_t ids[50];
    for (int i = 0; i < 50; i++) {
        streampol_stream *stream = new_stream(HOST);
        ids[i] = streampol_stream_id(stream);
        streampol_stream_release(stream);
        CHECK(ids[i] != 0);
        for (int earlier = 0; earlier < i; earlier++)
            CHECK(ids[earlier] != ids[i]);
    }
}

static void runs_work_later_and_in_order(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    int value = 0;
    close_gate(stream, &gate);
    for (int i = 0; i < 20; i++) {
        CHECK_OK(streampol_stream_submit(stream, double_it, &value));
        CHECK_OK(streampol_stream_submit(stream, count_up, &value));
    }
    let_free_work_run();
    CHECK_EQ(value, 0);
    CHECK_EQ(stream_is_done(stream), 0);
    open_gate(&gate);
    CHECK_OK(streampol_stream_synchronize(stream));
    CHECK_EQ(value, (1 << 20) - 1);
    CHECK_EQ(stream_is_done(stream), 1);
    streampol_stream_release(stream);
}

static void held_streams_do_not_hold_another(void) {
    enum { HELD = 40 };
    streampol_stream *held[HELD];
    sem_t gates[HELD];
    for (int i = 0; i < HELD; i++) {
        held[i] = new_stream(HOST);
        close_gate(held[i], &gates[i]);
    }
    streampol_stream *other = new_stream(HOST);
    int ran = 0;
    CHECK_OK(streampol_stream_submit(other, count_up, &ran));
    finish_and_release(other);
    CHECK_EQ(ran, 1);
    for (int i = 0; i < HELD; i++) {
        open_gate(&gates[i]);
        finish_and_release(held[i]);
    }
}

static void waits_for_what_another_has_queued_so_far(void) {
    streampol_stream *first = new_stream(HOST);
    streampol_stream *second = new_stream(HOST);
    sem_t before;
    sem_t after;
    int value = 0;
    close_gate(first, &before);
    CHECK_OK(streampol_stream_submit(first, count_up, &value));
    CHECK_OK(streampol_stream_wait_stream(second, first));
    close_gate(first, &after);
    CHECK_OK(streampol_stream_submit(second, double_it, &value));
    let_free_work_run();
    open_gate(&before);
    finish_and_release(second);
    CHECK_EQ(value, 2);
    open_gate(&after);
    finish_and_release(first);
}

static void waiting_for_itself_does_nothing(void) {
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_stream_wait_stream(stream, stream));
    CHECK_EQ(stream_is_done(stream), 1);
    streampol_stream_release(stream);
}

static void queued_work_outlives_the_last_reference(void) {
    static sem_t gate;
    static sem_t ran;
    streampol_stream *stream = new_stream(HOST);
    CHECK_EQ(sem_init(&ran, 0, 0), 0);
    CHECK(streampol_stream_retain(stream) == stream);
    streampol_stream_release(stream);
    close_gate(stream, &gate);
    CHECK_OK(streampol_stream_submit(stream, open_gate, &ran));
    streampol_stream_release(stream);
    open_gate(&gate);
    wait_at_gate(&ran);
}

static void synchronize_own_stream(void *stream) {
    CHECK_FAILS(streampol_stream_synchronize(stream), STREAMPOL_ERROR_STATE, "stream");
}

static void a_function_cannot_wait_for_its_own_stream(void) {
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_stream_submit(stream, synchronize_own_stream, stream));
    finish_and_release(stream);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

static void a_delay_takes_at_least_its_time(void) {
    streampol_stream *stream = new_stream(HOST);
    double start = seconds();
    CHECK_FAILS(streampol_stream_delay(stream, 60000001), STREAMPOL_ERROR_VALUE, "minute");
    CHECK_OK(streampol_stream_delay(stream, 30000));
    finish_and_release(stream);
    CHECK(seconds() - start >= 0.03);
}

static int unguarded_count;

static void *submit_many(void *stream) {
    for (int i = 0; i < 2000; i++) {
        CHECK_OK(streampol_stream_submit(streampol_stream_retain(stream), count_up, &unguarded_count));
        if (i % 500 == 0)
            CHECK_OK(streampol_stream_synchronize(stream));
        streampol_stream_release(stream);
    }
    return NULL;
}

static void many_threads_share_one(void) {
    streampol_stream *stream = new_stream(HOST);
    run_threads(8, submit_many, stream);
    finish_and_release(stream);
    CHECK_EQ(unguarded_count, 8 * 2000);
}

static void refuses_null_and_unknown_devices(void) {
    streampol_stream *stream = new_stream(HOST);
    streampol_stream *untouched = stream;
    const streampol_status bad = STREAMPOL_ERROR_VALUE;
    int done;
    uint32_t traits;
    CHECK_FAILS(streampol_stream_create((streampol_device){7, 0}, 0, &untouched), bad, "7");
    CHECK_FAILS(streampol_stream_create(GPU(-2), 0, &untouched), bad, "-2");
    CHECK_FAILS(streampol_stream_wrap(HOST, NULL, &untouched), bad, "host");
    CHECK(untouched == stream);
    CHECK_FAILS(streampol_stream_create(HOST, 0, NULL), bad, "stream");
    CHECK_FAILS(streampol_stream_wrap(GPU(0), NULL, NULL), bad, "stream");
    CHECK_FAILS(streampol_stream_synchronize(NULL), bad, "stream");
    CHECK_FAILS(streampol_stream_query(NULL, &done), bad, "stream");
    CHECK_FAILS(streampol_stream_query(stream, NULL), bad, "done");
    CHECK_FAILS(streampol_stream_get_traits(NULL, &traits), bad, "stream");
    CHECK_FAILS(streampol_stream_get_traits(stream, NULL), bad, "traits");
    CHECK_FAILS(streampol_stream_set_name(stream, NULL), bad, "name");
    CHECK_FAILS(streampol_stream_submit(stream, NULL, NULL), bad, "function");
    CHECK_FAILS(streampol_stream_wait_stream(stream, NULL), bad, "other");
    CHECK_FAILS(streampol_stream_wait_event(stream, NULL), bad, "event");
    CHECK_FAILS(streampol_stream_delay(NULL, 1), bad, "stream");
    CHECK_EQ(streampol_stream_id(NULL), 0);
    CHECK_EQ(streampol_stream_device(NULL).device_type, 0);
    streampol_stream_release(NULL);
    streampol_stream_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(describes_itself), CASE(ids_are_never_reused),
                     CASE(runs_work_later_and_in_order), CASE(held_streams_do_not_hold_another),
                     CASE(waits_for_what_another_has_queued_so_far), CASE(waiting_for_itself_does_nothing),
                     CASE(queued_work_outlives_the_last_reference),
                     CASE(a_function_cannot_wait_for_its_own_stream), CASE(a_delay_takes_at_least_its_time),
                     CASE(many_threads_share_one), CASE(refuses_null_and_unknown_devices));
}
