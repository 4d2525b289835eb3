/* Short ways for a C test to use the library on the driver double. */
#ifndef TESTS_SUPPORT_ON_DOUBLE_H
#define TESTS_SUPPORT_ON_DOUBLE_H

#include <cuda.h>

#include "driver_double/double.h"
#include "support/objects.h"

/* Enough items for many blocks, which need scratch memory. */
enum { MANY_ITEMS = 1 << 22 };

/* The double's kernels touch neither array, so their addresses are made up. */
static inline streampol_status try_sum(int device, int64_t count, streampol_stream *stream) {
    streampol_array in = {(void *)0x20000000, GPU(device), 1, DTYPE(FLOAT, 32), &count, NULL, 0};
    streampol_array out = {(void *)0x10000000, GPU(device), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    return streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, stream);
}

/* Each takes other kernels, and all need scratch memory. */
typedef enum shape {
    BY_COLUMNS,
    BY_OFFSETS,
    SUM_BY_KEYS,
    MAX_BY_KEYS,
    MEDIAN_BY_KEYS,
    VAR_BY_KEYS,
    BY_LIST,
    SHAPES
} shape;

/* With `needed`, it only asks for the size of the scratch memory. */
static inline streampol_status try_shape_with(int device, shape which, streampol_stream *stream,
                                              void *scratch, size_t scratch_size, size_t *needed) {
    enum { ROWS = 1 << 16, COLUMNS = 3, GROUPS = 300 };
    const int64_t in_shape[] = {ROWS, COLUMNS};
    const int64_t out_shape[] = {which == BY_COLUMNS ? 1 : GROUPS, COLUMNS};
    const int64_t num_labels = which == BY_OFFSETS ? GROUPS + 1 : ROWS;
    const streampol_array in = {(void *)0x20000000, GPU(device), 2, DTYPE(FLOAT, 32), in_shape, NULL, 0};
    const streampol_array labels = {(void *)0x30000000, GPU(device), 1, DTYPE(INT, 32), &num_labels, NULL, 0};
    const streampol_array out = {
        (void *)0x10000000, GPU(device), which == BY_LIST ? 0 : 2, DTYPE(FLOAT, 32), out_shape, NULL, 0};
    const streampol_op op = (streampol_op[SHAPES]){[MAX_BY_KEYS] = STREAMPOL_OP_MAX,
                                                   [MEDIAN_BY_KEYS] = STREAMPOL_OP_MEDIAN,
                                                   [VAR_BY_KEYS] = STREAMPOL_OP_VAR}[which];
    const int32_t axis = 0;
    const streampol_reduce_options options = {.size = sizeof options,
                                              .scratch = scratch,
                                              .scratch_size = scratch_size,
                                              .axes = which == BY_COLUMNS ? &axis : NULL,
                                              .num_axes = which == BY_COLUMNS,
                                              .offsets = which == BY_OFFSETS ? &labels : NULL,
                                              .keys = which >= SUM_BY_KEYS && which <= VAR_BY_KEYS ? &labels
                                                                                                   : NULL};
    const streampol_array ins[] = {in, in};
    const size_t num_ins = which == BY_LIST ? 2 : 1;
    if (needed)
        return streampol_reduce_get_scratch_size(ins, num_ins, &out, &op, 1, NULL, &options, needed);
    return streampol_reduce_many_into(ins, num_ins, &out, &op, 1, &options, stream);
}

static inline streampol_status try_shape(int device, shape which, streampol_stream *stream) {
    return try_shape_with(device, which, stream, NULL, 0, NULL);
}

/* `bounds` is NULL or "windows". */
static inline streampol_custom_op *new_sum_op(const char *bounds) {
    const streampol_custom_op_options options = {
        .size = sizeof options,
        .source = "__device__ float add(float a, float b) { return a + b; }\n"
                  "__device__ void windows(long long i, long long *begin, long long *end) {\n"
                  "    *begin = i;\n"
                  "    *end = i + *(const int *)streampol_custom_context();\n"
                  "}",
        .combine = "add",
        .bounds = bounds};
    streampol_custom_op *op = NULL;
    CHECK_OK(streampol_custom_op_create(&options, &op));
    return op;
}

/* With no segments, of the whole array. */
static inline streampol_status try_op(streampol_custom_op *op, int64_t segments, streampol_stream *stream) {
    const streampol_array in = {(void *)0x20000000,     GPU(0), 1, DTYPE(FLOAT, 32),
                                &(int64_t){MANY_ITEMS}, NULL,   0};
    const streampol_array out = {
        (void *)0x10000000, GPU(0), segments > 0, DTYPE(FLOAT, 32), &segments, NULL, 0};
    const streampol_array h_init = scalar_of(&(float){0}, DTYPE(FLOAT, 32));
    const streampol_reduce_options options = {
        .size = sizeof options, .h_init = &h_init, .context = &(int){5}, .context_size = sizeof(int)};
    return streampol_reduce_custom_into(&in, &out, op, &options, stream);
}

static inline void sum_on(streampol_stream *stream) {
    CHECK_OK(try_sum(streampol_stream_device(stream).device_id, MANY_ITEMS, stream));
}

static inline streampol_stream *wrap(void *handle) {
    streampol_stream *stream = NULL;
    CHECK_OK(streampol_stream_wrap(GPU(-1), handle, &stream));
    return stream;
}

static inline void sum_on_handle(void *handle) {
    streampol_stream *stream = wrap(handle);
    sum_on(stream);
    streampol_stream_release(stream);
}

/* The library's own thread queues them, some time after a watch begins. */
static inline void wait_for_callbacks(int pending) {
    while (double_pending_callbacks() != pending)
        usleep(50);
}

static inline uint32_t traits_of(streampol_stream *stream) {
    uint32_t traits = 0;
    CHECK_OK(streampol_stream_get_traits(stream, &traits));
    return traits;
}

#endif
