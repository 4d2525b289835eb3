/* Events on host streams. */
#include "support/objects.h"

static void set_to_one(void *value) {
    *(int *)value = 1;
}

static void marks_the_work_before_it_and_no_more(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t before;
    sem_t after;
    streampol_event *at_start = new_event(stream);
    close_gate(stream, &before);
    streampol_event *between = new_event(stream);
    close_gate(stream, &after);
    CHECK_EQ(event_is_done(at_start), 1);
    CHECK_EQ(event_is_done(between), 0);
    open_gate(&before);
    CHECK_OK(streampol_event_synchronize(between));
    CHECK_EQ(event_is_done(between), 1);
    CHECK_EQ(stream_is_done(stream), 0);
    open_gate(&after);
    finish_and_release(stream);
    streampol_event_release(at_start);
    streampol_event_release(between);
}

static void outlives_its_stream(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    int value = 0;
    close_gate(stream, &gate);
    CHECK_OK(streampol_stream_submit(stream, set_to_one, &value));
    streampol_event *event = new_event(stream);
    streampol_stream_release(stream);
    CHECK_EQ(event_is_done(event), 0);
    open_gate(&gate);
    CHECK_OK(streampol_event_synchronize(event));
    CHECK_EQ(value, 1);
    streampol_event_release(event);
}

static void releasing_it_cancels_no_wait(void) {
    streampol_stream *first = new_stream(HOST);
    streampol_stream *second = new_stream(HOST);
    sem_t gate;
    int value = 0;
    close_gate(first, &gate);
    streampol_event *event = new_event(first);
    CHECK_OK(streampol_stream_wait_event(second, event));
    streampol_event_release(event);
    streampol_stream_release(first);
    CHECK_OK(streampol_stream_submit(second, set_to_one, &value));
    let_free_work_run();
    CHECK_EQ(value, 0);
    open_gate(&gate);
    finish_and_release(second);
    CHECK_EQ(value, 1);
}

static int published;

static void *wait_and_read(void *event) {
    CHECK(streampol_event_retain(event) == event);
    CHECK_OK(streampol_event_synchronize(event));
    CHECK_EQ(published, 1);
    streampol_event_release(event);
    return NULL;
}

static void wakes_every_thread_that_waits(void) {
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_stream_delay(stream, 30000));
    CHECK_OK(streampol_stream_submit(stream, set_to_one, &published));
    streampol_event *event = new_event(stream);
    run_threads(8, wait_and_read, event);
    streampol_event_release(event);
    streampol_stream_release(stream);
}

static void refuses_null(void) {
    streampol_stream *stream = new_stream(HOST);
    streampol_event *event = new_event(stream);
    int done;
    CHECK_FAILS(streampol_stream_record(NULL, &event), STREAMPOL_ERROR_VALUE, "stream");
    CHECK_FAILS(streampol_stream_record(stream, NULL), STREAMPOL_ERROR_VALUE, "event");
    CHECK_FAILS(streampol_event_synchronize(NULL), STREAMPOL_ERROR_VALUE, "event");
    CHECK_FAILS(streampol_event_query(NULL, &done), STREAMPOL_ERROR_VALUE, "event");
    CHECK_FAILS(streampol_event_query(event, NULL), STREAMPOL_ERROR_VALUE, "done");
    streampol_event_release(NULL);
    streampol_event_release(event);
    streampol_stream_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(marks_the_work_before_it_and_no_more), CASE(outlives_its_stream),
                     CASE(releasing_it_cancels_no_wait), CASE(wakes_every_thread_that_waits),
                     CASE(refuses_null));
}
