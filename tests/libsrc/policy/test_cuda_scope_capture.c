/* Scopes during graph capture. The driver double ends a case whose calls would ruin a capture. */
#include "fixtures.h"
#include "support/on_double.h"

static void *origin;
static streampol_stream *caller;

static void begin_capture(void) {
    origin = double_stream_create(0, false);
    caller = wrap(origin);
    double_begin_capture(origin);
}

static void check_captured(void *handle, int kernels) {
    void *graph = double_end_capture(handle);
    CHECK_EQ(double_graph_kernels(graph), kernels);
    double_graph_destroy(graph);
}

static bool is_capturing(streampol_stream *stream) {
    return traits_of(stream) & STREAMPOL_STREAM_CAPTURING;
}

static void sum_in_scope(const streampol_scope_options *options) {
    streampol_scope *scope = enter(options);
    CHECK_OK(try_sum(0, MANY_ITEMS, NULL));
    CHECK_OK(streampol_scope_exit(scope));
}

static void a_scope_with_no_stream_stays_on_a_capturing_caller(void) {
    begin_capture();
    for (uint32_t flags = 0; flags <= STREAMPOL_SCOPE_PTDS; flags++) {
        streampol_scope *scope = enter(OPTIONS(.flags = flags, CALLERS(caller)));
        CHECK(current_stream(GPU(0)) == caller);
        CHECK_CONTAINS(explanation(GPU(0)), "capturing");
        sum_in_scope(OPTIONS(.flags = flags));
        CHECK_OK(streampol_scope_exit(scope));
    }
    CHECK(!is_capturing(current_stream(GPU(0))));
    check_captured(origin, 2);
}

static void an_enclosing_scope_stays_out_of_the_capture(void) {
    streampol_stream *pooled = streampol_scope_stream(enter(NULL)), *given = new_stream(GPU(0));
    double_hold(streampol_stream_handle(pooled));
    begin_capture();
    sum_in_scope(OPTIONS(CALLERS(caller)));
    sum_in_scope(OPTIONS(.outer = STREAMPOL_OUTER_RESPECT, CALLERS(caller)));
    sum_in_scope(OPTIONS(.stream = caller));
    sum_in_scope(OPTIONS(.stream = given, CALLERS(pooled, caller)));
    CHECK(!is_capturing(pooled));
    check_captured(origin, 4);
    streampol_stream_release(given);
}

static void a_given_stream_joins_the_capture(void) {
    streampol_stream *given = new_stream(GPU(0));
    begin_capture();
    sum_in_scope(OPTIONS(.stream = given, CALLERS(caller)));
    CHECK(is_capturing(given));
    check_captured(origin, 1);
    streampol_stream_release(given);
}

static void ignore_stays_out_of_the_capture(void) {
    begin_capture();
    sum_in_scope(OPTIONS(.outer = STREAMPOL_OUTER_IGNORE, CALLERS(caller)));
    check_captured(origin, 0);
}

static void the_legacy_stream_cannot_join(void) {
    streampol_stream *legacy = wrap(NULL);
    begin_capture();
    streampol_scope *scope = NULL;
    CHECK_FAILS(streampol_scope_enter(OPTIONS(.stream = legacy, CALLERS(caller)), &scope),
                STREAMPOL_ERROR_STATE, "legacy");
    check_captured(origin, 0);
    streampol_stream_release(legacy);
}

static void a_capture_that_outlives_a_scope_is_not_ordered(void) {
    caller = new_stream(GPU(0));
    streampol_stream *both[] = {caller, current_stream(GPU(0))};
    for (int capturing = 0; capturing < 2; capturing++) {
        streampol_scope *scope = enter(OPTIONS(CALLERS(caller)));
        double_hold(streampol_stream_handle(both[1 - capturing]));
        double_begin_capture(streampol_stream_handle(both[capturing]));
        CHECK_OK(streampol_scope_exit(scope));
        CHECK(!is_capturing(both[1 - capturing]));
        check_captured(streampol_stream_handle(both[capturing]), 0);
        double_release_all();
    }
}

static void host_ordering_neither_enters_nor_leaves_a_capture(void) {
    setenv("STREAMPOL_ORDERING", "host", 1);
    streampol_scope *scope = enter(NULL);
    double_hold(streampol_stream_handle(current_stream(GPU(0))));
    CHECK_OK(streampol_scope_exit(scope));

    begin_capture();
    sum_in_scope(OPTIONS(CALLERS(caller)));
    streampol_stream *live = streampol_scope_stream(enter(OPTIONS(.device = GPU(1))));
    CHECK(!is_capturing(live) && !stream_is_done(live));
    check_captured(origin, 1);
}

static void *fail_to_follow(void *task) {
    CHECK_FAILS(streampol_task_enter(task), STREAMPOL_ERROR_STATE, "was capturing");
    return NULL;
}

static void *fail_to_follow_into_capture(void *task) {
    double_begin_capture(CU_STREAM_PER_THREAD);
    CHECK_FAILS(streampol_task_enter(task), STREAMPOL_ERROR_STATE, "capturing here");
    streampol_task_release(task);
    check_captured(CU_STREAM_PER_THREAD, 0);
    return NULL;
}

static void a_ptds_task_does_not_move_across_a_capture(void) {
    streampol_task *task = new_task();
    CHECK_OK(streampol_task_enter(task));
    enter(OPTIONS(.flags = STREAMPOL_SCOPE_PTDS));
    double_begin_capture(CU_STREAM_PER_THREAD);
    CHECK_OK(streampol_task_leave(task));
    on_new_thread(fail_to_follow, task);

    CHECK_OK(streampol_task_enter(task));
    check_captured(CU_STREAM_PER_THREAD, 0);
    CHECK_OK(streampol_task_leave(task));
    on_new_thread(fail_to_follow_into_capture, task);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_scope_with_no_stream_stays_on_a_capturing_caller),
                     CASE(an_enclosing_scope_stays_out_of_the_capture),
                     CASE(a_given_stream_joins_the_capture), CASE(ignore_stays_out_of_the_capture),
                     CASE(the_legacy_stream_cannot_join),
                     CASE(a_capture_that_outlives_a_scope_is_not_ordered),
                     CASE(host_ordering_neither_enters_nor_leaves_a_capture),
                     CASE(a_ptds_task_does_not_move_across_a_capture));
}
