/* Scratch memory that the caller lends. The double ends a case in which a kernel is given memory past its
 * end. */
#include "support/on_double.h"

static size_t size_for(shape which) {
    size_t needed = 0;
    CHECK_OK(try_shape_with(0, which, NULL, NULL, 0, &needed));
    CHECK(needed > 0);
    return needed;
}

/* Aligned, and full of leftovers. */
static char *new_scratch(size_t bytes) {
    char *memory = double_allocate(0, bytes + STREAMPOL_SCRATCH_ALIGNMENT, false);
    memset(memory, 0xab, bytes + STREAMPOL_SCRATCH_ALIGNMENT);
    return memory + (-(uintptr_t)memory % STREAMPOL_SCRATCH_ALIGNMENT);
}

static void a_call_takes_nothing_from_the_pool(void) {
    streampol_stream *stream = new_stream(GPU(0));
    for (shape each = 0; each < SHAPES; each++) {
        const size_t needed = size_for(each);
        char *scratch = new_scratch(needed);
        CHECK_OK(try_shape_with(0, each, stream, scratch, needed, NULL));
        CHECK(double_launch_is_done());
        CHECK(memchr(scratch, 0, needed) && scratch[needed] == (char)0xab);
        double_begin_capture(streampol_stream_handle(stream));
        CHECK_OK(try_shape_with(0, each, stream, scratch, needed, NULL));
        CHECK(double_graph_kernels(double_end_capture(streampol_stream_handle(stream))) > 0);
    }
    CHECK_EQ(double_calls("cuMemPoolCreate") + double_calls("cuMemAllocFromPoolAsync") +
                 double_calls("cuMemFreeAsync"),
             0);
    streampol_stream_release(stream);
}

static void bad_memory_is_refused_with_nothing_queued(void) {
    streampol_stream *stream = new_stream(GPU(0));
    for (shape each = 0; each < SHAPES; each++) {
        const size_t needed = size_for(each);
        char *scratch = new_scratch(needed + 8);
        CHECK_FAILS(try_shape_with(0, each, stream, scratch, needed - 1, NULL), STREAMPOL_ERROR_VALUE,
                    "this call needs");
        CHECK_FAILS(try_shape_with(0, each, stream, scratch + 8, needed, NULL), STREAMPOL_ERROR_VALUE,
                    "misaligned");
        CHECK_FAILS(try_shape_with(0, each, stream, NULL, needed, NULL), STREAMPOL_ERROR_VALUE, "is NULL");
        CHECK_FAILS(try_shape_with(0, each, stream, (void *)0x20000000, needed, NULL), STREAMPOL_ERROR_VALUE,
                    "overlaps");
        CHECK_FAILS(try_shape_with(0, each, stream, (void *)0x10000000, needed, NULL), STREAMPOL_ERROR_VALUE,
                    "overlaps");
    }
    CHECK_EQ(double_work_queued(streampol_stream_handle(stream)) + double_calls("cuLaunchKernelEx"), 0);
    streampol_stream_release(stream);
}

static void a_plan_keeps_it_and_an_accumulator_takes_none(void) {
    streampol_array in = {(void *)0x20000000, GPU(0), 2, DTYPE(FLOAT, 32), (int64_t[]){1 << 16, 3}, NULL, 0};
    streampol_array out = {(void *)0x10000000, GPU(0), 1, DTYPE(FLOAT, 32), &(int64_t){3}, NULL, 0};
    const streampol_op op = STREAMPOL_OP_SUM;
    streampol_reduce_options options = {.size = sizeof options, .axes = &(int32_t){0}, .num_axes = 1};
    CHECK_OK(streampol_reduce_get_scratch_size(&in, 1, &out, &op, 1, NULL, &options, &options.scratch_size));
    options.scratch = new_scratch(options.scratch_size);
    streampol_plan *plan = NULL;
    CHECK_OK(streampol_plan_create(&in, &out, op, &options, &plan));
    CHECK_OK(streampol_plan_run(plan, NULL));
    CHECK(double_calls("cuLaunchKernelEx") == 1 && double_calls("cuMemAllocFromPoolAsync") == 0);
    streampol_plan_destroy(plan);

    streampol_accumulator *sums = NULL;
    CHECK_OK(streampol_accumulator_create(out.shape, 1, &sums));
    CHECK_FAILS(streampol_accumulator_add(sums, &in, &options, NULL), STREAMPOL_ERROR_VALUE, "no scratch");
    streampol_accumulator_destroy(sums);

    size_t needed = 1;
    in.device = out.device = HOST;
    CHECK_OK(streampol_reduce_get_scratch_size(&in, 1, &out, &op, 1, NULL, &options, &needed));
    CHECK_EQ(needed, 0);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_call_takes_nothing_from_the_pool),
                     CASE(bad_memory_is_refused_with_nothing_queued),
                     CASE(a_plan_keeps_it_and_an_accumulator_takes_none));
}
