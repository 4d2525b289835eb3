/* Reductions on the host. The Python tests check values in depth; these cover what only C can do, and
 * take every kernel through the sanitizers. */
#include <math.h>

#include "support/objects.h"

enum { OP_COUNT = STREAMPOL_OP_QUANTILE + 1 };

typedef struct item_type {
    streampol_dtype dtype;
    uint64_t one[2]; /* the little-endian bytes of the value 1 */
} item_type;

static const item_type item_types[] = {
    {{STREAMPOL_DTYPE_BOOL, 8, 1}, {1}},
    {{STREAMPOL_DTYPE_INT, 8, 1}, {1}},
    {{STREAMPOL_DTYPE_INT, 16, 1}, {1}},
    {{STREAMPOL_DTYPE_INT, 32, 1}, {1}},
    {{STREAMPOL_DTYPE_INT, 64, 1}, {1}},
    {{STREAMPOL_DTYPE_UINT, 8, 1}, {1}},
    {{STREAMPOL_DTYPE_UINT, 16, 1}, {1}},
    {{STREAMPOL_DTYPE_UINT, 32, 1}, {1}},
    {{STREAMPOL_DTYPE_UINT, 64, 1}, {1}},
    {{STREAMPOL_DTYPE_FLOAT, 16, 1}, {0x3c00}},
    {{STREAMPOL_DTYPE_BFLOAT, 16, 1}, {0x3f80}},
    {{STREAMPOL_DTYPE_FLOAT, 32, 1}, {0x3f800000}},
    {{STREAMPOL_DTYPE_FLOAT, 64, 1}, {0x3ff0000000000000}},
    {{STREAMPOL_DTYPE_COMPLEX, 64, 1}, {0x3f800000}},
    {{STREAMPOL_DTYPE_COMPLEX, 128, 1}, {0x3ff0000000000000}},
};
enum { TYPE_COUNT = sizeof item_types / sizeof *item_types };

static bool takes(int op, streampol_dtype dtype) {
    bool is_integral = dtype.code <= STREAMPOL_DTYPE_UINT || dtype.code == STREAMPOL_DTYPE_BOOL;
    if (op >= STREAMPOL_OP_BIT_AND && op <= STREAMPOL_OP_BIT_XOR)
        return is_integral;
    return (op != STREAMPOL_OP_LOGSUMEXP && op < STREAMPOL_OP_MEDIAN) ||
           dtype.code != STREAMPOL_DTYPE_COMPLEX;
}

static double result_for_ones(int op, int64_t count) {
    switch (op) {
    case STREAMPOL_OP_SUM:
    case STREAMPOL_OP_NORM1:
    case STREAMPOL_OP_COUNT:
    case STREAMPOL_OP_COUNT_NONZERO: return (double)count;
    case STREAMPOL_OP_ARGMIN:
    case STREAMPOL_OP_ARGMAX:
    case STREAMPOL_OP_VAR:
    case STREAMPOL_OP_STD: return 0;
    case STREAMPOL_OP_NORM2: return sqrt((double)count);
    case STREAMPOL_OP_LOGSUMEXP: return 1 + log((double)count);
    case STREAMPOL_OP_BIT_XOR: return (double)(count % 2);
    default: return 1;
    }
}

/* Into complex64, which takes any result and keeps the type's own accumulator. */
static void check_every_op_on_ones(const streampol_array *in, int64_t count) {
    float result[2];
    streampol_array out = scalar_of(result, DTYPE(COMPLEX, 64));
    for (int op = 0; op < OP_COUNT; op++) {
        if (!takes(op, in->dtype))
            continue;
        double right = result_for_ones(op, count);
        CHECK_OK(streampol_reduce_into(in, &out, (streampol_op)op, NULL, NULL));
        CHECK_NEAR(result[0], right, right * 1e-6);
    }
}

/* The allocation is exact, so ASan sees a read of one byte too many. */
static void check_ones(const item_type *type, int64_t count) {
    size_t size = type->dtype.bits / 8;
    char *items = malloc((size_t)count * size);
    CHECK(items != NULL);
    for (int64_t i = 0; i < count; i++)
        memcpy(items + ((size_t)i * size), type->one, size);
    streampol_array in = vector_of(items, type->dtype, &count);
    check_every_op_on_ones(&in, count);

    int64_t every_other = (count + 1) / 2;
    int64_t stride = -2;
    in.shape = &every_other;
    in.strides = &stride;
    in.byte_offset = (uint64_t)(count - 1) * size;
    check_every_op_on_ones(&in, every_other);
    free(items);
}

static void check_every_kernel(void) {
    const int64_t counts[] = {1, 7, 63, 257, 4099};
    for (int type = 0; type < TYPE_COUNT; type++)
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            check_ones(&item_types[type], counts[i]);
}

static void every_kernel_of_this_processor(void) {
    check_every_kernel();
}

static void every_portable_kernel(void) {
    setenv("STREAMPOL_HOST_SIMD", "portable", 1);
    check_every_kernel();
}

static void integers_wrap_without_undefined_behaviour(void) {
    int64_t items[100];
    int64_t result;
    for (int i = 0; i < 100; i++)
        items[i] = i < 99 ? INT64_MAX : INT64_MIN;
    streampol_array in = vector_of(items, DTYPE(INT, 64), &(int64_t){100});
    streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_EQ(result, -99);
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_PROD, NULL, NULL));
    CHECK_EQ(result, INT64_MIN);
}

enum { LARGE = 1 << 21 };

static void *sum_repeatedly(void *items) {
    streampol_stream *stream = new_stream(HOST);
    for (int64_t count = LARGE - 4; count <= LARGE; count++) {
        int64_t result = 0;
        streampol_array in = vector_of(items, DTYPE(INT, 32), &count);
        streampol_array out = scalar_of(&result, DTYPE(INT, 64));
        CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, count % 2 ? stream : NULL));
        CHECK_OK(streampol_stream_synchronize(stream));
        CHECK_EQ(result, count * (count - 1) / 2);
    }
    streampol_stream_release(stream);
    return NULL;
}

static void many_callers_share_the_worker_threads(void) {
    static int32_t items[LARGE];
    setenv("STREAMPOL_HOST_THREADS", "4", 1);
    for (int i = 0; i < LARGE; i++)
        items[i] = i;
    run_threads(4, sum_repeatedly, items);
}

static void set_first_to_ten(void *items) {
    *(float *)items = 10;
}

static void a_stream_queues_the_call_and_keeps_no_description(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    float items[] = {1, 2, 3};
    float start = 100;
    float result = -1;
    int64_t count = 3;
    streampol_array in = vector_of(items, DTYPE(FLOAT, 32), &count);
    streampol_array out = scalar_of(&result, DTYPE(FLOAT, 32));
    streampol_array h_init = scalar_of(&start, DTYPE(FLOAT, 32));
    streampol_reduce_options options = {.size = sizeof options, .h_init = &h_init};
    close_gate(stream, &gate);
    CHECK_OK(streampol_stream_submit(stream, set_first_to_ten, items));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, stream));
    memset(&count, 0, sizeof count);
    memset(&start, 0, sizeof start);
    memset(&out, 0, sizeof out);
    let_free_work_run();
    CHECK(result == -1);
    open_gate(&gate);
    finish_and_release(stream);
    CHECK_NEAR(result, 115, 0);
}

static void sum_three(void *items) {
    streampol_array in = vector_of(items, DTYPE(FLOAT, 32), &(int64_t){3});
    streampol_array out = scalar_of((float *)items + 3, DTYPE(FLOAT, 32));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
}

static void no_stream_waits_for_the_current_one_and_finishes(void) {
    float items[] = {1, 2, 3, -1};
    CHECK_OK(streampol_stream_delay(current_stream(HOST), 30000));
    CHECK_OK(streampol_stream_submit(current_stream(HOST), set_first_to_ten, items));
    sum_three(items);
    CHECK_NEAR(items[3], 15, 0);
}

static void a_function_on_the_current_stream_may_reduce(void) {
    float items[] = {1, 2, 3, -1};
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    CHECK_OK(streampol_stream_submit(current_stream(HOST), sum_three, items));
    CHECK_OK(streampol_stream_synchronize(current_stream(HOST)));
    CHECK_NEAR(items[3], 6, 0);
}

static void reads_what_dlpack_producers_export(void) {
    int32_t items[] = {1, 2, 4, 8, 16, 32, 64};
    int64_t result = 0;
    streampol_array in = {items, HOST, 2, DTYPE(INT, 32), (int64_t[]){2, 3}, NULL, sizeof *items};
    streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_EQ(result, 126);

    /* Any stride on an extent of one, and a negative byte stride that was divided as unsigned. */
    in.shape = (int64_t[]){1, 2};
    in.strides = (int64_t[]){INT64_MIN, (int64_t)((uint64_t)-4 / 4)};
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_EQ(result, 3);

    in = vector_of(NULL, DTYPE(INT, 32), &(int64_t){0});
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_EQ(result, 0);
}

static void check_refuses(streampol_array in, streampol_status status, const char *cause) {
    double result = 99;
    streampol_plan *plan = NULL;
    streampol_array out = scalar_of(&result, DTYPE(FLOAT, 64));
    CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL), status, cause);
    CHECK_FAILS(streampol_plan_create(&in, &out, STREAMPOL_OP_SUM, NULL, &plan), status, cause);
    CHECK(result == 99 && plan == NULL);
}

static void refuses_a_bad_description(void) {
    const streampol_status bad = STREAMPOL_ERROR_VALUE;
    const streampol_dtype f32 = DTYPE(FLOAT, 32);
    const int64_t two[] = {2, 2};
    const int64_t huge[] = {INT64_C(1) << 32, INT64_C(1) << 32};
    float items[4] = {0};
    check_refuses((streampol_array){NULL, HOST, 1, f32, two, NULL, 0}, bad, "NULL");
    check_refuses((streampol_array){items, HOST, 1, f32, NULL, NULL, 0}, bad, "shape");
    check_refuses((streampol_array){items, HOST, -1, f32, two, NULL, 0}, bad, "dimensions");
    check_refuses((streampol_array){items, HOST, 33, f32, two, NULL, 0}, bad, "32");
    check_refuses((streampol_array){items, HOST, 1, f32, (int64_t[]){-1}, NULL, 0}, bad, "-1");
    check_refuses((streampol_array){items, HOST, 2, f32, huge, (int64_t[]){0, 0}, 0}, bad, "items");
    check_refuses((streampol_array){items, HOST, 1, f32, huge, huge, 0}, bad, "strides");
    check_refuses((streampol_array){items, HOST, 1, f32, two, NULL, 2}, bad, "misaligned");
    check_refuses((streampol_array){items, {4, 0}, 1, f32, two, NULL, 0}, bad, "device");
    check_refuses((streampol_array){items, GPU(0), 1, f32, two, NULL, 0}, bad, "cuda:0");

    const streampol_dtype unknown[] = {{STREAMPOL_DTYPE_FLOAT, 8, 1},
                                       {STREAMPOL_DTYPE_FLOAT, 32, 4},
                                       {STREAMPOL_DTYPE_INT, 24, 1},
                                       {STREAMPOL_DTYPE_BOOL, 1, 1},
                                       {STREAMPOL_DTYPE_COMPLEX, 32, 1},
                                       {3, 64, 1},
                                       {255, 32, 1}};
    for (size_t i = 0; i < sizeof unknown / sizeof *unknown; i++)
        check_refuses(scalar_of(items, unknown[i]), STREAMPOL_ERROR_TYPE, "input");

    streampol_array in = scalar_of(items, f32);
    streampol_array out = scalar_of(items + 1, f32);
    CHECK_FAILS(streampol_reduce_into(NULL, &out, STREAMPOL_OP_SUM, NULL, NULL), bad, "in");
    CHECK_FAILS(streampol_reduce_into(&in, NULL, STREAMPOL_OP_SUM, NULL, NULL), bad, "out");
    CHECK_FAILS(streampol_reduce_into(&in, &out, (streampol_op)1000, NULL, NULL), bad, "1000");
}

static void names_ops_and_their_result_types(void) {
    streampol_op found;
    streampol_dtype result;
    for (int op = 0; op < OP_COUNT; op++) {
        CHECK_OK(streampol_op_from_name(streampol_op_name((streampol_op)op), &found));
        CHECK_EQ(found, op);
        for (int type = 0; type < TYPE_COUNT; type++)
            CHECK_EQ(streampol_result_dtype(found, item_types[type].dtype, &result),
                     takes(op, item_types[type].dtype) ? STREAMPOL_OK : STREAMPOL_ERROR_TYPE);
    }
    CHECK_STR(streampol_op_name(STREAMPOL_OP_COUNT_NONZERO), "count_nonzero");
    CHECK(streampol_op_name((streampol_op)OP_COUNT) == NULL && streampol_op_name((streampol_op)-1) == NULL);
    CHECK_FAILS(streampol_op_from_name("summ", &found), STREAMPOL_ERROR_VALUE, "bit_xor");
    CHECK_FAILS(streampol_op_from_name(NULL, &found), STREAMPOL_ERROR_VALUE, "name");
    CHECK_OK(streampol_result_dtype(STREAMPOL_OP_SUM, DTYPE(UINT, 8), &result));
    CHECK(result.code == STREAMPOL_DTYPE_UINT && result.bits == 64 && result.lanes == 1);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(every_kernel_of_this_processor), CASE(every_portable_kernel),
        CASE(integers_wrap_without_undefined_behaviour), CASE(many_callers_share_the_worker_threads),
        CASE(a_stream_queues_the_call_and_keeps_no_description),
        CASE(no_stream_waits_for_the_current_one_and_finishes),
        CASE(a_function_on_the_current_stream_may_reduce), CASE(reads_what_dlpack_producers_export),
        CASE(refuses_a_bad_description), CASE(names_ops_and_their_result_types));
}
