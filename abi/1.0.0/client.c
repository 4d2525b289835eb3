/* A program that uses every function of 1.0.0. It is frozen: each later library must run it as it is. */
#include <dlfcn.h>
#include <poll.h>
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
static const streampol_dtype int32 = {STREAMPOL_DTYPE_INT, 32, 1};
static const streampol_dtype int64 = {STREAMPOL_DTYPE_INT, 64, 1};
static const streampol_dtype float64 = {STREAMPOL_DTYPE_FLOAT, 64, 1};

static int32_t items[3][2] = {{1, 2}, {3, 4}, {5, 9}};
static const int64_t shape[] = {3, 2};
static double results[4];

static streampol_array on_host(void *data, streampol_dtype dtype, int32_t ndim, const int64_t *extents) {
    const streampol_array array = {data, host, ndim, dtype, extents, NULL, 0};
    return array;
}

static void count_message(streampol_log_level level, const char *message, void *count) {
    EXPECT(level <= STREAMPOL_LOG_DEBUG && message[0] != '\0');
    __atomic_fetch_add((int *)count, 1, __ATOMIC_RELAXED);
}

static void set_to_one(void *flag) {
    *(int *)flag = 1;
}

static void use_gpu_streams(streampol_device gpu) {
    streampol_stream *own = NULL;
    streampol_stream *current = NULL;
    streampol_event *event = NULL;
    uint32_t traits = 0;
    int done = 0;
    OK(streampol_stream_create(gpu, 0, &own));
    OK(streampol_stream_get_traits(own, &traits));
    EXPECT((traits & STREAMPOL_STREAM_BLOCKING) && !(traits & STREAMPOL_STREAM_LEGACY));
    EXPECT(streampol_stream_device(own).device_id == gpu.device_id);
    OK(streampol_current_stream(gpu, &current));
    OK(streampol_stream_delay(own, 20000));
    OK(streampol_stream_record(own, &event));
    OK(streampol_stream_wait_event(current, event));
    OK(streampol_stream_synchronize(current));
    OK(streampol_event_query(event, &done));
    EXPECT(done == 1);
    streampol_event_release(event);
    streampol_stream_release(own);
}

static void use_devices(void) {
    streampol_device_info info = {.size = sizeof info};
    streampol_device device;
    streampol_stream *legacy = NULL;
    int32_t count = 0;
    uint32_t traits = 0;
    EXPECT(streampol_version() >= STREAMPOL_VERSION && streampol_version() < 2000000);
    OK(streampol_device_get_info(host, &info));
    EXPECT(strcmp(info.name, "host") == 0 && info.processors > 0 && info.memory_bytes > 0);
    OK(streampol_current_device(&device));
    const streampol_status counted = streampol_cuda_device_count(&count);
    EXPECT(counted ==
           (device.device_type == STREAMPOL_DEVICE_CPU ? STREAMPOL_ERROR_UNAVAILABLE : STREAMPOL_OK));
    if (counted != STREAMPOL_OK)
        return;
    EXPECT(count > 0 && streampol_cuda_architectures()[0] != '\0');
    OK(streampol_stream_wrap(device, NULL, &legacy));
    OK(streampol_stream_get_traits(legacy, &traits));
    EXPECT((traits & STREAMPOL_STREAM_LEGACY) && streampol_stream_handle(legacy) == (void *)1);
    streampol_stream_release(legacy);
    use_gpu_streams(device);
    OK(streampol_pointer_device(items, &device));
    EXPECT(device.device_type == STREAMPOL_DEVICE_CPU);
}

static void use_streams_and_events(void) {
    streampol_stream *first = NULL;
    streampol_stream *second = NULL;
    streampol_event *event = NULL;
    streampol_notifier *notifier = NULL;
    uint64_t token = 0;
    size_t count = 0;
    int has_run = 0;
    int done = 0;
    OK(streampol_stream_create(host, 0, &first));
    OK(streampol_stream_create(host, -1, &second));
    EXPECT(streampol_stream_id(first) != streampol_stream_id(second));
    EXPECT(streampol_stream_device(first).device_type == STREAMPOL_DEVICE_CPU);
    OK(streampol_stream_set_name(first, "first"));
    OK(streampol_stream_delay(first, 20000));
    OK(streampol_stream_submit(first, set_to_one, &has_run));
    OK(streampol_stream_wait_stream(second, first));
    OK(streampol_stream_record(second, &event));
    OK(streampol_stream_wait_event(first, event));

    OK(streampol_notifier_create(&notifier));
    OK(streampol_notifier_watch(notifier, event, 77));
    struct pollfd readable = {.fd = streampol_notifier_fd(notifier), .events = POLLIN};
    EXPECT(poll(&readable, 1, 20000) == 1 && has_run);
    OK(streampol_notifier_take(notifier, &token, 1, &count));
    EXPECT(count == 1 && token == 77);
    streampol_notifier_destroy(notifier);

    streampol_event_release(streampol_event_retain(event));
    OK(streampol_event_synchronize(event));
    OK(streampol_event_query(event, &done));
    EXPECT(done == 1);
    streampol_stream_release(streampol_stream_retain(first));
    OK(streampol_stream_synchronize(first));
    OK(streampol_stream_query(first, &done));
    EXPECT(done == 1);
    streampol_event_release(event);
    streampol_stream_release(first);
    streampol_stream_release(second);
}

static void use_settings(void) {
    streampol_config config = {.size = sizeof config};
    char text[64];
    size_t size = 0;
    FILE *file = fopen("client.toml", "w");
    EXPECT(file != NULL);
    EXPECT(fputs("[streaming]\npolicy = 'single'\nmax_streams = 5\npriority = -1\nordering = 'host'\n",
                 file) >= 0);
    EXPECT(fclose(file) == 0);
    OK(streampol_load_config("client.toml"));
    OK(streampol_get_config(&config));
    EXPECT(config.policy == STREAMPOL_POLICY_SINGLE && config.ordering == STREAMPOL_ORDERING_HOST);
    EXPECT(config.max_streams == 5 && config.priority == -1);
    EXPECT(streampol_load_config("missing.toml") == STREAMPOL_ERROR_CONFIG);
    OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    EXPECT(streampol_get_policy() == STREAMPOL_POLICY_PER_TASK);
    OK(streampol_config_origin("policy", text, sizeof text, &size));
    EXPECT(strcmp(text, "set_policy") == 0 && size == sizeof "set_policy");
    OK(streampol_explain_stream(host, NULL, 0, &size));
    EXPECT(size > 1);
}

static void use_tasks_and_scopes(void) {
    streampol_task *task = NULL;
    streampol_scope *scope = NULL;
    streampol_stream *threads = NULL;
    streampol_stream *tasks = NULL;
    OK(streampol_current_stream(host, &threads));
    OK(streampol_task_create(&task));
    streampol_task_release(streampol_task_retain(task));
    OK(streampol_task_get_stream(task, host, &tasks));
    OK(streampol_task_enter(task));
    EXPECT(streampol_current_task() == task && tasks != threads);

    streampol_scope_options options = {
        .size = sizeof options, .device = host, .caller_streams = &threads, .num_caller_streams = 1};
    for (int respects = 0; respects < 2; respects++) {
        options.outer = respects ? STREAMPOL_OUTER_RESPECT : STREAMPOL_OUTER_ORDER;
        OK(streampol_scope_enter(&options, &scope));
        EXPECT(streampol_current_scope() == scope);
        EXPECT(streampol_scope_stream(scope) == (respects ? threads : tasks));
        OK(streampol_scope_exit(scope));
    }
    OK(streampol_task_leave(task));
    EXPECT(streampol_task_leave(task) == STREAMPOL_ERROR_STATE);
    streampol_stream_release(tasks);
    streampol_task_release(task);
}

static void use_every_op(void) {
    static const struct {
        streampol_op op;
        const char *name;
        double result;
    } ops[] = {{STREAMPOL_OP_SUM, "sum", 7},         {STREAMPOL_OP_PROD, "prod", 12},
               {STREAMPOL_OP_MIN, "min", 3},         {STREAMPOL_OP_MAX, "max", 4},
               {STREAMPOL_OP_ARGMIN, "argmin", 0},   {STREAMPOL_OP_ARGMAX, "argmax", 1},
               {STREAMPOL_OP_MEAN, "mean", 3.5},     {STREAMPOL_OP_VAR, "var", 0.25},
               {STREAMPOL_OP_STD, "std", 0.5},       {STREAMPOL_OP_NORM1, "norm1", 7},
               {STREAMPOL_OP_NORM2, "norm2", 5},     {STREAMPOL_OP_LOGSUMEXP, "logsumexp", 4.3132617},
               {STREAMPOL_OP_ANY, "any", 1},         {STREAMPOL_OP_ALL, "all", 1},
               {STREAMPOL_OP_BIT_AND, "bit_and", 0}, {STREAMPOL_OP_COUNT_NONZERO, "count_nonzero", 2},
               {STREAMPOL_OP_BIT_OR, "bit_or", 7},   {STREAMPOL_OP_BIT_XOR, "bit_xor", 7}};
    const streampol_array in = on_host(items[1], int32, 1, &shape[1]);
    const streampol_array out = on_host(results, float64, 0, NULL);
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        streampol_op op = STREAMPOL_OP_SUM;
        OK(streampol_op_from_name(ops[i].name, &op));
        EXPECT(op == ops[i].op && strcmp(streampol_op_name(op), ops[i].name) == 0);
        OK(streampol_reduce_into(&in, &out, op, NULL, NULL));
        EXPECT(results[0] > ops[i].result - 1e-6 && results[0] < ops[i].result + 1e-6);
    }
    streampol_dtype dtype;
    OK(streampol_result_dtype(STREAMPOL_OP_SUM, int32, &dtype));
    EXPECT(dtype.code == STREAMPOL_DTYPE_INT && dtype.bits == 64);
    OK(streampol_promote_dtypes(int32, float64, &dtype));
    EXPECT(dtype.code == STREAMPOL_DTYPE_FLOAT && dtype.bits == 64);
    EXPECT(streampol_result_dtype(STREAMPOL_OP_BIT_OR, float64, &dtype) == STREAMPOL_ERROR_TYPE);
}

static streampol_status reduce_with(streampol_op op, streampol_reduce_options options, int32_t ndim,
                                    streampol_stream *stream) {
    const streampol_array in = on_host(items, int32, 2, shape);
    const streampol_array out = on_host(results, float64, ndim, (const int64_t[]){2, 2});
    options.size = sizeof options;
    return streampol_reduce_into(&in, &out, op, &options, stream);
}

static void use_every_option(void) {
    int32_t numbers[] = {1, 0, 1, 3};
    const streampol_array one = on_host(numbers, int32, 0, NULL);
    const streampol_array keys = on_host(numbers, int32, 1, shape);
    const streampol_array offsets = on_host(numbers + 1, int32, 1, shape);
    const uint64_t flags = STREAMPOL_REDUCE_EXACT | STREAMPOL_REDUCE_SKIP_NAN;
    OK(reduce_with(STREAMPOL_OP_SUM, (streampol_reduce_options){.flags = flags, .h_init = &one}, 0, NULL));
    EXPECT(results[0] == 25);
    OK(reduce_with(STREAMPOL_OP_VAR, (streampol_reduce_options){.num_items = shape, .ddof = 1}, 0, NULL));
    EXPECT(results[0] == 1);
    OK(reduce_with(STREAMPOL_OP_SUM, (streampol_reduce_options){.axes = numbers + 1, .num_axes = 1}, 1,
                   NULL));
    EXPECT(results[0] == 9 && results[1] == 15);
    OK(reduce_with(STREAMPOL_OP_SUM, (streampol_reduce_options){.offsets = &offsets}, 2, NULL));
    EXPECT(results[0] == 1 && results[3] == 13);
    OK(reduce_with(STREAMPOL_OP_SUM, (streampol_reduce_options){.keys = &keys}, 2, NULL));
    EXPECT(results[0] == 3 && results[3] == 11);

    const streampol_reduce_options bad = {.keys = &offsets};
    streampol_stream *stream = NULL;
    EXPECT(reduce_with(STREAMPOL_OP_SUM, bad, 2, NULL) == STREAMPOL_ERROR_VALUE);
    OK(streampol_current_stream(host, &stream));
    OK(reduce_with(STREAMPOL_OP_SUM, bad, 2, stream));
    EXPECT(streampol_stream_synchronize(stream) == STREAMPOL_ERROR_DEFERRED);
}

static void run_and_destroy(streampol_plan *plan) {
    char text[16];
    memset(results, 0, sizeof results);
    OK(streampol_plan_describe(plan, text, sizeof text, NULL));
    EXPECT(text[0] != '\0');
    OK(streampol_plan_run(plan, NULL));
    streampol_plan_destroy(plan);
}

static void use_plans_and_lists(void) {
    const streampol_array ins[] = {on_host(items, int32, 2, shape), on_host(items, int32, 1, shape)};
    const streampol_array outs[] = {on_host(results, float64, 0, NULL),
                                    on_host(results + 1, float64, 0, NULL)};
    const streampol_op ops[] = {STREAMPOL_OP_SUM, STREAMPOL_OP_MAX};
    streampol_plan *plan = NULL;
    OK(streampol_reduce_many_into(ins, 2, outs, ops, 2, NULL, NULL));
    EXPECT(results[0] == 30 && results[1] == 9);
    OK(streampol_plan_create_many(ins, 2, outs, ops, 2, NULL, &plan));
    run_and_destroy(plan);
    EXPECT(results[0] == 30 && results[1] == 9);
    OK(streampol_plan_create(ins, outs, STREAMPOL_OP_MEAN, NULL, &plan));
    run_and_destroy(plan);
    EXPECT(results[0] == 4);
}

static void add(const void *a, const void *b, void *value) {
    *(double *)value = *(const double *)a + *(const double *)b;
}

static void scale(const void *item, void *value) {
    *(double *)value = *(const int32_t *)item * *(const double *)streampol_custom_context();
}

static void load_position(int64_t position, void *value) {
    *(double *)value = (double)position;
}

static void store_reversed(int64_t position, const void *value) {
    results[1 - position] = *(const double *)value;
}

static void overlapping(int64_t segment, int64_t *begin, int64_t *end) {
    *begin = segment;
    *end = segment + 2;
}

static void use_custom_ops(void) {
    const streampol_custom_op_options scaled = {.size = sizeof scaled,
                                                .value_type = float64,
                                                .item_type = int32,
                                                .host_combine = add,
                                                .host_transform = scale};
    const streampol_custom_op_options computed = {.size = sizeof computed,
                                                  .host_combine = add,
                                                  .host_load = load_position,
                                                  .host_store = store_reversed,
                                                  .host_bounds = overlapping};
    double half = 0.5;
    const streampol_array h_init = on_host(&half, float64, 0, NULL);
    const streampol_reduce_options options = {
        .size = sizeof options, .h_init = &h_init, .context = &half, .context_size = sizeof half};
    const streampol_array in = on_host(items, int32, 1, shape);
    const streampol_array out = on_host(results, float64, 0, NULL);
    const streampol_array outs = on_host(NULL, float64, 1, &shape[1]);
    streampol_custom_op *op = NULL;
    streampol_plan *plan = NULL;
    OK(streampol_custom_op_create(&scaled, &op));
    OK(streampol_reduce_custom_into(&in, &out, op, &options, NULL));
    EXPECT(results[0] == 3.5);
    streampol_custom_op_destroy(op);
    OK(streampol_custom_op_create(&computed, &op));
    OK(streampol_plan_create_custom(&in, &outs, op, &options, &plan));
    streampol_custom_op_destroy(op);
    run_and_destroy(plan);
    EXPECT(results[0] == 3.5 && results[1] == 1.5);

    const streampol_bytes key = {"client", 6};
    char entry[4] = "";
    size_t size = 0;
    OK(streampol_cache_store(key, (streampol_bytes){"abc", 4}));
    OK(streampol_cache_load(key, entry, sizeof entry, &size));
    EXPECT(size == 0 || strcmp(entry, "abc") == 0);
}

static void use_accumulators(void) {
    int64_t words[STREAMPOL_STATE_WORDS];
    const streampol_array state = on_host(words, int64, 1, (const int64_t[]){STREAMPOL_STATE_WORDS});
    const streampol_array in = on_host(items, int32, 2, shape);
    const streampol_array out = on_host(results, float64, 0, NULL);
    streampol_accumulator *sums = NULL;
    streampol_accumulator *loaded = NULL;
    const int64_t *extents = NULL;
    char bytes[4096];
    size_t size = 1;
    OK(streampol_accumulator_create(NULL, 0, &sums));
    OK(streampol_accumulator_get_shape(sums, &extents, &size));
    EXPECT(size == 0);
    OK(streampol_accumulator_add(sums, &in, NULL, NULL));
    OK(streampol_accumulator_to_bytes(sums, bytes, sizeof bytes, &size));
    OK(streampol_accumulator_from_bytes(bytes, size, &loaded));
    OK(streampol_accumulator_get_state(sums, &state, NULL));
    OK(streampol_accumulator_add_state(loaded, &state, NULL));
    OK(streampol_accumulator_merge(sums, loaded, NULL));
    OK(streampol_accumulator_result(sums, &out, STREAMPOL_OP_SUM, NULL));
    EXPECT(results[0] == 72);
    streampol_accumulator_destroy(sums);
    streampol_accumulator_destroy(loaded);
}

static void *from_driver(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    EXPECT(function != NULL);
    return function;
}

/* Memory that both the host and GPU 0 can use, had without the CUDA toolkit. */
static void *allocate_managed(size_t size) {
    int (*retain)(void **, int) = (int (*)(void **, int))from_driver("cuDevicePrimaryCtxRetain");
    int (*set_current)(void *) = (int (*)(void *))from_driver("cuCtxSetCurrent");
    int (*allocate)(void **, size_t, unsigned) =
        (int (*)(void **, size_t, unsigned))from_driver("cuMemAllocManaged");
    const unsigned attach_global = 1;
    void *context = NULL;
    void *memory = NULL;
    EXPECT(retain(&context, 0) == 0 && set_current(context) == 0);
    EXPECT(allocate(&memory, size, attach_global) == 0);
    return memory;
}

static void use_gpu_reductions(void) {
    const streampol_device gpu = {STREAMPOL_DEVICE_CUDA, 0};
    const int64_t count = 1000000;
    int32_t *numbers = allocate_managed((size_t)count * sizeof *numbers);
    int64_t *result = allocate_managed(sizeof *result);
    const streampol_array in = {numbers, gpu, 1, int32, &count, NULL, 0};
    const streampol_array out = {result, gpu, 0, int64, NULL, NULL, 0};
    streampol_stream *stream = NULL;
    streampol_plan *plan = NULL;
    for (int32_t i = 0; i < count; i++)
        numbers[i] = i;
    OK(streampol_current_stream(gpu, &stream));
    OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    OK(streampol_stream_synchronize(stream));
    EXPECT(*result == count * (count - 1) / 2);
    OK(streampol_plan_create(&in, &out, STREAMPOL_OP_ARGMAX, NULL, &plan));
    OK(streampol_plan_run(plan, stream));
    OK(streampol_stream_synchronize(stream));
    EXPECT(*result == count - 1);
    streampol_plan_destroy(plan);
}

/* The argument "gpu" says that the driver is a real one, which runs kernels. */
int main(int argc, char **argv) {
    int messages = 0;
    OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, count_message, &messages));
    use_settings();
    use_devices();
    use_streams_and_events();
    use_tasks_and_scopes();
    use_every_op();
    use_every_option();
    use_plans_and_lists();
    use_custom_ops();
    use_accumulators();
    if (argc > 1 && strcmp(argv[1], "gpu") == 0)
        use_gpu_reductions();
    OK(streampol_set_log_handler(STREAMPOL_LOG_OFF, NULL, NULL));
    EXPECT(messages > 0);
    return puts("passed") < 0;
}
