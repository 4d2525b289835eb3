/* Opening the driver, and the GPUs that it shows. */
#include "support/forking.h"
#include "support/on_double.h"

static void host_work_never_touches_the_driver(void) {
    float values[2] = {5, 0};
    streampol_array in = scalar_of(&values[0], DTYPE(FLOAT, 32));
    streampol_array out = scalar_of(&values[1], DTYPE(FLOAT, 32));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_CONTAINS(streampol_cuda_architectures(), "sm_");
    CHECK_EQ(double_calls(NULL), 0);
}

static void describes_each_gpu_without_making_a_context(void) {
    int32_t count;
    streampol_device_info info = {.size = sizeof info};
    CHECK_OK(streampol_cuda_device_count(&count));
    CHECK_EQ(count, DOUBLE_DEVICES);
    CHECK_OK(streampol_device_get_info(GPU(1), &info));
    CHECK_STR(info.name, "Double 1");
    CHECK_STR(info.architecture, "sm_86");
    CHECK_EQ(info.memory_bytes, INT64_C(1) << 35);
    CHECK_EQ(info.processors, DOUBLE_MULTIPROCESSORS);
    CHECK_EQ(info.driver_version, CUDA_VERSION);
    CHECK_EQ(double_calls("cuDevicePrimaryCtxRetain"), 0);
    CHECK_FAILS(streampol_device_get_info(GPU(2), &info), STREAMPOL_ERROR_VALUE, "cuda:2");
    CHECK_FAILS(try_sum(2, 1, NULL), STREAMPOL_ERROR_VALUE, "cuda:2");
}

static void the_current_gpu_is_the_contexts_or_the_first(void) {
    for (int context = -1; context < DOUBLE_DEVICES; context++) {
        streampol_device device;
        double_set_device(context);
        CHECK_OK(streampol_current_device(&device));
        CHECK_EQ(device.device_type, STREAMPOL_DEVICE_CUDA);
        CHECK_EQ(device.device_id, context == 1);
    }
}

static void finds_where_a_pointer_lives(void) {
    streampol_device device;
    CHECK_OK(streampol_pointer_device((char *)double_allocate(1, 64, false) + 8, &device));
    CHECK(device.device_type == STREAMPOL_DEVICE_CUDA && device.device_id == 1);
    CHECK_OK(streampol_pointer_device(double_allocate(1, 64, true), &device));
    CHECK(device.device_type == STREAMPOL_DEVICE_CUDA_MANAGED && device.device_id == 1);
    CHECK_OK(streampol_pointer_device(&device, &device));
    CHECK(device.device_type == STREAMPOL_DEVICE_CPU && device.device_id == 0);
}

static void check_unavailable(const char *cause) {
    streampol_device device;
    for (int attempt = 0; attempt < 2; attempt++)
        CHECK_FAILS(try_sum(0, 1, NULL), STREAMPOL_ERROR_UNAVAILABLE, cause);
    CHECK_OK(streampol_current_device(&device));
    CHECK_EQ(device.device_type, STREAMPOL_DEVICE_CPU);
}

static void a_driver_that_sees_no_gpu(void) {
    double_fail("cuInit", 0, CUDA_ERROR_NO_DEVICE);
    check_unavailable("CUDA_ERROR_NO_DEVICE");
}

static void a_driver_of_an_older_major_version(void) {
    double_set_version(CUDA_VERSION - 1000);
    check_unavailable("too old");
}

static void a_driver_that_lacks_a_function(void) {
    double_hide_function("cuStreamGetId");
    check_unavailable("cuStreamGetId");
}

static void the_first_driver_of_this_major_version_is_enough(void) {
    double_set_version(CUDA_VERSION / 1000 * 1000);
    CHECK_OK(try_sum(0, MANY_ITEMS, NULL));
}

static void a_gpu_that_the_build_has_no_kernels_for(void) {
    double_fail("cuModuleLoadData", 0, CUDA_ERROR_NO_BINARY_FOR_GPU);
    CHECK_FAILS(try_sum(1, 1, NULL), STREAMPOL_ERROR_CUDA, "-Dgpu_architectures=86");
}

static void *first_use(void *unused) {
    CHECK_OK(try_sum(0, MANY_ITEMS, NULL));
    return unused;
}

static void threads_that_start_together_set_up_once(void) {
    run_threads(MOST_THREADS, first_use, NULL);
    CHECK_EQ(double_calls("cuInit"), 1);
    CHECK_EQ(double_calls("cuDevicePrimaryCtxRetain"), 1);
    CHECK_EQ(double_calls("cuModuleLoadData"), 1);
    CHECK_EQ(double_calls("cuLaunchKernelEx"), MOST_THREADS);
}

static void check_after_a_reset(bool restarts) {
    const int64_t count = MANY_ITEMS;
    const streampol_array in = {(void *)0x20000000, GPU(0), 1, DTYPE(FLOAT, 32), &count, NULL, 0};
    double sum;
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
    streampol_stream *stream = new_stream(GPU(0));
    streampol_accumulator *accumulator = NULL;
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    CHECK_OK(streampol_accumulator_add(accumulator, &in, NULL, stream));
    CHECK_OK(try_shape(0, BY_OFFSETS, NULL));
    streampol_event *event = new_event(stream);

    double_reset(0, restarts);
    const char *cause = "cuda:0 was reset";
    CHECK_FAILS(try_sum(0, MANY_ITEMS, NULL), STREAMPOL_ERROR_CUDA, cause);
    for (shape each = 0; each < SHAPES; each++)
        CHECK_FAILS(try_shape(0, each, stream), STREAMPOL_ERROR_CUDA, cause);
    CHECK_FAILS(streampol_stream_synchronize(stream), STREAMPOL_ERROR_CUDA, cause);
    CHECK_FAILS(streampol_event_synchronize(event), STREAMPOL_ERROR_CUDA, cause);
    CHECK_FAILS(streampol_stream_wait_event(current_stream(GPU(1)), event), STREAMPOL_ERROR_CUDA, cause);
    CHECK_FAILS(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, NULL), STREAMPOL_ERROR_CUDA,
                cause);
    streampol_accumulator_destroy(accumulator);
    streampol_event_release(event);
    streampol_stream_release(stream);
    CHECK_OK(try_sum(1, MANY_ITEMS, NULL));
}

static void a_context_that_was_reset(void) {
    check_after_a_reset(false);
}

static void a_context_that_was_reset_and_started_anew(void) {
    check_after_a_reset(true);
}

static streampol_stream *inherited;

static void use_cuda_in_child(void) {
    double_forget_calls();
    CHECK_FAILS(try_sum(0, 1, inherited), STREAMPOL_ERROR_UNAVAILABLE, "fork");
    check_unavailable("fork");
    streampol_stream_release(inherited);
    CHECK_EQ(double_calls(NULL), 0);
}

static void use_cuda_in_parent(void) {
    inherited = new_stream(GPU(0));
    sum_on(inherited);
}

static void a_forked_child_leaves_the_parents_driver_alone(void) {
    use_cuda_in_parent();
    CHECK(check_in_child(use_cuda_in_child));
    finish_and_release(inherited);
}

static void also_when_the_driver_starts_during_the_fork(void) {
    during_fork(use_cuda_in_parent);
    CHECK(check_in_child(use_cuda_in_child));
    finish_and_release(inherited);
}

static void release_during_exit(void) {
    double_forget_calls();
    streampol_stream_release(inherited);
    CHECK_EQ(double_calls(NULL), 0);
}

static void the_driver_is_left_alone_during_exit(void) {
    CHECK_EQ(atexit(release_during_exit), 0);
    inherited = new_stream(GPU(0));
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(host_work_never_touches_the_driver),
        CASE(describes_each_gpu_without_making_a_context), CASE(the_current_gpu_is_the_contexts_or_the_first),
        CASE(finds_where_a_pointer_lives), CASE(a_driver_that_sees_no_gpu),
        CASE(a_driver_of_an_older_major_version), CASE(a_driver_that_lacks_a_function),
        CASE(the_first_driver_of_this_major_version_is_enough), CASE(a_gpu_that_the_build_has_no_kernels_for),
        CASE(threads_that_start_together_set_up_once), CASE(a_context_that_was_reset),
        CASE(a_context_that_was_reset_and_started_anew), CASE(a_forked_child_leaves_the_parents_driver_alone),
        CASE(also_when_the_driver_starts_during_the_fork), CASE(the_driver_is_left_alone_during_exit));
}
