/* Scratch memory on a GPU that has no memory pools. */
#include "support/on_double.h"

static long allocations_of(shape which, streampol_stream *stream) {
    const long before = double_calls("cuMemAlloc");
    CHECK_OK(try_shape(0, which, stream));
    return double_calls("cuMemAlloc") - before;
}

static void every_shape_runs_without_a_wait(void) {
    double_remove_pools();
    streampol_stream *stream = new_stream(GPU(0));
    double_hold(streampol_stream_handle(stream));
    for (shape each = 0; each < SHAPES; each++) {
        (void)allocations_of(each, stream);
        CHECK_EQ(allocations_of(each, stream), 0);
    }
    CHECK(!double_launch_is_done());
    CHECK_EQ(double_calls("cuMemFreeAsync") + double_calls("cuMemFree"), 0);
    double_release_all();
    streampol_stream_release(stream);
}

static void another_stream_gets_a_block_only_once_its_work_is_done(void) {
    double_remove_pools();
    streampol_stream *streams[] = {new_stream(GPU(0)), new_stream(GPU(0)), new_stream(GPU(0))};
    double_hold(streampol_stream_handle(streams[0]));
    double_hold(streampol_stream_handle(streams[1]));
    CHECK(allocations_of(BY_COLUMNS, streams[0]) > 0);
    CHECK(allocations_of(BY_COLUMNS, streams[1]) > 0);
    double_release_all();
    CHECK_EQ(allocations_of(BY_COLUMNS, streams[2]), 0);
    for (int i = 0; i < 3; i++)
        streampol_stream_release(streams[i]);
}

static void *capture(streampol_stream *stream, long *allocations) {
    double_begin_capture(streampol_stream_handle(stream));
    *allocations = allocations_of(BY_COLUMNS, stream);
    return double_end_capture(streampol_stream_handle(stream));
}

static void a_graph_keeps_its_block(void) {
    double_remove_pools();
    streampol_stream *stream = wrap(double_stream_create(0, true));
    long allocations;
    void *first = capture(stream, &allocations);
    void *second = capture(stream, &allocations);
    CHECK(allocations > 0);
    double_graph_destroy(first);
    CHECK_EQ(allocations_of(BY_COLUMNS, stream), 0);
    double_graph_destroy(second);
    streampol_stream_release(stream);
}

static void idle_blocks_make_way_when_memory_runs_out(void) {
    double_remove_pools();
    streampol_stream *stream = new_stream(GPU(0));
    streampol_accumulator *large;
    CHECK(allocations_of(BY_COLUMNS, stream) > 0);
    CHECK_OK(streampol_accumulator_create(&(int64_t){100000}, 1, &large));
    const streampol_array in = {(void *)0x30000000,     GPU(0), 2, DTYPE(FLOAT, 32),
                                (int64_t[]){100000, 1}, NULL,   0};
    const streampol_reduce_options rows = {.size = sizeof rows, .axes = &(int32_t){1}, .num_axes = 1};
    double_fail("cuMemAlloc", 0, 2 /* CUDA_ERROR_OUT_OF_MEMORY */);
    CHECK_OK(streampol_accumulator_add(large, &in, &rows, stream));
    CHECK(double_calls("cuMemFree") > 0);
    streampol_accumulator_destroy(large);
    streampol_stream_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(every_shape_runs_without_a_wait),
                     CASE(another_stream_gets_a_block_only_once_its_work_is_done),
                     CASE(a_graph_keeps_its_block), CASE(idle_blocks_make_way_when_memory_runs_out));
}
