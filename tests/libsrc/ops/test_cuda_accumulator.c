/* Where an accumulator's work runs, and in which order, on two GPUs. */
#include "support/on_double.h"

static streampol_accumulator *new_accumulator(void) {
    streampol_accumulator *accumulator = NULL;
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    return accumulator;
}

static streampol_status try_add(streampol_accumulator *accumulator, streampol_stream *stream) {
    const int64_t count = MANY_ITEMS;
    const streampol_array in = {
        (void *)0x20000000, streampol_stream_device(stream), 1, DTYPE(FLOAT, 64), &count, NULL, 0};
    return streampol_accumulator_add(accumulator, &in, NULL, stream);
}

static void calls_on_one_gpu_are_ordered_and_never_wait(void) {
    streampol_accumulator *accumulator = new_accumulator();
    streampol_accumulator *total = new_accumulator();
    streampol_stream *streams[] = {new_stream(GPU(1)), new_stream(GPU(1)), new_stream(GPU(1))};
    const streampol_array out = {(void *)0x10000000, GPU(1), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    double_hold(streampol_stream_handle(streams[0]));
    CHECK_OK(try_add(accumulator, streams[0]));
    CHECK_OK(streampol_accumulator_merge(total, accumulator, streams[1]));
    CHECK_OK(streampol_accumulator_result(total, &out, STREAMPOL_OP_MEAN, streams[2]));
    CHECK(double_launch_device() == 1 && !double_launch_is_done());
    streampol_accumulator_destroy(accumulator);
    streampol_accumulator_destroy(total);
    CHECK_EQ(double_pool_loans(), 3);
    double_release_all();
    CHECK(double_launch_is_done());
    CHECK_EQ(double_pool_loans(), 0);
    for (int i = 0; i < 3; i++)
        finish_and_release(streams[i]);
}

static void *release_soon(void *unused) {
    let_free_work_run();
    double_release_all();
    return unused;
}

static void a_read_waits_for_the_other_gpu(void) {
    streampol_accumulator *accumulator = new_accumulator();
    streampol_stream *held = new_stream(GPU(0));
    const streampol_array out = {(void *)0x10000000, GPU(1), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    pthread_t releaser;
    double_hold(streampol_stream_handle(held));
    CHECK_OK(try_add(accumulator, held));
    CHECK_EQ(pthread_create(&releaser, NULL, release_soon, NULL), 0);
    CHECK_OK(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, NULL));
    CHECK(stream_is_done(held));
    CHECK_EQ(double_calls("cuMemcpyHtoDAsync"), 1);
    CHECK_EQ(pthread_join(releaser, NULL), 0);
    streampol_accumulator_destroy(accumulator);
    CHECK_EQ(double_pool_loans(), 0);
    finish_and_release(held);
}

/* The double ends the process if the upload runs after its source is gone. */
static void the_hosts_share_reaches_a_busy_stream_without_a_wait(void) {
    streampol_accumulator *accumulator = new_accumulator();
    streampol_stream *held = new_stream(GPU(0));
    const streampol_array item = scalar_of(&(double){0.5}, DTYPE(FLOAT, 64));
    const streampol_array out = {(void *)0x10000000, GPU(0), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    CHECK_OK(streampol_accumulator_add(accumulator, &item, NULL, NULL));
    double_hold(streampol_stream_handle(held));
    CHECK_OK(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, held));
    CHECK_EQ(double_calls("cuMemcpyHtoDAsync"), 1);
    CHECK(!double_launch_is_done());
    double_release_all();
    CHECK(double_launch_is_done());
    streampol_accumulator_destroy(accumulator);
    CHECK_EQ(double_pool_loans(), 0);
    finish_and_release(held);
}

static void a_capture_is_refused_and_survives(void) {
    streampol_accumulator *accumulator = new_accumulator();
    void *handle = double_stream_create(0, false);
    streampol_stream *stream = wrap(handle);
    double_begin_capture(handle);
    CHECK_FAILS(try_add(accumulator, stream), STREAMPOL_ERROR_STATE, "CUDA graph");
    CHECK_EQ(double_graph_kernels(double_end_capture(handle)), 0);
    streampol_accumulator_destroy(accumulator);
    finish_and_release(stream);
}

static streampol_accumulator *in_use;

static void *add_on(void *stream) {
    CHECK_OK(try_add(in_use, stream));
    return NULL;
}

static void add_in_child(void) {
    const streampol_array item = scalar_of(&(double){0.5}, DTYPE(FLOAT, 64));
    CHECK_FAILS(streampol_accumulator_add(in_use, &item, NULL, NULL), STREAMPOL_ERROR_STATE,
                "another thread was using it");
    streampol_accumulator_destroy(in_use);
    _exit(EXIT_SUCCESS);
}

static void a_fork_in_the_middle_of_another_threads_call(void) {
    streampol_stream *stream = new_stream(GPU(0));
    pthread_t adder;
    in_use = new_accumulator();
    double_pause("cuMemsetD8Async");
    CHECK_EQ(pthread_create(&adder, NULL, add_on, stream), 0);
    while (!double_is_paused())
        let_free_work_run();
    CHECK(check_in_child(add_in_child));
    double_resume();
    CHECK_EQ(pthread_join(adder, NULL), 0);
    CHECK_OK(try_add(in_use, stream));
    streampol_accumulator_destroy(in_use);
    finish_and_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(calls_on_one_gpu_are_ordered_and_never_wait), CASE(a_read_waits_for_the_other_gpu),
        CASE(the_hosts_share_reaches_a_busy_stream_without_a_wait), CASE(a_capture_is_refused_and_survives),
        CASE(a_fork_in_the_middle_of_another_threads_call));
}
