/* Medians and quantiles on the host, against qsort. Every array is an allocation of just its size, so that
 * the sanitizers see a step past it. */
#include <math.h>

#include "support/objects.h"

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void *new_items(int64_t count, size_t size) {
    void *items = calloc((size_t)count, size);
    CHECK(items != NULL);
    return items;
}

/* The quartiles of each of `columns` columns. */
static void check_quartiles(int64_t rows, int64_t columns) {
    int64_t *items = new_items(rows * columns, sizeof *items);
    int64_t *column = new_items(rows, sizeof *column);
    int64_t *found = new_items(3 * columns, sizeof *found);
    for (int64_t i = 0; i < rows * columns; i++)
        items[i] = (int64_t)((uint64_t)i * UINT64_C(0x9e3779b97f4a7c15)) / (1 + (i % 7 * i));
    double quartiles[] = {0.75, 0.25, 0.5};
    const streampol_array q = vector_of(quartiles, DTYPE(FLOAT, 64), &(int64_t){3});
    const streampol_array in = {items, HOST, 2, DTYPE(INT, 64), (int64_t[]){rows, columns}, NULL, 0};
    const streampol_array out = {found, HOST, 2, DTYPE(INT, 64), (int64_t[]){3, columns}, NULL, 0};
    const streampol_reduce_options options = {.size = sizeof options,
                                              .axes = &(int32_t){0},
                                              .num_axes = 1,
                                              .q = &q,
                                              .method = STREAMPOL_QUANTILE_LOWER};
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_QUANTILE, &options, NULL));
    for (int64_t c = 0; c < columns; c++) {
        for (int64_t row = 0; row < rows; row++)
            column[row] = items[(row * columns) + c];
        qsort(column, (size_t)rows, sizeof *column, compare);
        for (int i = 0; i < 3; i++)
            CHECK_EQ(found[(i * columns) + c], column[(int64_t)((double)(rows - 1) * quartiles[i])]);
    }
    free(items);
    free(column);
    free(found);
}

static void short_and_long_results_on_several_threads(void) {
    setenv("STREAMPOL_HOST_THREADS", "3", 1);
    for (int64_t rows = 1; rows < 70; rows++)
        check_quartiles(rows, 1 + (rows % 2 * 66));
    check_quartiles(5003, 83);
    check_quartiles((1 << 20) + 1, 1);
}

static void a_queued_call_has_its_own_q(void) {
    float items[] = {4, NAN, 1, 2, 8};
    int32_t keys[] = {0, 0, 0, 2, 2};
    float found[2][3];
    double *ends = new_items(2, sizeof *ends);
    ends[0] = 1;
    const streampol_array q = vector_of(ends, DTYPE(FLOAT, 64), &(int64_t){2});
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 32), &(int64_t){5});
    const streampol_array labels = vector_of(keys, DTYPE(INT, 32), &(int64_t){5});
    const streampol_array out = {found, HOST, 2, DTYPE(FLOAT, 32), (int64_t[]){2, 3}, NULL, 0};
    const streampol_reduce_options options = {
        .size = sizeof options, .flags = STREAMPOL_REDUCE_SKIP_NAN, .keys = &labels, .q = &q};
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_stream_delay(stream, 2000));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_QUANTILE, &options, stream));
    free(ends);
    finish_and_release(stream);
    CHECK(found[0][0] == 4 && isnan(found[0][1]) && found[0][2] == 8);
    CHECK(found[1][0] == 1 && isnan(found[1][1]) && found[1][2] == 2);
}

static void the_output_has_an_axis_for_q(void) {
    double halves[] = {0.5, 0.5, 0.5};
    const streampol_array in = {NULL, GPU(0), 2, DTYPE(FLOAT, 32), (int64_t[]){7, 9}, NULL, 0};
    streampol_array q = vector_of(halves, DTYPE(FLOAT, 64), &(int64_t){3});
    streampol_reduce_options options = {
        .size = sizeof options, .axes = &(int32_t){1}, .num_axes = 1, .q = &q};
    const streampol_op op = STREAMPOL_OP_QUANTILE;
    int64_t shape[STREAMPOL_MAX_DIMS];
    streampol_array out;
    CHECK_OK(streampol_reduce_get_outputs(&in, 1, &op, 1, NULL, &options, NULL, shape, &out));
    CHECK(out.ndim == 2 && shape[0] == 3 && shape[1] == 7 && out.dtype.bits == 64);
    q.ndim = 0;
    CHECK_OK(streampol_reduce_get_outputs(&in, 1, &op, 1, NULL, &options, NULL, shape, &out));
    CHECK(out.ndim == 1 && shape[0] == 7 && out.dtype.bits == 32);

    q.device = GPU(0);
    CHECK_FAILS(streampol_reduce_get_outputs(&in, 1, &op, 1, NULL, &options, NULL, shape, &out),
                STREAMPOL_ERROR_VALUE, "q must be on the host");
    options.method = STREAMPOL_QUANTILE_MIDPOINT + 1;
    CHECK_FAILS(streampol_reduce_get_outputs(&in, 1, &op, 1, NULL, &options, NULL, shape, &out),
                STREAMPOL_ERROR_VALUE, "unknown method 5");
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(short_and_long_results_on_several_threads),
                     CASE(a_queued_call_has_its_own_q), CASE(the_output_has_an_axis_for_q));
}
