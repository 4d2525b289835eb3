/* What a custom op asks of the driver. NVRTC is the real one. */
#include "support/folder.h"
#include "support/on_double.h"

static streampol_custom_op *new_op(const char *bounds) {
    use_new_cache();
    return new_sum_op(bounds);
}

static void *call_twice(void *op) {
    CHECK_OK(try_op(op, 0, NULL));
    CHECK_OK(try_op(op, 0, NULL));
    return NULL;
}

static void threads_that_start_together_load_one_module(void) {
    streampol_custom_op *op = new_op(NULL);
    run_threads(3, call_twice, op);
    CHECK_EQ(double_calls("cuModuleLoadData"), 1);
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 6);
    streampol_custom_op_destroy(op);
}

static void a_failed_load_is_tried_again(void) {
    streampol_custom_op *op = new_op(NULL);
    double_fail("cuModuleLoadData", 0, CUDA_ERROR_OUT_OF_MEMORY);
    CHECK_FAILS(try_op(op, 0, NULL), STREAMPOL_ERROR_CUDA, "CUDA_ERROR_OUT_OF_MEMORY");
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 0);
    CHECK_OK(try_op(op, 0, NULL));
    streampol_custom_op_destroy(op);
}

static void bounds_are_captured_as_a_first_call(void) {
    streampol_custom_op *op = new_op("windows");
    void *handle = double_stream_create(0, true);
    streampol_stream *stream = wrap(handle);
    for (int64_t segments = 100, kernels = 2; kernels <= 3; segments *= 1000, kernels++) {
        double_begin_capture(handle);
        CHECK_OK(try_op(op, segments, stream));
        CHECK_EQ(double_graph_kernels(double_end_capture(handle)), kernels);
        CHECK_EQ(double_pool_loans(), 0);
    }
    streampol_stream_release(stream);
    streampol_custom_op_destroy(op);
}

static void an_op_that_checks_indices_is_followed_until_it_has_run(void) {
    streampol_custom_op_options options = {.size = sizeof options,
                                           .source =
                                               "__device__ float add(float a, float b) { return a + b; }\n"
                                               "__device__ void below_five(long long i, float *value) {\n"
                                               "    *value = streampol_custom_check_index(i, 5);\n"
                                               "}",
                                           .combine = "add"};
    streampol_custom_op *op = NULL;
    streampol_stream *stream = new_stream(GPU(0));
    int done = -1;
    use_new_cache();
    CHECK_FAILS(streampol_custom_op_create(&options, &op), STREAMPOL_ERROR_VALUE,
                "needs a load, store or bounds");
    options.load = "below_five";
    CHECK_OK(streampol_custom_op_create(&options, &op));
    double_hold(streampol_stream_handle(stream));
    CHECK_OK(try_op(op, 0, stream));
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 1);
    CHECK_OK(streampol_errors_query(&done));
    CHECK_EQ(done, 0);
    double_release_all();
    finish_and_release(stream);
    streampol_custom_op_destroy(op);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(an_op_that_checks_indices_is_followed_until_it_has_run),
                     CASE(threads_that_start_together_load_one_module), CASE(a_failed_load_is_tried_again),
                     CASE(bounds_are_captured_as_a_first_call));
}
