/* The waits around a call whose operands are on other streams. */
#include "support/on_double.h"

#define LEGACY ((void *)1)

static streampol_operand on(void *handle, uint32_t flags) {
    return (streampol_operand){.stream = handle, .device = GPU(0), .flags = flags};
}

/* Those that both calls queue. */
static long waits(void *handle, uint32_t flags, streampol_operand *operands, size_t count) {
    streampol_stream *stream = wrap(handle);
    double_forget_calls();
    CHECK_OK(streampol_operands_begin(stream, flags, operands, count, NULL));
    CHECK_OK(streampol_operands_end(stream, operands, count));
    CHECK_OK(streampol_operands_end(stream, operands, count));
    streampol_stream_release(stream);
    return double_calls("cuStreamWaitEvent");
}

static long waits_for_one(void *handle, uint32_t flags, streampol_operand operand) {
    return waits(handle, flags, &operand, 1);
}

static void the_order_holds_both_ways(void) {
    void *ours = double_stream_create(0, false);
    void *theirs = double_stream_create(0, false);
    streampol_stream *stream = wrap(ours);
    streampol_operand operand = on(theirs, 0);
    int must_hold = 0;
    double_hold(theirs);
    CHECK_OK(streampol_operands_begin(stream, 0, &operand, 1, &must_hold));
    CHECK(must_hold && double_is_held_up(ours));
    double_release_all();
    double_hold(ours);
    CHECK(!double_is_held_up(theirs));
    CHECK_OK(streampol_operands_end(stream, &operand, 1));
    CHECK(double_is_held_up(theirs));
    double_release_all();
    streampol_stream_release(stream);
}

static void only_needed_waits_are_queued(void) {
    void *blocking = double_stream_create(0, true);
    void *apart = double_stream_create(0, false);
    const uint32_t current = STREAMPOL_OPERAND_CURRENT;
    const uint32_t named = STREAMPOL_ORDER_NAMED_STREAM;
    CHECK_EQ(waits_for_one(apart, 0, on(NULL, 0)), 0);
    CHECK_EQ(waits_for_one(apart, 0, on(apart, 0)), 0);
    CHECK_EQ(waits_for_one(apart, 0, (streampol_operand){.stream = blocking, .device = GPU(1)}), 0);
    CHECK_EQ(waits_for_one(apart, 0, on(blocking, current)), 2);
    CHECK_EQ(waits_for_one(apart, named, on(blocking, current)), 0);
    CHECK_EQ(waits_for_one(apart, named, on(blocking, 0)), 2);
    CHECK_EQ(waits_for_one(LEGACY, 0, on(blocking, 0)), 0);
    CHECK_EQ(waits_for_one(LEGACY, 0, on(apart, 0)), 2);
    CHECK_EQ(waits_for_one(apart, 0, on(LEGACY, 0)), 2);
    CHECK_EQ(waits_for_one(blocking, 0, on(LEGACY, 0)), 0);
    streampol_operand repeats[] = {on(LEGACY, 0), on(apart, 0), on(LEGACY, current), on(apart, current)};
    CHECK_EQ(waits(blocking, 0, repeats, 4), 4);
}

static void a_capture_waits_for_nothing_outside_and_holds_nothing(void) {
    void *ours = double_stream_create(0, false);
    streampol_stream *stream = wrap(ours);
    streampol_operand operand = on(double_stream_create(0, false), 0);
    int must_hold = 1;
    double_hold(operand.stream);
    double_begin_capture(ours);
    CHECK_OK(streampol_operands_begin(stream, 0, &operand, 1, &must_hold));
    sum_on(stream);
    CHECK_OK(streampol_operands_end(stream, &operand, 1));
    CHECK_EQ(double_graph_kernels(double_end_capture(ours)), 1);
    CHECK(!must_hold && double_calls("cuStreamWaitEvent") == 0);
    double_release_all();
    streampol_stream_release(stream);
}

static void a_failure_leaves_nothing_to_end(void) {
    streampol_stream *stream = new_stream(GPU(0));
    streampol_operand operands[] = {on(double_stream_create(0, false), 0),
                                    on(double_stream_create(0, false), 0)};
    CHECK_FAILS(streampol_operands_begin(stream, 2, operands, 2, NULL), STREAMPOL_ERROR_VALUE, "newer");
    CHECK_FAILS(streampol_operands_begin(stream, 0, NULL, 2, NULL), STREAMPOL_ERROR_VALUE, "operands");
    double_hold(streampol_stream_handle(stream));
    double_fail("cuStreamWaitEvent", 1, CUDA_ERROR_OUT_OF_MEMORY);
    CHECK_FAILS(streampol_operands_begin(stream, 0, operands, 2, NULL), STREAMPOL_ERROR_CUDA,
                "cuStreamWaitEvent");
    CHECK(double_is_held_up(operands[0].stream) && !double_is_held_up(operands[1].stream));
    double_release_all();
    streampol_stream_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(the_order_holds_both_ways), CASE(only_needed_waits_are_queued),
                     CASE(a_capture_waits_for_nothing_outside_and_holds_nothing),
                     CASE(a_failure_leaves_nothing_to_end));
}
