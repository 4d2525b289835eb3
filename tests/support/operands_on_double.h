/* Calls on the driver double with operands, groups and quantiles. Each takes other kernels, and may be tried
 * again after it has failed. */
#ifndef TESTS_SUPPORT_OPERANDS_ON_DOUBLE_H
#define TESTS_SUPPORT_OPERANDS_ON_DOUBLE_H

#include "support/on_double.h"

/* An array on GPU `gpu`, at the made-up address number `place`. */
#define MADE_UP(place, dtype, ...)                                                       \
    (&(const streampol_array){(void *)(UINT64_C(place) << 32), GPU(gpu),                 \
                              sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), dtype, \
                              (const int64_t[]){__VA_ARGS__}, NULL, 0})
#define FLOATS(place, ...) MADE_UP(place, DTYPE(FLOAT, 32), __VA_ARGS__)
#define INTEGERS(place, ...) MADE_UP(place, DTYPE(INT, 32), __VA_ARGS__)
#define LONGS(place, ...) MADE_UP(place, DTYPE(INT, 64), __VA_ARGS__)
#define OPTIONS(...) \
    (&(const streampol_reduce_options){.size = sizeof(streampol_reduce_options), __VA_ARGS__})
#define ALONG(axis) .axes = &(int32_t){axis}, .num_axes = 1

enum { EDGES = 1 << 15, NODES = 5000, WIDTH = 64, SORT_ITEMS = EDGES + NODES + 2 };

static inline streampol_status try_count_keys(int gpu) {
    return streampol_count_keys(INTEGERS(1, EDGES), &(int64_t){0}, NULL);
}

static inline streampol_status try_number_ids(int gpu) {
    return streampol_number_ids(INTEGERS(1, 1000), LONGS(2, 1000), &(int64_t){0}, NULL);
}

static inline streampol_status try_sort_keys(int gpu) {
    const streampol_groups groups = {
        .size = sizeof groups, .counts = LONGS(2, NODES), .sorted_keys = INTEGERS(3, SORT_ITEMS)};
    return streampol_sort_keys(INTEGERS(1, EDGES), &groups, NULL);
}

static inline streampol_status try_gathered_rows(int gpu) {
    return streampol_reduce_into(FLOATS(1, NODES, WIDTH), FLOATS(2, NODES, WIDTH), STREAMPOL_OP_SUM,
                                 OPTIONS(.keys = INTEGERS(3, EDGES), .sorted_keys = INTEGERS(4, SORT_ITEMS),
                                         .index = INTEGERS(5, EDGES), .weights = FLOATS(6, EDGES)),
                                 NULL);
}

static inline streampol_status try_gathered_items(int gpu) {
    return streampol_reduce_into(FLOATS(1, NODES), FLOATS(2, 9), STREAMPOL_OP_VAR,
                                 OPTIONS(.offsets = INTEGERS(3, 10), .index = INTEGERS(4, 1000)), NULL);
}

static inline streampol_status try_masked_rows(int gpu) {
    return streampol_reduce_into(FLOATS(1, NODES, WIDTH), FLOATS(2, NODES), STREAMPOL_OP_MEAN,
                                 OPTIONS(ALONG(1), .where = MADE_UP(3, DTYPE(BOOL, 8), WIDTH)), NULL);
}

static inline streampol_status try_short_rows(int gpu) {
    return streampol_reduce_into(FLOATS(1, NODES, 8), FLOATS(2, NODES), STREAMPOL_OP_SUM, OPTIONS(ALONG(1)),
                                 NULL);
}

static inline streampol_status try_exact_dot(int gpu) {
    return streampol_reduce_into(FLOATS(1, EDGES), FLOATS(2, 1), STREAMPOL_OP_SUM,
                                 OPTIONS(.flags = STREAMPOL_REDUCE_EXACT, .weights = FLOATS(3, EDGES)), NULL);
}

static inline streampol_status try_no_columns(int gpu) {
    return streampol_reduce_into(FLOATS(1, 4, 0), FLOATS(2, 3, 0), STREAMPOL_OP_SUM,
                                 OPTIONS(.keys = INTEGERS(3, 5), .index = INTEGERS(4, 5)), NULL);
}

static inline streampol_status try_each(int gpu) {
    const streampol_array ins[] = {*FLOATS(1, EDGES), *FLOATS(2, 5)};
    return streampol_reduce_many_into(ins, 2, FLOATS(3, 2), &(streampol_op){STREAMPOL_OP_MEDIAN}, 1,
                                      OPTIONS(.flags = STREAMPOL_REDUCE_EACH), NULL);
}

static inline streampol_status try_quantiles(int gpu) {
    const streampol_array q = vector_of((float[]){0.25F, 0.5F}, DTYPE(FLOAT, 32), &(int64_t){2});
    return streampol_reduce_into(FLOATS(1, NODES, WIDTH), FLOATS(2, 2, WIDTH), STREAMPOL_OP_QUANTILE,
                                 OPTIONS(ALONG(0), .q = &q), NULL);
}

static inline streampol_status try_softmax_of_rows(int gpu) {
    return streampol_reduce_into(FLOATS(1, NODES, WIDTH), FLOATS(2, NODES, WIDTH), STREAMPOL_OP_LOGSUMEXP,
                                 OPTIONS(ALONG(1), .flags = STREAMPOL_REDUCE_SOFTMAX), NULL);
}

static inline streampol_status try_softmax_of_segments(int gpu) {
    return streampol_reduce_into(FLOATS(1, EDGES), FLOATS(2, EDGES), STREAMPOL_OP_LOGSUMEXP,
                                 OPTIONS(.offsets = INTEGERS(3, NODES), .flags = STREAMPOL_REDUCE_SOFTMAX),
                                 NULL);
}

static inline streampol_status try_take_rows(int gpu) {
    return streampol_take_rows(FLOATS(1, NODES, WIDTH), INTEGERS(2, EDGES), FLOATS(3, EDGES, WIDTH), NULL);
}

static inline streampol_status try_dot_rows(int gpu) {
    return streampol_dot_rows(FLOATS(1, NODES, 2, WIDTH), INTEGERS(2, EDGES), FLOATS(3, NODES, 2, WIDTH),
                              INTEGERS(4, EDGES), FLOATS(5, EDGES, 2), NULL);
}

/* All but the first. */
static streampol_status (*const operand_calls[])(int gpu) = {
    try_number_ids,      try_sort_keys,           try_gathered_rows, try_gathered_items, try_masked_rows,
    try_short_rows,      try_exact_dot,           try_no_columns,    try_each,           try_quantiles,
    try_softmax_of_rows, try_softmax_of_segments, try_take_rows,     try_dot_rows};
enum { OPERAND_CALLS = sizeof operand_calls / sizeof *operand_calls };

#endif
