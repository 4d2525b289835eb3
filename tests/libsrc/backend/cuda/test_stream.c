/* CUDA streams and events. */
#include "support/on_double.h"

static void our_streams_are_blocking(void) {
    streampol_stream *stream = NULL;
    CHECK_OK(streampol_stream_create(GPU(1), -3, &stream));
    CHECK_EQ(streampol_stream_device(stream).device_id, 1);
    CHECK_EQ(double_stream_priority(streampol_stream_handle(stream)), -3);
    CHECK_EQ(traits_of(stream), STREAMPOL_STREAM_BLOCKING);
    CHECK_OK(streampol_stream_set_name(stream, "ours"));
    double_set_device(1);
    double_hold(CU_STREAM_LEGACY);
    CHECK(double_is_held_up(streampol_stream_handle(stream)));
    streampol_stream_release(stream);
}

static void *handle_of_a_passing_stream(int gpu, int32_t priority) {
    streampol_stream *stream = NULL;
    CHECK_OK(streampol_stream_create(GPU(gpu), priority, &stream));
    void *handle = streampol_stream_handle(stream);
    streampol_stream_release(stream);
    return handle;
}

static void a_handle_passes_on_once_it_is_released_and_idle(void) {
    streampol_stream *stream = new_stream(GPU(0));
    void *handle = streampol_stream_handle(stream);
    streampol_stream_release(streampol_stream_retain(stream));
    CHECK(handle_of_a_passing_stream(0, 0) != handle);
    double_hold(handle);
    streampol_stream_release(stream);
    CHECK(handle_of_a_passing_stream(0, 0) != handle);
    double_release_all();
    CHECK(handle_of_a_passing_stream(0, -1) != handle && handle_of_a_passing_stream(1, 0) != handle);
    for (int i = 0; i < 2000; i++)
        handle_of_a_passing_stream(0, 0);
    CHECK_EQ(double_live_streams(), 4);
    CHECK_EQ(double_calls("cuStreamDestroy"), 0);
}

static void handles_pass_on_while_the_gpu_is_behind_too(void) {
    for (int i = 0; i < 500; i++)
        double_hold(handle_of_a_passing_stream(0, 0));
    CHECK_EQ(double_live_streams(), 32);
}

static void a_wrapped_stream_stays_the_callers(void) {
    for (int blocking = 0; blocking < 2; blocking++) {
        void *handle = double_stream_create(1, blocking);
        streampol_stream *stream = wrap(handle);
        CHECK(streampol_stream_handle(stream) == handle);
        CHECK_EQ(streampol_stream_device(stream).device_id, 1);
        CHECK_EQ(traits_of(stream), blocking ? STREAMPOL_STREAM_BLOCKING : 0);
        streampol_stream_release(stream);
    }
    CHECK_EQ(double_live_streams(), 2);
}

static uint64_t id_of_handle(void *handle) {
    streampol_stream *stream = wrap(handle);
    uint64_t id = streampol_stream_id(stream);
    streampol_stream_release(stream);
    return id;
}

static void handles_0_and_1_are_the_legacy_stream(void) {
    streampol_stream *stream = wrap(NULL);
    CHECK(streampol_stream_handle(stream) == CU_STREAM_LEGACY);
    CHECK(traits_of(stream) & STREAMPOL_STREAM_LEGACY);
    CHECK_EQ(streampol_stream_id(stream), id_of_handle(CU_STREAM_LEGACY));
    sum_on(stream);
    CHECK_EQ(double_launch_stream_id(), double_stream_id(CU_STREAM_LEGACY));
    finish_and_release(stream);
}

static uint64_t main_threads_id;

static void *use_handle_2(void *stream) {
    CHECK(streampol_stream_id(stream) != main_threads_id);
    sum_on(stream);
    CHECK_EQ(double_launch_stream_id(), double_stream_id(CU_STREAM_PER_THREAD));
    CHECK(double_launch_is_done());
    return NULL;
}

static void handle_2_is_the_stream_of_whichever_thread_uses_it(void) {
    streampol_stream *stream = wrap(CU_STREAM_PER_THREAD);
    main_threads_id = streampol_stream_id(stream);
    double_hold(CU_STREAM_PER_THREAD);
    sum_on(stream);
    run_threads(4, use_handle_2, stream);
    CHECK_EQ(streampol_stream_id(stream), main_threads_id);
    streampol_stream_release(stream);
}

static void ids_follow_streams_and_not_handles(void) {
    streampol_stream *host = new_stream(HOST);
    streampol_stream *ours = new_stream(GPU(0));
    void *handle = streampol_stream_handle(ours);
    uint64_t id = streampol_stream_id(ours);
    CHECK(id != 0 && id != streampol_stream_id(host));
    CHECK_EQ(id_of_handle(handle), id);
    streampol_stream_release(ours);
    streampol_stream_release(host);
    ours = new_stream(GPU(0));
    CHECK(streampol_stream_handle(ours) == handle && streampol_stream_id(ours) != id);
    CHECK_EQ(id_of_handle(handle), streampol_stream_id(ours));
    streampol_stream_release(ours);

    handle = double_stream_create(0, true);
    id = id_of_handle(handle);
    double_stream_destroy(handle);
    CHECK(double_stream_create(0, true) == handle);
    CHECK(id_of_handle(handle) != id);
}

static void waits_order_streams_across_gpus_without_holding_the_host(void) {
    streampol_stream *first = new_stream(GPU(0));
    streampol_stream *second = new_stream(GPU(1));
    double_hold(streampol_stream_handle(first));
    sum_on(second);
    CHECK(double_launch_is_done());
    streampol_event *event = new_event(first);
    CHECK_OK(streampol_stream_wait_stream(second, first));
    sum_on(second);
    CHECK(!double_launch_is_done() && !stream_is_done(second) && !event_is_done(event));
    streampol_stream_release(first);
    double_release_all();
    CHECK(double_launch_is_done() && stream_is_done(second) && event_is_done(event));
    CHECK_OK(streampol_event_synchronize(event));
    streampol_event_release(event);
    finish_and_release(second);
}

static void warm_waits_make_no_events(void) {
    streampol_stream *streams[] = {new_stream(GPU(0)), new_stream(GPU(0))};
    for (int i = 0; i < 100; i++)
        CHECK_OK(streampol_stream_wait_stream(streams[i % 2], streams[1 - (i % 2)]));
    CHECK_EQ(double_calls("cuEventCreate"), 1);
    CHECK_EQ(double_calls("cuStreamWaitEvent"), 100);
    streampol_stream_release(streams[0]);
    streampol_stream_release(streams[1]);
}

static void the_host_can_wait_for_a_gpu_but_not_the_reverse(void) {
    streampol_stream *gpu = new_stream(GPU(0));
    streampol_stream *host = new_stream(HOST);
    CHECK_OK(streampol_stream_wait_stream(gpu, host));
    double_hold(streampol_stream_handle(gpu));
    CHECK_OK(streampol_stream_wait_stream(host, gpu));
    let_free_work_run();
    CHECK_EQ(stream_is_done(host), 0);
    CHECK_FAILS(streampol_stream_wait_stream(gpu, host), STREAMPOL_ERROR_VALUE, "host");
    CHECK_FAILS(streampol_stream_submit(gpu, free, NULL), STREAMPOL_ERROR_VALUE, "host");
    double_release_all();
    finish_and_release(host);
    finish_and_release(gpu);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(our_streams_are_blocking), CASE(a_handle_passes_on_once_it_is_released_and_idle),
        CASE(handles_pass_on_while_the_gpu_is_behind_too), CASE(a_wrapped_stream_stays_the_callers),
        CASE(handles_0_and_1_are_the_legacy_stream), CASE(handle_2_is_the_stream_of_whichever_thread_uses_it),
        CASE(ids_follow_streams_and_not_handles),
        CASE(waits_order_streams_across_gpus_without_holding_the_host), CASE(warm_waits_make_no_events),
        CASE(the_host_can_wait_for_a_gpu_but_not_the_reverse));
}
