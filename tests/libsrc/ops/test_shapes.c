/* Axes, segments, keys and lists on the host, against plain loops. Every array is an allocation of just its
 * size, so that the sanitizers see a step past it. */
#include <math.h>

#include "support/objects.h"

typedef enum grouping { ALONG_ROWS, ALONG_COLUMNS, BY_OFFSETS, BY_KEYS, GROUPINGS } grouping;

enum { GROUPS = 37, OPS = 3 };

typedef struct problem {
    int64_t shape[2];
    float *items;  /* small whole numbers, so every sum is exact */
    int32_t *keys; /* for each row; those of the segments too */
    int32_t offsets[GROUPS + 1];
} problem;

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count, size);
    CHECK(memory != NULL);
    return memory;
}

static problem make_problem(int64_t rows, int64_t columns, grouping how) {
    problem made = {
        {rows, columns}, allocate(rows * columns, sizeof(float)), allocate(rows, sizeof(int32_t)), {0}};
    for (int64_t i = 0; i < rows * columns; i++)
        made.items[i] = (float)((i * 2654435761 >> 7) % 19) - 9;
    /* The segments' lengths grow fast, so some are empty and one is most of the rows. */
    for (int group = 1; group <= GROUPS; group++)
        made.offsets[group] = (int32_t)(rows >> (GROUPS - group));
    for (int64_t row = 0, group = 0; row < rows; row++) {
        while (row >= made.offsets[group + 1])
            group++;
        made.keys[row] = how == BY_OFFSETS ? (int32_t)group : (int32_t)(row * 7 % (GROUPS + 1)) - 1;
    }
    return made;
}

/* The number of an item's result, or a negative one. */
static int64_t result_of(const problem *given, grouping how, int64_t row, int64_t column) {
    if (how == ALONG_ROWS || how == ALONG_COLUMNS)
        return how == ALONG_ROWS ? row : column;
    return (given->keys[row] * given->shape[1]) + column;
}

static void compare(const problem *given, grouping how, bool is_exact, float *const *results, int64_t count) {
    double (*right)[OPS] = allocate(count, sizeof *right);
    for (int64_t i = 0; i < count && !is_exact; i++)
        right[i][2] = -INFINITY;
    for (int64_t i = 0; i < given->shape[0] * given->shape[1]; i++) {
        const int64_t result = result_of(given, how, i / given->shape[1], i % given->shape[1]);
        if (result < 0)
            continue;
        right[result][0] += given->items[i];
        right[result][1] += fabsf(given->items[i]);
        right[result][2] = is_exact ? right[result][0] : fmax(right[result][2], given->items[i]);
    }
    for (int64_t i = 0; i < count; i++)
        for (int op = 0; op < OPS; op++)
            CHECK_NEAR(results[op][i], right[i][op], 0);
    free((void *)right);
}

static void check_problem(int64_t rows, int64_t columns, grouping how, bool is_exact,
                          streampol_stream *stream) {
    problem given = make_problem(rows, columns, how);
    const int64_t num_offsets = GROUPS + 1;
    const int32_t axis = how == ALONG_ROWS;
    const bool has_axis = how == ALONG_ROWS || how == ALONG_COLUMNS;
    int64_t out_shape[] = {has_axis ? rows : GROUPS, columns};
    if (has_axis)
        out_shape[axis] = 1;
    const streampol_array in = {given.items, HOST, 2, DTYPE(FLOAT, 32), given.shape, NULL, 0};
    const streampol_array offsets = vector_of(given.offsets, DTYPE(INT, 32), &num_offsets);
    const streampol_array keys = vector_of(given.keys, DTYPE(INT, 32), &rows);
    const streampol_reduce_options options = {.size = sizeof options,
                                              .flags = is_exact ? STREAMPOL_REDUCE_EXACT : 0,
                                              .axes = has_axis ? &axis : NULL,
                                              .num_axes = has_axis,
                                              .offsets = how == BY_OFFSETS ? &offsets : NULL,
                                              .keys = how == BY_KEYS ? &keys : NULL};
    const streampol_op ops[OPS] = {STREAMPOL_OP_SUM, STREAMPOL_OP_NORM1,
                                   is_exact ? STREAMPOL_OP_SUM : STREAMPOL_OP_MAX};
    float *results[OPS];
    streampol_array outs[OPS];
    for (int op = 0; op < OPS; op++) {
        results[op] = allocate(out_shape[0] * out_shape[1], sizeof(float));
        outs[op] = (streampol_array){results[op], HOST, 2, DTYPE(FLOAT, 32), out_shape, NULL, 0};
    }
    CHECK_OK(streampol_reduce_many_into(&in, 1, outs, ops, OPS, &options, stream));
    /* A sum alone has kernels of its own. */
    CHECK_OK(streampol_reduce_into(&in, outs, STREAMPOL_OP_SUM, &options, stream));
    if (stream)
        CHECK_OK(streampol_stream_synchronize(stream));
    compare(&given, how, is_exact, results, out_shape[0] * out_shape[1]);
    for (int op = 0; op < OPS; op++)
        free(results[op]);
    free(given.items);
    free(given.keys);
}

static void every_grouping_of_small_arrays(void) {
    const int64_t extents[] = {1, 3, 17, 130};
    streampol_stream *stream = new_stream(HOST);
    for (int i = 0; i < 16; i++)
        for (grouping how = 0; how < GROUPINGS; how++)
            for (int is_exact = 0; is_exact < 2; is_exact++)
                check_problem(extents[i / 4], extents[i % 4], how, is_exact, i % 2 ? stream : NULL);
    finish_and_release(stream);
}

static void every_grouping_on_several_threads(void) {
    CHECK_EQ(setenv("STREAMPOL_HOST_THREADS", "3", 1), 0);
    for (grouping how = 0; how < GROUPINGS; how++) {
        check_problem(30001, 21, how, false, NULL);
        check_problem(10001, 21, how, true, NULL);
    }
}

static void a_plan_keeps_its_list(void) {
    int16_t first[] = {3, 0, 4};
    double second[] = {12};
    const int64_t counts[] = {3, 1};
    float norm = 0;
    const streampol_array out = scalar_of(&norm, DTYPE(FLOAT, 32));
    streampol_array parts[] = {vector_of(first, DTYPE(INT, 16), counts),
                               vector_of(second, DTYPE(FLOAT, 64), counts + 1)};
    streampol_plan *plan = NULL;
    streampol_stream *stream = new_stream(HOST);
    sem_t gate;
    CHECK_OK(streampol_plan_create_many(parts, 2, &out, &(streampol_op){STREAMPOL_OP_NORM2}, 1, NULL, &plan));
    memset(parts, 0, sizeof parts);
    close_gate(stream, &gate);
    CHECK_OK(streampol_plan_run(plan, stream));
    streampol_plan_destroy(plan);
    open_gate(&gate);
    finish_and_release(stream);
    CHECK_NEAR(norm, 13, 0);
}

static void bad_labels_write_nothing_at_once_and_nans_on_a_stream(void) {
    float items[] = {1, 2, 3};
    float sums[2];
    int64_t labels[] = {0, INT64_MAX, 1};
    const int64_t counts[] = {3, 2};
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 32), counts);
    const streampol_array out = vector_of(sums, DTYPE(FLOAT, 32), counts + 1);
    const streampol_array bad = vector_of(labels, DTYPE(INT, 64), counts);
    streampol_stream *stream = new_stream(HOST);
    for (uint64_t flags = 0; flags <= STREAMPOL_REDUCE_EXACT; flags += STREAMPOL_REDUCE_EXACT) {
        const streampol_reduce_options by_offsets = {
            .size = sizeof by_offsets, .flags = flags, .offsets = &bad};
        const streampol_reduce_options by_keys = {.size = sizeof by_keys, .flags = flags, .keys = &bad};
        sums[0] = sums[1] = -1;
        CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &by_offsets, NULL),
                    STREAMPOL_ERROR_VALUE, "offsets[1]");
        CHECK(sums[0] == -1 && sums[1] == -1);
        CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &by_keys, stream));
        CHECK_FAILS(streampol_stream_synchronize(stream), STREAMPOL_ERROR_DEFERRED, "keys[1]");
        CHECK(isnan(sums[0]) && isnan(sums[1]));
    }
    finish_and_release(stream);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(every_grouping_of_small_arrays),
                     CASE(every_grouping_on_several_threads), CASE(a_plan_keeps_its_list),
                     CASE(bad_labels_write_nothing_at_once_and_nans_on_a_stream));
}
