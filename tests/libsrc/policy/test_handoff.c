/* Hand-offs, and the one that a task gets from its creator. */
#include "fixtures.h"
#include "hold.h"

static stream_hold hold;

static streampol_handoff *new_handoff(streampol_stream *extra) {
    streampol_handoff *handoff = NULL;
    CHECK_OK(streampol_handoff_create(&extra, extra != NULL, &handoff));
    return handoff;
}

static void check_marks(streampol_stream *held, streampol_stream *extra) {
    streampol_stream *waiter = new_stream(HOST);
    CHECK(new_handoff(extra) == NULL);
    hold_stream(&hold, held);
    streampol_handoff *handoff = new_handoff(extra);
    CHECK_OK(streampol_handoff_wait(handoff, waiter));
    streampol_handoff_destroy(handoff);
    check_held_by(&hold, waiter);
    streampol_stream_release(waiter);
}

static void it_marks_scopes_unscoped_work_and_the_streams_given(void) {
    streampol_stream *outer = new_stream(HOST), *extra = new_stream(HOST);
    streampol_stream *own = current_stream(HOST);
    enter(OPTIONS(.stream = outer));
    enter(OPTIONS(.device = HOST, .flags = STREAMPOL_SCOPE_PTDS, .outer = STREAMPOL_OUTER_IGNORE));
    check_marks(outer, NULL);
    check_marks(extra, extra);
    CHECK_OK(streampol_scope_exit(streampol_current_scope()));
    check_marks(own, NULL);
    streampol_stream_release(outer);
    streampol_stream_release(extra);
}

static void bad_arguments_are_refused(void) {
    streampol_handoff *handoff = NULL;
    CHECK_FAILS(streampol_handoff_create(NULL, 1, &handoff), STREAMPOL_ERROR_VALUE, "stream 0 is NULL");
    CHECK_FAILS(streampol_handoff_create(NULL, 0, NULL), STREAMPOL_ERROR_VALUE, "handoff");
    CHECK_FAILS(streampol_handoff_wait(NULL, NULL), STREAMPOL_ERROR_VALUE, "stream");
    CHECK_OK(streampol_handoff_wait(NULL, current_stream(HOST)));
    streampol_handoff_destroy(NULL);
}

static streampol_task *child_of_a_held_scope(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    enter(OPTIONS(.device = HOST));
    hold_stream(&hold, current_stream(HOST));
    return new_task();
}

static void a_tasks_scope_starts_after_its_creators_work(void) {
    CHECK_OK(streampol_task_enter(child_of_a_held_scope()));
    check_held_by(&hold, streampol_scope_stream(enter(OPTIONS(.device = HOST))));
}

static void so_does_its_stream_for_a_worker(void) {
    streampol_stream *stream = NULL;
    streampol_task *task = child_of_a_held_scope();
    CHECK_OK(streampol_task_get_stream(task, HOST, &stream));
    check_held_by(&hold, stream);
    streampol_stream_release(stream);
    streampol_task_release(task);
}

static void so_does_that_of_a_grandchild(void) {
    CHECK_OK(streampol_task_enter(child_of_a_held_scope()));
    CHECK_OK(streampol_task_enter(new_task()));
    check_held_by(&hold, current_stream(HOST));
}

static void explicit_ordering_leaves_a_task_apart(void) {
    setenv("STREAMPOL_ORDERING", "explicit", 1);
    CHECK_OK(streampol_task_enter(child_of_a_held_scope()));
    check_not_held_by(&hold, current_stream(HOST));
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(it_marks_scopes_unscoped_work_and_the_streams_given),
                     CASE(bad_arguments_are_refused), CASE(a_tasks_scope_starts_after_its_creators_work),
                     CASE(so_does_its_stream_for_a_worker), CASE(so_does_that_of_a_grandchild),
                     CASE(explicit_ordering_leaves_a_task_apart));
}
