/* What a reduction asks of the driver. The double ends a case in which scratch memory is shared. */
#include "support/on_double.h"

static void a_warm_call_is_one_launch_and_nothing_else(void) {
    const char *const free_calls[] = {"cuCtxGetId", "cuCtxGetCurrent", "cuThreadExchangeStreamCaptureMode",
                                      "cuStreamIsCapturing"};
    double_set_device(0);
    streampol_scope *scope = NULL;
    CHECK_OK(streampol_scope_enter(NULL, &scope));
    for (int64_t count = 0; count <= MANY_ITEMS; count = (4 * count) + 1) {
        CHECK_OK(try_sum(0, count, NULL));
        double_forget_calls();
        CHECK_OK(try_sum(0, count, NULL));
        long others = double_calls(NULL);
        for (size_t i = 0; i < sizeof free_calls / sizeof *free_calls; i++)
            others -= double_calls(free_calls[i]);
        CHECK_EQ(double_calls("cuLaunchKernelEx"), 1);
        CHECK_EQ(others, 1);
    }
}

static void every_fold_and_type_is_one_launch_on_any_layout(void) {
    streampol_array out = {(void *)0x10000000, GPU(0), 0, DTYPE(COMPLEX, 64), NULL, NULL, 0};
    streampol_array in = {(void *)0x20000000, GPU(0), 2, {0}, (int64_t[]){2000, 2000}, NULL, 0};
    streampol_dtype result;
    long calls = 0;
    for (int op = 0; op < STREAMPOL_OP_MEDIAN; op++) {
        for (int type = 0; type < 7 * 5; type++) {
            in.dtype = (streampol_dtype){(uint8_t)(type / 5), (uint8_t)(8 << type % 5), 1};
            if (streampol_result_dtype((streampol_op)op, in.dtype, &result) != STREAMPOL_OK)
                continue;
            for (int strided = 0; strided < 2; strided++, calls++) {
                in.strides = strided ? (int64_t[]){-1, 3000} : NULL;
                CHECK_OK(streampol_reduce_into(&in, &out, (streampol_op)op, NULL, NULL));
            }
        }
    }
    CHECK_EQ(calls, 2 * ((16 * 15) + 13 + (3 * 9)));
    CHECK_EQ(double_calls("cuLaunchKernelEx"), calls);
}

/* A wait for the held stream would never end. */
static void even_the_first_call_neither_waits_nor_uses_the_legacy_stream(void) {
    streampol_stream *stream = current_stream(GPU(0));
    double_hold(streampol_stream_handle(stream));
    CHECK_OK(try_sum(0, MANY_ITEMS, NULL));
    CHECK_EQ(double_launch_stream_id(), double_stream_id(streampol_stream_handle(stream)));
    CHECK(!double_launch_is_done());
    CHECK_EQ(double_work_queued(CU_STREAM_LEGACY), 0);
    double_release_all();
    CHECK(double_launch_is_done());
}

static void runs_on_the_arrays_gpu_and_keeps_the_callers_context(void) {
    for (int context = -1; context < DOUBLE_DEVICES; context++) {
        for (int device = 0; device < DOUBLE_DEVICES; device++) {
            double_set_device(context);
            CHECK_OK(try_sum(device, MANY_ITEMS, NULL));
            CHECK_EQ(double_launch_device(), device);
            CHECK_EQ(double_current_device(), context);
            CHECK(double_thread_is_restored());
        }
    }
}

static void a_stream_of_another_device_is_refused(void) {
    CHECK_FAILS(try_sum(0, 1, current_stream(GPU(1))), STREAMPOL_ERROR_VALUE, "cuda:1");
    CHECK_FAILS(try_sum(0, 1, current_stream(HOST)), STREAMPOL_ERROR_VALUE, "cpu");
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 0);
}

static void sum_on_a_short_lived_stream(bool held) {
    void *handle = double_stream_create(0, false);
    if (held)
        double_hold(handle);
    sum_on_handle(handle);
    double_stream_destroy(handle);
}

static void streams_destroyed_with_work_pending_keep_their_scratch(void) {
    for (int i = 0; i < 600; i++) {
        sum_on_a_short_lived_stream(true);
        sum_on_a_short_lived_stream(false);
    }
    double_release_all();
    CHECK(double_launch_is_done());
}

static void scratch_stays_flat_over_many_destroyed_streams(void) {
    sum_on_a_short_lived_stream(false);
    size_t bytes = double_allocated_bytes(0);
    for (int i = 0; i < 2000; i++) {
        sum_on_a_short_lived_stream(true);
        sum_on_a_short_lived_stream(false);
        double_release_all();
    }
    CHECK_EQ(double_allocated_bytes(0), bytes);
}

static void a_stream_that_lost_its_scratch_does_not_take_it_back(void) {
    void *handles[700];
    for (int i = 0; i < 700; i++)
        handles[i] = double_stream_create(0, false);
    uint32_t state = 1;
    for (int step = 0; step < 20000; step++) {
        state = (state * 1664525) + 1013904223;
        void *handle = handles[(state >> 8) % 700];
        if (state >> 30 == 0)
            double_hold(handle);
        sum_on_handle(handle);
        CHECK_EQ(double_launch_stream_id(), double_stream_id(handle));
        if (step % 500 == 0)
            double_release_all();
    }
}

static void *sum_everywhere(void *shared) {
    for (int i = 0; i < 200; i++) {
        sum_on(shared);
        double_hold(CU_STREAM_PER_THREAD);
        sum_on_handle(CU_STREAM_PER_THREAD);
        sum_on_a_short_lived_stream(i % 2);
        if (i % 20 == 0)
            double_release_all();
    }
    return NULL;
}

static void many_threads_on_one_stream_and_on_many(void) {
    streampol_stream *shared = new_stream(GPU(0));
    run_threads(8, sum_everywhere, shared);
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 8 * 200 * 3);
    finish_and_release(shared);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_warm_call_is_one_launch_and_nothing_else),
                     CASE(every_fold_and_type_is_one_launch_on_any_layout),
                     CASE(even_the_first_call_neither_waits_nor_uses_the_legacy_stream),
                     CASE(runs_on_the_arrays_gpu_and_keeps_the_callers_context),
                     CASE(a_stream_of_another_device_is_refused),
                     CASE(streams_destroyed_with_work_pending_keep_their_scratch),
                     CASE(scratch_stays_flat_over_many_destroyed_streams),
                     CASE(a_stream_that_lost_its_scratch_does_not_take_it_back),
                     CASE(many_threads_on_one_stream_and_on_many));
}
