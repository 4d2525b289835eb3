/* Pools and scopes on the driver double: two GPUs, default streams and a driver that fails. */
#include "fixtures.h"
#include "support/on_double.h"

static void *current_handle(int gpu) {
    return streampol_stream_handle(current_stream(GPU(gpu)));
}

static void each_gpu_has_a_pool_of_blocking_streams(void) {
    setenv("STREAMPOL_PRIORITY", "-1", 1);
    for (int gpu = 0; gpu < DOUBLE_DEVICES; gpu++) {
        streampol_stream *stream = current_stream(GPU(gpu));
        CHECK_EQ(streampol_stream_device(stream).device_id, gpu);
        CHECK(current_stream((streampol_device){STREAMPOL_DEVICE_CUDA_MANAGED, gpu}) == stream);
        CHECK_EQ(double_stream_priority(current_handle(gpu)), -1);
        CHECK_CONTAINS(explanation(GPU(gpu)), "slot 0 to this thread alone");
    }
    double_hold(CU_STREAM_LEGACY);
    CHECK(double_is_held_up(current_handle(0)) && !double_is_held_up(current_handle(1)));
    CHECK_EQ(double_live_streams(), DOUBLE_DEVICES);
}

static void a_gpu_that_is_absent_is_refused_even_when_another_is_warm(void) {
    current_stream(GPU(0));
    streampol_stream *stream = NULL;
    streampol_scope *scope = NULL;
    for (int gpu = DOUBLE_DEVICES; gpu < 70; gpu++) {
        CHECK_FAILS(streampol_current_stream(GPU(gpu), &stream), STREAMPOL_ERROR_VALUE, "cuda:");
        CHECK_FAILS(streampol_scope_enter(OPTIONS(.device = GPU(gpu), .flags = STREAMPOL_SCOPE_PTDS), &scope),
                    STREAMPOL_ERROR_VALUE, "cuda:");
    }
}

static void *lease(void *unused) {
    (void)unused;
    return current_handle(0);
}

static void short_threads_make_one_stream(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    for (int i = 0; i < 50; i++)
        on_new_thread(lease, NULL);
    streampol_task *task = new_task();
    current_in(task, GPU(0));
    CHECK_EQ(double_calls("cuStreamCreateWithPriority"), 1);
    CHECK_EQ(double_calls("cuStreamDestroy"), 0);
    streampol_task_release(task);
}

static pthread_barrier_t together;

static void *capture_beside_others(void *unused) {
    (void)unused;
    void *handle = current_handle(0);
    double_begin_capture(handle);
    CHECK_OK(try_sum(0, 1, NULL));
    pthread_barrier_wait(&together);
    void *graph = double_end_capture(handle);
    CHECK_EQ(double_graph_kernels(graph), 1);
    double_graph_destroy(graph);
    return handle;
}

static void a_capture_takes_in_no_other_threads_work_however_few_the_slots(void) {
    enum { THREADS = 5 };
    setenv("STREAMPOL_MAX_STREAMS", "2", 1);
    pthread_barrier_init(&together, NULL, THREADS);
    for (int round = 0; round < 3; round++)
        run_threads(THREADS, capture_beside_others, NULL);
    CHECK_EQ(double_live_streams(), THREADS);
}

static void *lease_for_many_tasks(void *unused) {
    enum { TASKS = 50 };
    streampol_task *tasks[TASKS];
    for (int i = 0; i < TASKS; i++)
        current_in(tasks[i] = new_task(), GPU(0));
    for (int i = 0; i < TASKS; i++)
        streampol_task_release(tasks[i]);
    return unused;
}

static void the_tasks_of_one_thread_share_its_slots(void) {
    CHECK_OK(load_text("streaming = {policy = 'per-task', max_streams = 2}"));
    streampol_task *tasks[3];
    for (int i = 0; i < 3; i++)
        current_in(tasks[i] = new_task(), GPU(0));
    CHECK_EQ(double_live_streams(), 2);
    on_new_thread(lease_for_many_tasks, NULL);
    CHECK_EQ(double_live_streams(), 3);
    for (int i = 0; i < 3; i++)
        streampol_task_release(tasks[i]);
}

static void the_current_stream_covers_calls_on_the_legacy_stream(void) {
    streampol_stream *legacy = wrap(NULL);
    for (uint32_t flags = 0; flags <= STREAMPOL_SCOPE_PTDS; flags++) {
        streampol_scope *scope = enter(OPTIONS(.flags = flags));
        double_hold(CU_STREAM_LEGACY);
        sum_on(legacy);
        CHECK(!stream_is_done(current_stream(GPU(0))));
        double_release_all();
        CHECK(stream_is_done(current_stream(GPU(0))));
        CHECK_OK(streampol_scope_exit(scope));
    }
    streampol_stream_release(legacy);
}

static void respecting_a_side_stream_keeps_the_legacy_streams_callers_in_order(void) {
    void *side = double_stream_create(0, false);
    streampol_stream *legacy = wrap(NULL), *caller = wrap(side);
    double_hold(CU_STREAM_LEGACY);
    streampol_scope *scope = enter(OPTIONS(.outer = STREAMPOL_OUTER_RESPECT, CALLERS(legacy, caller)));
    CHECK(current_handle(0) == side && double_is_held_up(side));
    double_release_all();
    double_hold(side);
    CHECK_OK(streampol_scope_exit(scope));
    CHECK(double_is_held_up(CU_STREAM_LEGACY));
    streampol_stream_release(legacy);
    streampol_stream_release(caller);
}

static void a_scope_is_for_one_device(void) {
    streampol_stream *on_host = current_stream(HOST), *on_zero = current_stream(GPU(0));
    streampol_stream *given = new_stream(GPU(1));
    enter(OPTIONS(.stream = given));
    streampol_stream_release(given);
    CHECK(current_stream(HOST) == on_host && current_stream(GPU(0)) == on_zero);

    double_hold(current_handle(1));
    CHECK(streampol_scope_stream(enter(OPTIONS(CALLERS(given)))) == on_zero);
    CHECK(!double_is_held_up(current_handle(0)));
    double_set_device(1);
    CHECK(streampol_scope_stream(enter(NULL)) == given);
}

static void nothing_to_order_means_no_driver_call(void) {
    streampol_stream *legacy = wrap(NULL), *alias = wrap(current_handle(0)), *side = new_stream(GPU(0));
    const streampol_scope_options *ptds =
        OPTIONS(.device = GPU(0), .outer = STREAMPOL_OUTER_IGNORE, .flags = STREAMPOL_SCOPE_PTDS);
    CHECK_OK(streampol_scope_exit(enter(ptds)));
    double_forget_calls();

    const streampol_scope_options *outers[] = {
        ptds, OPTIONS(.device = GPU(0), CALLERS(legacy, alias)),
        OPTIONS(.device = GPU(0), .outer = STREAMPOL_OUTER_IGNORE, CALLERS(side)),
        OPTIONS(.device = GPU(0), .outer = STREAMPOL_OUTER_RESPECT, CALLERS(side))};
    void *expected[] = {CU_STREAM_PER_THREAD, current_handle(0), current_handle(0),
                        streampol_stream_handle(side)};
    streampol_task *task = new_task();
    for (int i = 0; i < 4; i++) {
        streampol_scope *outer = enter(outers[i]);
        CHECK_OK(streampol_scope_exit(enter(OPTIONS(.device = GPU(0)))));
        CHECK(current_handle(0) == expected[i]);
        current_in(task, GPU(0));
        CHECK_OK(streampol_scope_exit(outer));
    }
    CHECK_EQ(double_calls(NULL), 0);
    streampol_task_release(task);
    streampol_stream_release(legacy);
    streampol_stream_release(alias);
    streampol_stream_release(side);
}

static void a_side_stream_is_ordered_both_ways(void) {
    void *side = double_stream_create(0, false);
    streampol_stream *caller = wrap(side);
    for (uint32_t flags = 0; flags <= STREAMPOL_SCOPE_PTDS; flags++) {
        double_hold(side);
        streampol_scope *scope = enter(OPTIONS(.flags = flags, CALLERS(caller)));
        CHECK(double_is_held_up(current_handle(0)));
        double_release_all();
        double_hold(current_handle(0));
        CHECK(!double_is_held_up(side));
        CHECK_OK(streampol_scope_exit(scope));
        CHECK(double_is_held_up(side));
        double_release_all();
    }
    CHECK_EQ(double_work_queued(CU_STREAM_LEGACY), 0);
    CHECK(double_thread_is_restored());
    streampol_stream_release(caller);
}

static void check_ptds_takes_turns(streampol_outer outer) {
    bool is_ordered = outer != STREAMPOL_OUTER_IGNORE;
    double_hold(current_handle(0));
    streampol_scope *scope = enter(OPTIONS(.outer = outer, .flags = STREAMPOL_SCOPE_PTDS));
    CHECK_EQ(double_is_held_up(CU_STREAM_PER_THREAD), is_ordered);
    double_release_all();
    double_hold(CU_STREAM_PER_THREAD);
    CHECK_OK(streampol_scope_exit(scope));
    CHECK_EQ(double_is_held_up(current_handle(0)), is_ordered);
    double_release_all();
}

static void ptds_stays_in_order_with_the_policys_stream(void) {
    for (int outer = STREAMPOL_OUTER_ORDER; outer <= STREAMPOL_OUTER_IGNORE; outer++)
        check_ptds_takes_turns((streampol_outer)outer);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_task *task = new_task();
    CHECK_OK(streampol_task_enter(task));
    for (int outer = STREAMPOL_OUTER_ORDER; outer <= STREAMPOL_OUTER_IGNORE; outer++)
        check_ptds_takes_turns((streampol_outer)outer);
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
}

static void only_a_change_to_or_from_ptds_costs_a_wait(void) {
    const streampol_scope_options *ptds = OPTIONS(.device = GPU(0), .flags = STREAMPOL_SCOPE_PTDS);
    for (int i = 0; i < 6; i++)
        CHECK_OK(streampol_scope_exit(enter(i < 3 ? ptds : NULL)));
    CHECK_EQ(double_calls("cuStreamWaitEvent"), 1);
}

static streampol_task *task_with_held_ptds_scope(streampol_stream *caller) {
    streampol_task *task = new_task();
    CHECK_OK(streampol_task_enter(task));
    enter(OPTIONS(.flags = STREAMPOL_SCOPE_PTDS, CALLERS(caller)));
    enter(NULL);
    double_hold(CU_STREAM_PER_THREAD);
    CHECK_OK(streampol_task_leave(task));
    return task;
}

static void *check_ptds_follows(void *task) {
    streampol_stream *stream = NULL;
    CHECK_FAILS(streampol_task_get_stream(task, GPU(0), &stream), STREAMPOL_ERROR_STATE, "another thread");
    CHECK(!double_is_held_up(CU_STREAM_PER_THREAD));
    CHECK_OK(streampol_task_enter(task));
    CHECK(current_handle(0) == CU_STREAM_PER_THREAD && double_is_held_up(CU_STREAM_PER_THREAD));
    CHECK_OK(streampol_task_get_stream(task, GPU(0), &stream));
    streampol_stream_release(stream);
    return NULL; /* the thread's end suspends the task */
}

static void *release_task(void *task) {
    streampol_task_release(task);
    return NULL;
}

static void ptds_work_stays_in_order_as_a_task_moves(void) {
    streampol_stream *caller = new_stream(GPU(0));
    streampol_task *task = task_with_held_ptds_scope(caller);
    on_new_thread(check_ptds_follows, task);
    on_new_thread(check_ptds_follows, task);
    CHECK(stream_is_done(caller));
    on_new_thread(release_task, task);
    CHECK(!stream_is_done(caller));
    streampol_stream_release(caller);
}

static void *fail_to_follow(void *task) {
    CHECK_FAILS(streampol_task_enter(task), STREAMPOL_ERROR_STATE, "cannot move");
    CHECK(streampol_current_task() == NULL);
    return NULL;
}

static void a_task_whose_ptds_work_was_not_marked_stays_on_its_thread(void) {
    streampol_stream *legacy = wrap(NULL);
    double_fail("cuEventRecord", 1, CUDA_ERROR_OUT_OF_MEMORY); /* the first is the scope's, on entry */
    streampol_task *task = task_with_held_ptds_scope(legacy);
    on_new_thread(fail_to_follow, task);
    current_in(task, GPU(0));
    on_new_thread(check_ptds_follows, task);
    streampol_task_release(task);
    streampol_stream_release(legacy);
}

static void a_stream_that_cannot_be_made_holds_no_slot(void) {
    streampol_stream *stream = NULL;
    double_fail("cuStreamCreateWithPriority", 0, CUDA_ERROR_OUT_OF_MEMORY);
    CHECK_FAILS(streampol_current_stream(GPU(0), &stream), STREAMPOL_ERROR_CUDA, "CUDA_ERROR_OUT_OF_MEMORY");
    CHECK(stream == NULL);
    CHECK_CONTAINS(explanation(GPU(0)), "slot 0 to this thread alone");
}

static void a_failed_entry_opens_nothing_and_a_failed_exit_still_ends_the_scope(void) {
    const char *calls[] = {"cuStreamIsCapturing", "cuEventRecord", "cuStreamWaitEvent"};
    streampol_stream *own = current_stream(GPU(0)), *given = new_stream(GPU(0)), *other = new_stream(GPU(0));
    const streampol_scope_options *options = OPTIONS(.stream = given, CALLERS(own, other));
    for (int i = 0; i < 3; i++) {
        streampol_scope *scope = NULL;
        double_fail(calls[i], 0, CUDA_ERROR_UNKNOWN);
        CHECK_FAILS(streampol_scope_enter(options, &scope), STREAMPOL_ERROR_CUDA, calls[i]);
        CHECK(!scope && !streampol_current_scope() && current_stream(GPU(0)) == own);

        scope = enter(options);
        double_hold(current_handle(0));
        double_fail(calls[i], 0, CUDA_ERROR_UNKNOWN);
        CHECK_FAILS(streampol_scope_exit(scope), STREAMPOL_ERROR_CUDA, calls[i]);
        CHECK(!streampol_current_scope() && current_stream(GPU(0)) == own);
        CHECK(!stream_is_done(other));
        double_release_all();
    }
    streampol_stream_release(given);
    streampol_stream_release(other);
}

int main(int argc, char **argv) {
    /* The default would supply many of the waits that these cases look for. */
    setenv("STREAMPOL_ORDERING", "explicit", 1);
    return RUN_CASES(
        argc, argv, CASE(each_gpu_has_a_pool_of_blocking_streams),
        CASE(a_gpu_that_is_absent_is_refused_even_when_another_is_warm), CASE(short_threads_make_one_stream),
        CASE(a_capture_takes_in_no_other_threads_work_however_few_the_slots),
        CASE(the_tasks_of_one_thread_share_its_slots),
        CASE(the_current_stream_covers_calls_on_the_legacy_stream),
        CASE(respecting_a_side_stream_keeps_the_legacy_streams_callers_in_order),
        CASE(a_scope_is_for_one_device), CASE(nothing_to_order_means_no_driver_call),
        CASE(a_side_stream_is_ordered_both_ways), CASE(ptds_stays_in_order_with_the_policys_stream),
        CASE(only_a_change_to_or_from_ptds_costs_a_wait), CASE(ptds_work_stays_in_order_as_a_task_moves),
        CASE(a_task_whose_ptds_work_was_not_marked_stays_on_its_thread),
        CASE(a_stream_that_cannot_be_made_holds_no_slot),
        CASE(a_failed_entry_opens_nothing_and_a_failed_exit_still_ends_the_scope));
}
