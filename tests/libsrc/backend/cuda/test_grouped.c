/* What axes, segments, keys and lists ask of the driver: scratch memory, launches and captures. */
#include "support/on_double.h"

static void scratch_goes_back_in_the_streams_order(void) {
    for (int device = 0; device < DOUBLE_DEVICES; device++) {
        streampol_stream *stream = new_stream(GPU(device));
        for (shape each = 0; each < SHAPES; each++) {
            double_hold(streampol_stream_handle(stream));
            CHECK_OK(try_shape(device, each, stream));
            CHECK(double_pool_loans() > 0 && !double_launch_is_done());
            double_release_all();
            CHECK(double_pool_loans() == 0 && double_launch_is_done());
        }
        streampol_stream_release(stream);
    }
    CHECK_EQ(double_calls("cuMemPoolCreate"), DOUBLE_DEVICES);
    CHECK_EQ(double_calls("cuStreamSynchronize") + double_calls("cuEventSynchronize"), 0);
}

static void each_shape_is_captured_as_a_first_call(void) {
    void *handle = double_stream_create(0, true);
    streampol_stream *stream = wrap(handle);
    const int kernels[SHAPES] = {[BY_COLUMNS] = 1,  [BY_OFFSETS] = 1, [SUM_BY_KEYS] = 2,   [MAX_BY_KEYS] = 2,
                                 [VAR_BY_KEYS] = 3, [BY_LIST] = 2,    [MEDIAN_BY_KEYS] = 6};
    for (shape each = 0; each < SHAPES; each++) {
        double_begin_capture(handle);
        CHECK_OK(try_shape(0, each, stream));
        CHECK_EQ(double_graph_kernels(double_end_capture(handle)), kernels[each]);
        CHECK_EQ(double_pool_loans(), 0);
    }
    CHECK_EQ(double_work_queued(handle), 0);
    streampol_stream_release(stream);
}

static void labels_for_an_empty_output_take_one_launch(void) {
    const streampol_array in = {NULL, GPU(0), 2, DTYPE(FLOAT, 32), (int64_t[]){4, 0}, NULL, 0};
    const streampol_array out = {NULL, GPU(0), 2, DTYPE(FLOAT, 32), (int64_t[]){3, 0}, NULL, 0};
    const streampol_array labels = {(void *)0x30000000, GPU(0), 1, DTYPE(INT, 32), &(int64_t){4}, NULL, 0};
    const streampol_reduce_options by_keys = {.size = sizeof by_keys, .keys = &labels};
    const streampol_reduce_options by_offsets = {.size = sizeof by_offsets, .offsets = &labels};
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_MAX, &by_keys, NULL));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_MAX, &by_offsets, NULL));
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 2);
    CHECK_EQ(double_pool_loans(), 0);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(scratch_goes_back_in_the_streams_order),
                     CASE(each_shape_is_captured_as_a_first_call),
                     CASE(labels_for_an_empty_output_take_one_launch));
}
