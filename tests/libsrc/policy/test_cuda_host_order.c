/* ordering = "host", the default, on the driver double. */
#include "fixtures.h"
#include "support/on_double.h"

static void *handle_of(const streampol_scope *scope) {
    return streampol_stream_handle(streampol_scope_stream(scope));
}

static void *run_held_scope(void *options) {
    streampol_scope *scope = enter(options);
    double_hold(handle_of(scope));
    CHECK_OK(streampol_scope_exit(scope));
    return NULL;
}

static void *run_empty_scope(void *options) {
    streampol_scope *scope = enter(options);
    CHECK(!double_is_held_up(handle_of(scope)));
    CHECK_OK(streampol_scope_exit(scope));
    return NULL;
}

/* An open scope that no case looks at. It keeps the others from passing through the legacy stream. */
static void open_a_bystander(void) {
    static streampol_task *task;
    streampol_stream *stream = new_stream(GPU(0));
    CHECK_OK(streampol_task_enter(task = new_task()));
    enter(OPTIONS(.stream = stream));
    CHECK_OK(streampol_task_leave(task));
    streampol_stream_release(stream);
}

static void later_scopes_wait_on_every_device(void) {
    streampol_scope_options *ptds = OPTIONS(.flags = STREAMPOL_SCOPE_PTDS);
    const streampol_scope_options *later[] = {OPTIONS(.device = HOST), ptds, OPTIONS(.device = GPU(1))};
    open_a_bystander();
    on_new_thread(run_held_scope, ptds);
    for (int i = 0; i < 3; i++) {
        streampol_scope *scope = enter(later[i]);
        CHECK(!stream_is_done(streampol_scope_stream(scope)));
        CHECK_OK(streampol_scope_exit(scope));
    }
    double_release_all();
    CHECK_OK(streampol_stream_synchronize(current_stream(HOST)));
}

static void open_scopes_wait_on_the_same_device(void) {
    streampol_stream *side = wrap(double_stream_create(0, false));
    const streampol_scope_options *open[] = {OPTIONS(.device = GPU(0)),
                                             OPTIONS(.flags = STREAMPOL_SCOPE_PTDS), OPTIONS(.stream = side),
                                             OPTIONS(.device = GPU(1))};
    for (int i = 0; i < 4; i++) {
        streampol_scope *scope = enter(open[i]);
        on_new_thread(run_held_scope, NULL);
        CHECK_EQ(double_is_held_up(handle_of(scope)), i < 3);
        double_release_all();
        CHECK_OK(streampol_scope_exit(scope));
    }
    streampol_stream_release(side);
}

static void open_scopes_overlap_whatever_ends_in_them(void) {
    streampol_scope *scope = enter(NULL);
    run_held_scope(NULL); /* it is part of the outer one */
    CHECK_OK(try_sum(0, 1, NULL));
    on_new_thread(run_empty_scope, NULL);
    on_new_thread(run_empty_scope, NULL);
    CHECK(double_is_held_up(handle_of(scope)));
}

static void a_scope_that_ends_idle_costs_the_others_nothing(void) {
    open_a_bystander();
    for (int i = 0; i < 100; i++)
        CHECK_OK(streampol_scope_exit(enter(OPTIONS(.device = GPU(i % 2)))));
    CHECK_EQ(double_calls("cuEventRecord") + double_calls("cuStreamWaitEvent"), 0);
}

static void scopes_that_take_turns_reuse_their_events(void) {
    for (int i = 0; i < 300; i++)
        run_held_scope(OPTIONS(.device = GPU(i % 2)));
    CHECK(double_calls("cuEventCreate") <= 6);
}

static void a_lone_scope_is_ordered_with_blocking_streams_as_the_legacy_stream_is(void) {
    void *theirs = double_stream_create(0, true);
    double_hold(theirs);
    streampol_scope *scope = enter(NULL);
    CHECK(double_is_held_up(handle_of(scope)));
    double_release_all();
    double_hold(handle_of(scope));
    CHECK(!double_is_held_up(theirs));
    CHECK_OK(streampol_scope_exit(scope));
    CHECK(double_is_held_up(theirs));
}

static void the_legacy_stream_waits_for_a_scope_on_a_side_stream(void) {
    streampol_stream *side = wrap(double_stream_create(0, false));
    streampol_stream *other = wrap(double_stream_create(0, false));
    enter(OPTIONS(.stream = other));
    void *capturing = double_stream_create(0, true);
    double_begin_capture(capturing);
    on_new_thread(run_held_scope, OPTIONS(.stream = side));
    double_graph_destroy(double_end_capture(capturing));
    streampol_stream_release(side);
    streampol_stream_release(other);
    CHECK(double_is_held_up(CU_STREAM_LEGACY));
}

static void *sum_behind_a_hold(void *unused) {
    double_hold(streampol_stream_handle(current_stream(GPU(0))));
    CHECK_OK(try_sum(0, 1, NULL));
    return unused;
}

static void *check_that_a_call_waits(void *stream) {
    CHECK_OK(try_sum(0, 1, stream));
    CHECK(!double_launch_is_done());
    return NULL;
}

static void a_call_outside_any_scope_counts_as_one(void) {
    streampol_stream *given = new_stream(GPU(0));
    sum_behind_a_hold(NULL);
    on_new_thread(check_that_a_call_waits, NULL);
    on_new_thread(check_that_a_call_waits, given);
    streampol_stream_release(given);
}

static void a_capture_neither_waits_nor_is_ruined(void) {
    streampol_scope *scope = enter(NULL);
    void *handle = handle_of(scope);
    streampol_stream *side = wrap(double_stream_create(0, false));
    double_begin_capture(handle);
    on_new_thread(run_held_scope, OPTIONS(.stream = side));
    on_new_thread(sum_behind_a_hold, NULL);
    CHECK_OK(try_sum(0, 1, NULL));
    void *graph = double_end_capture(handle);
    CHECK_EQ(double_graph_kernels(graph), 1);
    CHECK(double_is_held_up(streampol_stream_handle(current_stream(GPU(0)))));
    double_graph_destroy(graph);
    streampol_stream_release(side);
}

static void a_capture_outside_any_scope_is_not_ruined(void) {
    void *theirs = double_stream_create(0, true);
    double_begin_capture(theirs);
    run_held_scope(NULL);
    run_held_scope(NULL);
    double_graph_destroy(double_end_capture(theirs));
}

static void a_gpu_fault_stays_on_its_gpu(void) {
    run_held_scope(OPTIONS(.device = GPU(0)));
    double_fault(0);
    CHECK_OK(streampol_scope_exit(enter(OPTIONS(.device = HOST))));
    run_empty_scope(OPTIONS(.device = GPU(1)));
    CHECK_FAILS(try_sum(0, 1, NULL), STREAMPOL_ERROR_CUDA, "ILLEGAL_ADDRESS");
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(later_scopes_wait_on_every_device), CASE(open_scopes_wait_on_the_same_device),
        CASE(open_scopes_overlap_whatever_ends_in_them),
        CASE(a_scope_that_ends_idle_costs_the_others_nothing),
        CASE(scopes_that_take_turns_reuse_their_events),
        CASE(a_lone_scope_is_ordered_with_blocking_streams_as_the_legacy_stream_is),
        CASE(the_legacy_stream_waits_for_a_scope_on_a_side_stream),
        CASE(a_call_outside_any_scope_counts_as_one), CASE(a_capture_neither_waits_nor_is_ruined),
        CASE(a_capture_outside_any_scope_is_not_ruined), CASE(a_gpu_fault_stays_on_its_gpu));
}
