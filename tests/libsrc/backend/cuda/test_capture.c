/* Graph capture. The double ends a case in which a call would ruin one. */
#include "support/on_double.h"

static void *capture_sum(void *handle) {
    double_begin_capture(handle);
    sum_on_handle(handle);
    return double_end_capture(handle);
}

static void the_first_call_of_the_process_is_one_kernel_node(void) {
    void *handle = double_stream_create(0, true);
    CHECK_EQ(double_graph_kernels(capture_sum(handle)), 1);
    CHECK_EQ(double_work_queued(handle), 0);
    CHECK(double_thread_is_restored());
}

static void a_graphs_scratch_is_its_own(void) {
    void *handle = double_stream_create(0, false);
    double_hold(handle);
    for (int i = 0; i < 600; i++) {
        sum_on_handle(handle);
        CHECK_EQ(double_graph_kernels(capture_sum(handle)), 1);
    }
}

static void a_destroyed_graph_gives_its_scratch_back(void) {
    void *handle = double_stream_create(0, false);
    double_graph_destroy(capture_sum(handle));
    size_t bytes = double_allocated_bytes(0);
    for (int i = 0; i < 1000; i++)
        double_graph_destroy(capture_sum(handle));
    CHECK_EQ(double_allocated_bytes(0), bytes);
}

/* The double refuses a captured kernel whose instances would not take turns with its scratch memory. */
static void every_kind_of_whole_call_is_one_node_with_no_pool_memory(void) {
    streampol_stream *stream = new_stream(GPU(0));
    const streampol_array out = {(void *)0x10000000, GPU(0), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    streampol_array in = {(void *)0x20000000, GPU(0), 1, DTYPE(FLOAT, 32), &(int64_t){MANY_ITEMS}, NULL, 0};
    const streampol_reduce_options exact = {.size = sizeof exact, .flags = STREAMPOL_REDUCE_EXACT};
    double_begin_capture(streampol_stream_handle(stream));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, stream));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &exact, stream));
    in.strides = &(int64_t){3};
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_MAX, NULL, stream));
    CHECK_EQ(double_graph_kernels(double_end_capture(streampol_stream_handle(stream))), 3);
    CHECK_EQ(double_calls("cuMemAllocFromPoolAsync"), 0);
    streampol_stream_release(stream);
}

static void *work_as_usual(void *unused) {
    streampol_stream *stream = current_stream(GPU(0));
    sum_on(stream);
    streampol_event *event = new_event(stream);
    CHECK_OK(streampol_event_synchronize(event));
    CHECK(event_is_done(event) && stream_is_done(stream) && double_thread_is_restored());
    streampol_event_release(event);
    return unused;
}

static void other_threads_start_and_work_during_a_capture(void) {
    void *handle = double_stream_create(0, true);
    double_begin_capture(handle);
    run_threads(4, work_as_usual, NULL);
    CHECK_EQ(double_graph_kernels(double_end_capture(handle)), 0);
}

static void a_capturing_stream_answers_what_it_can(void) {
    void *handle = double_stream_create(0, false);
    streampol_stream *early = wrap(handle);
    uint64_t id = streampol_stream_id(early);
    int done;
    double_begin_capture(handle);
    streampol_stream *late = wrap(handle);
    CHECK_EQ(streampol_stream_id(early), id);
    CHECK_EQ(streampol_stream_id(late), 0);
    CHECK(traits_of(late) & STREAMPOL_STREAM_CAPTURING);
    CHECK_OK(streampol_stream_wait_stream(early, late));
    CHECK_FAILS(streampol_stream_synchronize(late), STREAMPOL_ERROR_STATE, "captur");
    CHECK_FAILS(streampol_stream_query(late, &done), STREAMPOL_ERROR_STATE, "captur");
    double_end_capture(handle);
    CHECK_EQ(streampol_stream_id(late), id);
    CHECK_EQ(traits_of(late), 0);
    streampol_stream_release(early);
    streampol_stream_release(late);
}

static void a_captured_event_only_orders_streams(void) {
    streampol_stream *origin = new_stream(GPU(0));
    streampol_stream *branch = new_stream(GPU(0));
    streampol_notifier *notifier = NULL;
    int done;
    CHECK_OK(streampol_notifier_create(&notifier));
    double_begin_capture(streampol_stream_handle(origin));
    streampol_event *event = new_event(origin);
    CHECK_FAILS(streampol_event_synchronize(event), STREAMPOL_ERROR_STATE, "captur");
    CHECK_FAILS(streampol_event_query(event, &done), STREAMPOL_ERROR_STATE, "captur");
    CHECK_FAILS(streampol_notifier_watch(notifier, event, 1), STREAMPOL_ERROR_STATE, "captur");
    CHECK_OK(streampol_stream_wait_event(branch, event));
    sum_on(origin);
    sum_on(branch);
    CHECK_OK(streampol_stream_wait_stream(origin, branch));
    CHECK_EQ(double_graph_kernels(double_end_capture(streampol_stream_handle(origin))), 2);
    streampol_notifier_destroy(notifier);
    streampol_event_release(event);
    streampol_stream_release(origin);
    streampol_stream_release(branch);
}

static void a_capture_waits_only_for_outside_work_that_is_done(void) {
    streampol_stream *capturing = new_stream(GPU(0));
    streampol_stream *outside = new_stream(GPU(0));
    double_begin_capture(streampol_stream_handle(capturing));
    CHECK_OK(streampol_stream_wait_stream(capturing, outside));
    double_hold(streampol_stream_handle(outside));
    CHECK_FAILS(streampol_stream_wait_stream(capturing, outside), STREAMPOL_ERROR_STATE, "outside");
    double_end_capture(streampol_stream_handle(capturing));
    streampol_stream_release(capturing);
    streampol_stream_release(outside);
}

static void the_legacy_stream_is_refused_while_a_blocking_one_captures(void) {
    void *handle = double_stream_create(0, true);
    double_begin_capture(handle);
    streampol_stream *legacy = wrap(CU_STREAM_LEGACY);
    CHECK_FAILS(try_sum(0, 1, legacy), STREAMPOL_ERROR_CUDA, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT");
    double_end_capture(handle);
    sum_on(legacy);
    streampol_stream_release(legacy);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(the_first_call_of_the_process_is_one_kernel_node),
                     CASE(a_graphs_scratch_is_its_own), CASE(a_destroyed_graph_gives_its_scratch_back),
                     CASE(every_kind_of_whole_call_is_one_node_with_no_pool_memory),
                     CASE(other_threads_start_and_work_during_a_capture),
                     CASE(a_capturing_stream_answers_what_it_can), CASE(a_captured_event_only_orders_streams),
                     CASE(a_capture_waits_only_for_outside_work_that_is_done),
                     CASE(the_legacy_stream_is_refused_while_a_blocking_one_captures));
}
