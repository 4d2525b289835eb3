/* Who gets the error of a bad offset on a GPU, and what it costs the calls that have none. */
#include "support/on_double.h"

#define CHECK_DEFERRED(call) \
    CHECK_FAILS(call, STREAMPOL_ERROR_DEFERRED, "offsets[7] is -5, but the input has 65536 rows")

static void *queue_bad_offsets(void *stream) {
    double_spoil_offset(7, -5);
    CHECK_OK(try_shape(0, BY_OFFSETS, stream));
    return NULL;
}

static void *use_without_an_error(void *stream) {
    CHECK_OK(try_shape(0, BY_OFFSETS, stream));
    CHECK_OK(streampol_stream_synchronize(stream));
    return NULL;
}

static void *synchronize_with_the_error(void *stream) {
    CHECK_DEFERRED(streampol_stream_synchronize(stream));
    return NULL;
}

static void it_comes_once_from_a_call_on_any_device(void) {
    streampol_stream *stream = new_stream(GPU(0));
    queue_bad_offsets(stream);
    CHECK_DEFERRED(try_sum(1, MANY_ITEMS, NULL));
    queue_bad_offsets(stream);
    CHECK_DEFERRED(streampol_stream_synchronize(current_stream(HOST)));
    finish_and_release(stream);
}

static void a_later_call_reports_it_only_after_the_kernel_has_run(void) {
    streampol_stream *stream = new_stream(GPU(0));
    double_hold(streampol_stream_handle(stream));
    queue_bad_offsets(stream);
    sum_on(stream);
    double_release_all();
    double_forget_calls();
    CHECK_DEFERRED(try_sum(0, MANY_ITEMS, stream));
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 0);
    finish_and_release(stream);
}

static void no_other_user_of_a_shared_stream_gets_it(void) {
    streampol_stream *shared[] = {streampol_stream_retain(current_stream(GPU(0))), wrap(CU_STREAM_LEGACY),
                                  wrap(double_stream_create(0, false))};
    for (int i = 0; i < 3; i++) {
        queue_bad_offsets(shared[i]);
        run_threads(1, use_without_an_error, shared[i]);
        synchronize_with_the_error(shared[i]);
        finish_and_release(shared[i]);
    }
}

static void the_programs_own_stream_has_the_errors_of_its_handle_but_not_of_an_earlier_use(void) {
    streampol_stream *stream = new_stream(GPU(0));
    void *handle = streampol_stream_handle(stream);
    streampol_stream *wrapper = wrap(handle);
    queue_bad_offsets(wrapper);
    run_threads(1, synchronize_with_the_error, stream);
    synchronize_with_the_error(wrapper);
    run_threads(1, queue_bad_offsets, stream);
    streampol_stream_release(wrapper);
    streampol_stream_release(stream);
    stream = new_stream(GPU(0));
    CHECK(streampol_stream_handle(stream) == handle);
    finish_and_release(stream);
    CHECK_DEFERRED(streampol_errors_synchronize_any(0));
}

static void a_capture_is_spared_an_earlier_error(void) {
    void *handle = double_stream_create(0, false);
    streampol_stream *stream = wrap(handle);
    queue_bad_offsets(stream);
    double_begin_capture(handle);
    for (int call = 0; call < 200; call++)
        CHECK_OK(try_shape(0, call % 2 ? BY_COLUMNS : BY_OFFSETS, stream));
    double_end_capture(handle);
    synchronize_with_the_error(stream);
    streampol_stream_release(stream);
}

static void *capture_offsets(void *graph) {
    void *handle = double_stream_create(0, false);
    streampol_stream *stream = wrap(handle);
    double_begin_capture(handle);
    CHECK_OK(try_shape(0, BY_OFFSETS, stream));
    *(void **)graph = double_end_capture(handle);
    streampol_stream_release(stream);
    return NULL;
}

static void each_run_of_a_graph_reports_to_whoever_captured_it(void) {
    streampol_stream *stream = current_stream(GPU(0));
    void *graph;
    int done = -1;
    capture_offsets((void *)&graph);
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 1);
    for (int run = 0; run < 2; run++) {
        double_spoil_offset(7, -5);
        double_graph_launch(graph, streampol_stream_handle(stream));
        run_threads(1, use_without_an_error, stream);
        CHECK_FAILS(streampol_stream_synchronize(stream), STREAMPOL_ERROR_DEFERRED, "in a CUDA graph");
    }
    double_graph_destroy(graph);
}

static void a_graph_keeps_its_memory_after_its_thread_has_ended(void) {
    enum { TASKS = 1100 }; /* they have every slot that the first slab can spare */
    streampol_stream *stream = current_stream(GPU(0));
    streampol_task *tasks[TASKS];
    void *graph;
    run_threads(1, capture_offsets, (void *)&graph);
    double_hold(streampol_stream_handle(stream));
    for (int i = 0; i < TASKS; i++) {
        CHECK_OK(streampol_task_create(&tasks[i]));
        CHECK_OK(streampol_task_enter(tasks[i]));
        CHECK_OK(try_shape(0, BY_OFFSETS, stream));
        CHECK_OK(streampol_task_leave(tasks[i]));
    }
    double_release_all();
    double_spoil_offset(7, -5);
    double_graph_launch(graph, streampol_stream_handle(stream));
    double_graph_destroy(graph);
    for (int i = 0; i < TASKS; i++) {
        CHECK_OK(streampol_task_enter(tasks[i]));
        CHECK_OK(streampol_errors_synchronize());
        CHECK_OK(streampol_task_leave(tasks[i]));
        streampol_task_release(tasks[i]);
    }
    CHECK_DEFERRED(streampol_errors_synchronize_any(0));
}

static void short_tasks_and_their_graphs_reuse_the_pinned_memory(void) {
    streampol_stream *stream = wrap(double_stream_create(0, false));
    void *handle = streampol_stream_handle(stream);
    for (int i = 0; i < 5000; i++) {
        streampol_task *task = NULL;
        CHECK_OK(streampol_task_create(&task));
        CHECK_OK(streampol_task_enter(task));
        if (i % 2)
            double_begin_capture(handle);
        else if (i % 4)
            double_spoil_offset(7, -5);
        CHECK_OK(try_shape(0, BY_OFFSETS, stream));
        if (i % 2)
            double_graph_destroy(double_end_capture(handle));
        CHECK_OK(streampol_task_leave(task));
        streampol_task_release(task);
    }
    CHECK_EQ(double_calls("cuMemHostAlloc"), 1);
    finish_and_release(stream);
}

static long driver_calls_of_a_sum(streampol_stream *stream) {
    double_forget_calls();
    sum_on(stream);
    return double_calls(NULL);
}

static void a_caller_with_nothing_to_check_asks_the_driver_nothing(void) {
    streampol_stream *stream = new_stream(GPU(0));
    int done = -1;
    sum_on(stream);
    const long plain = driver_calls_of_a_sum(stream);
    run_threads(1, queue_bad_offsets, stream);
    CHECK_EQ(driver_calls_of_a_sum(stream), plain);
    CHECK_OK(try_shape(0, BY_OFFSETS, stream));
    for (int call = 0; call < 100; call++)
        sum_on(stream);
    CHECK_EQ(driver_calls_of_a_sum(stream), plain);
    double_forget_calls();
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 1);
    CHECK_OK(streampol_errors_synchronize());
    CHECK_EQ(double_calls(NULL), 0);
    streampol_stream_release(stream);
}

static void a_caller_waits_for_its_call_and_not_for_the_rest_of_the_stream(void) {
    streampol_stream *stream = new_stream(GPU(0));
    queue_bad_offsets(stream);
    double_hold(streampol_stream_handle(stream));
    CHECK_DEFERRED(streampol_errors_synchronize());
    CHECK_OK(streampol_errors_synchronize_any(UINT64_MAX));
    double_release_all();
    finish_and_release(stream);
}

static void a_reset_leaves_the_callers_other_work_alone(void) {
    streampol_stream *stream = new_stream(GPU(0));
    queue_bad_offsets(stream);
    double_reset(0, true);
    for (int call = 0; call < 100; call++)
        CHECK_OK(try_sum(1, MANY_ITEMS, NULL));
    CHECK_OK(streampol_errors_synchronize_any(UINT64_MAX));
    streampol_stream_release(stream);
}

static void *find_it_refused(void *accumulator) {
    size_t size;
    char bytes[1024];
    CHECK_FAILS(streampol_accumulator_to_bytes(accumulator, bytes, sizeof bytes, &size),
                STREAMPOL_ERROR_VALUE, "cannot be read, because an earlier reduction had a bad offset");
    return NULL;
}

static void an_accumulator_refuses_before_and_after_its_caller_has_the_error(void) {
    const streampol_array in = {(void *)0x20000000, GPU(0), 1, DTYPE(FLOAT, 32), &(int64_t){65536}, NULL, 0};
    const streampol_array offsets = {(void *)0x30000000, GPU(0), 1, DTYPE(INT, 32), &(int64_t){2}, NULL, 0};
    const streampol_reduce_options options = {.size = sizeof options, .offsets = &offsets};
    streampol_accumulator *accumulator = NULL;
    CHECK_OK(streampol_accumulator_create(&(int64_t){1}, 1, &accumulator));
    double_spoil_offset(7, -5);
    CHECK_OK(streampol_accumulator_add(accumulator, &in, &options, NULL));
    run_threads(1, find_it_refused, accumulator);
    CHECK_DEFERRED(streampol_accumulator_add(accumulator, &in, &options, NULL));
    find_it_refused(accumulator);
    streampol_accumulator_destroy(accumulator);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(it_comes_once_from_a_call_on_any_device),
                     CASE(a_later_call_reports_it_only_after_the_kernel_has_run),
                     CASE(no_other_user_of_a_shared_stream_gets_it),
                     CASE(the_programs_own_stream_has_the_errors_of_its_handle_but_not_of_an_earlier_use),
                     CASE(a_capture_is_spared_an_earlier_error),
                     CASE(each_run_of_a_graph_reports_to_whoever_captured_it),
                     CASE(a_graph_keeps_its_memory_after_its_thread_has_ended),
                     CASE(short_tasks_and_their_graphs_reuse_the_pinned_memory),
                     CASE(a_caller_with_nothing_to_check_asks_the_driver_nothing),
                     CASE(a_caller_waits_for_its_call_and_not_for_the_rest_of_the_stream),
                     CASE(a_reset_leaves_the_callers_other_work_alone),
                     CASE(an_accumulator_refuses_before_and_after_its_caller_has_the_error));
}
