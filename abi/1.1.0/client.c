/* A program that uses all that 1.1.0 added. It is frozen: each later library must run it as it is. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <streampol.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) expect((call) == STREAMPOL_OK, #call, __LINE__)

static void expect(int holds, const char *source, int line) {
    if (!holds) {
        (void)fprintf(stderr, "line %d: %s; last error: %s\n", line, source, streampol_last_error());
        exit(EXIT_FAILURE);
    }
}

static const streampol_device host = {STREAMPOL_DEVICE_CPU, 0};
static const streampol_dtype boolean = {STREAMPOL_DTYPE_BOOL, 8, 1};
static const streampol_dtype int32 = {STREAMPOL_DTYPE_INT, 32, 1};
static const streampol_dtype int64 = {STREAMPOL_DTYPE_INT, 64, 1};
static const streampol_dtype float64 = {STREAMPOL_DTYPE_FLOAT, 64, 1};

/* Every array is in here, so that the same calls run on the host and on a GPU. */
typedef struct memory {
    char scratch[1 << 20];
    double items[3][2], weights[3], results[6];
    int64_t ids[3], keys[3], index[3], counts[2], group_ids[2], sort[3 + 2 + 2];
    uint8_t mask[2], float8[2];
} memory;

static memory *data;
static streampol_device device;
static streampol_stream *stream;

#define ARRAY(field, dtype, ...)                                                                       \
    (&(const streampol_array){data->field, device, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), \
                              dtype, (const int64_t[]){__VA_ARGS__}, NULL, 0})
#define ITEMS ARRAY(items, float64, 3, 2)
#define KEYS ARRAY(keys, int64, 3)
#define INDEX ARRAY(index, int64, 3)
#define RESULTS(...) ARRAY(results, float64, __VA_ARGS__)
#define OPTIONS(...) \
    (&(const streampol_reduce_options){.size = sizeof(streampol_reduce_options), __VA_ARGS__})
#define EXPECT_RESULTS(...) EXPECT(results_are((double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__})))

static int results_are(const double *expected, size_t bytes) {
    OK(streampol_stream_synchronize(stream));
    for (size_t i = 0; i < bytes / sizeof *expected; i++)
        if (!(data->results[i] > expected[i] - 1e-6 && data->results[i] < expected[i] + 1e-6))
            return 0;
    return 1;
}

static void reduce(streampol_op op, const streampol_array *out, const streampol_reduce_options *options) {
    OK(streampol_reduce_into(ITEMS, out, op, options, stream));
}

static void use_groups(void) {
    const streampol_array *sort = ARRAY(sort, device.device_type == STREAMPOL_DEVICE_CPU ? int64 : int32, 7);
    const streampol_groups groups = {.size = sizeof groups,
                                     .counts = ARRAY(counts, int64, 2),
                                     .sorted_keys = sort,
                                     .ids = ARRAY(group_ids, int64, 2),
                                     .row_ids = ARRAY(ids, int64, 3)};
    int64_t numbered = 0;
    int64_t counted = 0;
    OK(streampol_number_ids(groups.row_ids, KEYS, &numbered, stream));
    OK(streampol_count_keys(KEYS, &counted, stream));
    OK(streampol_sort_keys(KEYS, &groups, stream));
    reduce(STREAMPOL_OP_SUM, RESULTS(2, 2), OPTIONS(.keys = KEYS, .sorted_keys = sort, .num_keys = &counted));
    EXPECT_RESULTS(3, -4, 6, 11);
    EXPECT(numbered == 2 && counted == 2 && data->counts[1] == 2 && data->group_ids[0] == -7);
}

static void use_operands(void) {
    const streampol_array fill = {&(double){-1}, host, 0, float64, NULL, NULL, 0};
    reduce(STREAMPOL_OP_SUM, RESULTS(2, 2),
           OPTIONS(.keys = KEYS, .index = INDEX, .weights = ARRAY(weights, float64, 3),
                   .where = ARRAY(mask, boolean, 2), .fills = (const streampol_array *[]){&fill}));
    EXPECT_RESULTS(10, -1, 8, -1);
    OK(streampol_take_rows(ITEMS, INDEX, RESULTS(3, 2), stream));
    EXPECT_RESULTS(5, 9, 5, 9, 1, 2);
    const streampol_array *heads = ARRAY(items, float64, 3, 1, 2);
    OK(streampol_dot_rows(heads, INDEX, heads, KEYS, RESULTS(3, 1), stream));
    EXPECT_RESULTS(-21, 23, -5);
}

static void use_new_ops(void) {
    const int32_t first = 0;
    const int32_t last = -1;
    reduce(STREAMPOL_OP_COUNT, RESULTS(1), NULL);
    EXPECT_RESULTS(6);
    reduce(STREAMPOL_OP_ABSMAX, RESULTS(3), OPTIONS(.axes = &last, .num_axes = 1));
    EXPECT_RESULTS(2, 4, 9);
    reduce(STREAMPOL_OP_MEDIAN, RESULTS(1), OPTIONS(.flags = STREAMPOL_REDUCE_LIST | STREAMPOL_REDUCE_EACH));
    EXPECT_RESULTS(2.5);

    static const double by_method[] = {[STREAMPOL_QUANTILE_LINEAR] = 2.6,
                                       [STREAMPOL_QUANTILE_LOWER] = 1,
                                       [STREAMPOL_QUANTILE_HIGHER] = 3,
                                       [STREAMPOL_QUANTILE_NEAREST] = 3,
                                       [STREAMPOL_QUANTILE_MIDPOINT] = 2};
    const streampol_array q = {&(double){0.4}, host, 0, float64, NULL, NULL, 0};
    for (uint64_t method = 0; method < sizeof by_method / sizeof *by_method; method++) {
        reduce(STREAMPOL_OP_QUANTILE, RESULTS(2),
               OPTIONS(.axes = &first, .num_axes = 1, .q = &q, .method = method));
        EXPECT_RESULTS(by_method[method]);
    }

    reduce(STREAMPOL_OP_LOGSUMEXP, RESULTS(3, 2),
           OPTIONS(.axes = &last, .num_axes = 1, .flags = STREAMPOL_REDUCE_SOFTMAX));
    EXPECT_RESULTS(0.2689414, 0.7310586);
    reduce(STREAMPOL_OP_LOGSUMEXP, RESULTS(3, 2),
           OPTIONS(.axes = &last, .num_axes = 1, .flags = STREAMPOL_REDUCE_LOG_SOFTMAX));
    EXPECT_RESULTS(-1.3132617, -0.3132617);

    const streampol_dtype e4m3 = {STREAMPOL_DTYPE_FLOAT8_E4M3FN, 8, 1};
    const streampol_dtype e5m2 = {STREAMPOL_DTYPE_FLOAT8_E5M2, 8, 1};
    OK(streampol_reduce_into(ARRAY(float8, e4m3, 2), RESULTS(1), STREAMPOL_OP_SUM, NULL, stream));
    EXPECT_RESULTS(3);
    OK(streampol_reduce_into(ARRAY(float8, e5m2, 2), RESULTS(1), STREAMPOL_OP_SUM, NULL, stream));
    EXPECT_RESULTS(2.5);
}

static void use_outputs_and_scratch(void) {
    const streampol_op op = STREAMPOL_OP_VAR;
    const streampol_output_options wanted = {
        .size = sizeof wanted, .flags = STREAMPOL_OUTPUT_KEEP_DIMS, .dtypes = &float64};
    streampol_reduce_options options = {.size = sizeof options, .keys = KEYS, .num_keys = &(int64_t){2}};
    int64_t shape[STREAMPOL_MAX_DIMS];
    streampol_array out;
    OK(streampol_reduce_get_outputs(ITEMS, 1, &op, 1, NULL, &options, &wanted, shape, &out));
    EXPECT(out.ndim == 2 && out.shape[0] == 2 && out.shape[1] == 2 && out.dtype.bits == 64);
    out.data = data->results;
    OK(streampol_reduce_get_scratch_size(ITEMS, 1, &out, &op, 1, NULL, &options, &options.scratch_size));
    EXPECT(options.scratch_size <= sizeof data->scratch);
    options.scratch = data->scratch;
    reduce(op, &out, &options);
    EXPECT_RESULTS(0, 0, 4, 12.25);
}

static void use_errors(void) {
    streampol_task *task = NULL;
    int done = 0;
    OK(streampol_task_create(&task));
    OK(streampol_task_share_errors(task));
    OK(streampol_task_enter(task));
    reduce(STREAMPOL_OP_SUM, RESULTS(1, 2), OPTIONS(.keys = KEYS));
    OK(streampol_task_leave(task));
    streampol_task_release(task);
    EXPECT(streampol_errors_synchronize() == STREAMPOL_ERROR_DEFERRED);
    OK(streampol_errors_query(&done));
    OK(streampol_errors_synchronize_any(1000));
    OK(streampol_stream_synchronize(stream));
    EXPECT(done == 1 && isnan(data->results[0]));
}

static void use_arrays_on(streampol_device where, memory *shared) {
    static const memory first = {.items = {{1, 2}, {3, -4}, {5, 9}},
                                 .weights = {1, 2, 3},
                                 .ids = {1000, -7, 1000},
                                 .index = {2, 2, 0},
                                 .mask = {1, 0},
                                 .float8 = {0x38, 0x40}};
    data = memcpy(shared, &first, sizeof first);
    device = where;
    OK(streampol_stream_create(device, 0, &stream));
    use_groups();
    use_operands();
    use_new_ops();
    use_outputs_and_scratch();
    use_errors();
    streampol_stream_release(stream);
}

static int is_done(streampol_event *event) {
    int done = 0;
    OK(streampol_event_query(event, &done));
    streampol_event_release(event);
    return done;
}

static streampol_event *delay(streampol_stream *late) {
    streampol_event *event = NULL;
    OK(streampol_stream_delay(late, 20000));
    OK(streampol_stream_record(late, &event));
    return event;
}

static void use_the_order_of_streams(streampol_device where) {
    streampol_stream *producer = NULL;
    streampol_stream *consumer = NULL;
    streampol_handoff *handoff = NULL;
    OK(streampol_stream_create(where, 0, &producer));
    OK(streampol_stream_create(where, 0, &consumer));
    streampol_event *produced = delay(producer);
    OK(streampol_handoff_create(&producer, 1, &handoff));
    OK(streampol_handoff_wait(handoff, consumer));
    streampol_handoff_destroy(handoff);
    OK(streampol_stream_synchronize(consumer));
    EXPECT(is_done(produced));
    OK(streampol_publish_work());

    streampol_operand operand = {.stream = streampol_stream_handle(producer), .device = where};
    int must_hold = 0;
    produced = delay(producer);
    OK(streampol_operands_begin(consumer, STREAMPOL_ORDER_NAMED_STREAM, &operand, 1, &must_hold));
    OK(streampol_operands_end(consumer, &operand, 1));
    OK(streampol_stream_synchronize(operand.stream ? consumer : producer));
    EXPECT(is_done(produced) && must_hold);
    operand.flags = STREAMPOL_OPERAND_CURRENT;
    OK(streampol_operands_begin(consumer, 0, &operand, 1, &must_hold));
    OK(streampol_operands_end(consumer, &operand, 1));
    EXPECT(!must_hold);
    streampol_stream_release(producer);
    streampol_stream_release(consumer);
}

static void add(const void *a, const void *b, void *value) {
    *(double *)value = *(const double *)a + *(const double *)b;
}

static void load_one_of_three(int64_t position, void *value) {
    *(double *)value = streampol_custom_check_index(position, 3);
}

static void store_unless_spoiled(int64_t position, const void *value) {
    data->results[position] = streampol_custom_is_spoiled() ? -1 : *(const double *)value;
}

static void use_checked_indices(void) {
    const streampol_custom_op_options functions = {.size = sizeof functions,
                                                   .host_combine = add,
                                                   .host_load = load_one_of_three,
                                                   .host_store = store_unless_spoiled};
    const streampol_array out = {NULL, host, 0, float64, NULL, NULL, 0};
    streampol_custom_op *op = NULL;
    OK(streampol_custom_op_create(&functions, &op));
    for (int64_t count = 3; count <= 4; count++) {
        const streampol_array in = {NULL, host, 1, float64, &count, NULL, 0};
        EXPECT(streampol_reduce_custom_into(&in, &out, op, NULL, NULL) ==
               (count == 3 ? STREAMPOL_OK : STREAMPOL_ERROR_VALUE));
        EXPECT(data->results[0] == (count == 3 ? 3 : -1));
    }
    streampol_custom_op_destroy(op);
}

static void *from_driver(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    EXPECT(function != NULL);
    return function;
}

/* Memory that both the host and GPU 0 can use, had without the CUDA toolkit. */
static memory *allocate_managed(void) {
    int (*retain)(void **, int) = (int (*)(void **, int))from_driver("cuDevicePrimaryCtxRetain");
    int (*set_current)(void *) = (int (*)(void *))from_driver("cuCtxSetCurrent");
    int (*allocate)(void **, size_t, unsigned) =
        (int (*)(void **, size_t, unsigned))from_driver("cuMemAllocManaged");
    const unsigned attach_global = 1;
    void *context = NULL;
    void *managed = NULL;
    EXPECT(retain(&context, 0) == 0 && set_current(context) == 0);
    EXPECT(allocate(&managed, sizeof(memory), attach_global) == 0);
    return managed;
}

/* The argument "gpu" says that the driver is a real one, which runs kernels. */
int main(int argc, char **argv) {
    static memory on_host __attribute__((aligned(STREAMPOL_SCRATCH_ALIGNMENT)));
    streampol_config config = {.size = sizeof config};
    streampol_device current;
    OK(streampol_get_config(&config));
    EXPECT(streampol_version() >= STREAMPOL_VERSION && config.ordering == STREAMPOL_ORDERING_HOST);
    OK(streampol_current_device(&current));
    use_the_order_of_streams(current);
    use_arrays_on(host, &on_host);
    use_checked_indices();
    if (argc > 1 && strcmp(argv[1], "gpu") == 0)
        use_arrays_on(current, allocate_managed());
    return puts("passed") < 0;
}
