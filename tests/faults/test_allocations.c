/* Each allocation, thread and descriptor of a scenario fails in turn, in a fresh process. The step gives an
 * error or does without, works at the next try, and leaves nothing for LeakSanitizer to find.
 *
 * The program is linked from the library's own objects with --wrap, so only their calls come here. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "support/folder.h"
#include "support/objects.h"
#ifdef WITH_DOUBLE
#include "support/operands_on_double.h"
#endif

static atomic_long requests_left = -1; /* none fails until a scenario starts */
static bool *has_failed;               /* shared with the children */

static bool fails(void) {
    if (atomic_fetch_sub(&requests_left, 1) != 0)
        return false;
    errno = ENOMEM;
    return *has_failed = true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage,readability-identifier-naming)
#define WRAP(type, name, failure, parameters, ...)               \
    type __real_##name parameters;                               \
    type __wrap_##name parameters;                               \
    type __wrap_##name parameters {                              \
        return fails() ? (failure) : __real_##name(__VA_ARGS__); \
    }
WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), text, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(int, eventfd, -1, (unsigned start, int flags), start, flags)
WRAP(int, pthread_create, EAGAIN,
     (pthread_t * made, const pthread_attr_t *how, void *(*run)(void *), void *data), made, how, run, data)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage,readability-identifier-naming)

static bool needs_another_try(streampol_status status) {
    static bool has_reported;
    if (status == STREAMPOL_OK)
        return false;
    CHECK(*has_failed && !has_reported);
    CHECK(status == STREAMPOL_ERROR_MEMORY || status == STREAMPOL_ERROR_SYSTEM ||
          status == STREAMPOL_ERROR_DEFERRED);
    CHECK(strstr(streampol_last_error(), "memory") || strstr(streampol_last_error(), "thread"));
    return has_reported = true;
}

#define STEP(call)                    \
    while (needs_another_try(call)) { \
    }

static void fail_each_request_of(void (*scenario)(void)) {
    has_failed = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(has_failed != MAP_FAILED);
    long failing = 0;
    do {
        *has_failed = false;
        requests_left = failing++;
        if (!check_in_child(scenario)) {
            fprintf(stderr, "with request %ld failing\n", failing);
            check_stop();
        }
    } while (*has_failed);
    CHECK(failing > 2);
}

enum { ROWS = 1 << 10, COLUMNS = 4, GROUPS = 2 };
static float items[ROWS][COLUMNS];
static int32_t keys[ROWS];
static const streampol_array table = {items,
                                      {STREAMPOL_DEVICE_CPU, 0},
                                      2,
                                      {STREAMPOL_DTYPE_FLOAT, 32, 1},
                                      (const int64_t[]){ROWS, COLUMNS},
                                      NULL,
                                      0};

static streampol_status run_and_wait(const streampol_plan *plan, streampol_stream *stream) {
    const streampol_status status = streampol_plan_run(plan, stream);
    return status == STREAMPOL_OK && stream ? streampol_stream_synchronize(stream) : status;
}

/* The table's first column adds up to 3, all in the first group. */
static void check_sum(size_t num_ins, int ndim, streampol_reduce_options options, streampol_stream *stream) {
    double sums[GROUPS * COLUMNS] = {-1};
    const int64_t extents[] = {options.axes ? 1 : GROUPS, COLUMNS};
    const streampol_array out = {sums, HOST, ndim, DTYPE(FLOAT, 64), extents, NULL, 0};
    streampol_plan *plan = NULL;
    options.size = sizeof options;
    STEP(streampol_plan_create_many((streampol_array[]){table, table}, num_ins, &out,
                                    &(streampol_op){STREAMPOL_OP_SUM}, 1, &options, &plan));
    STEP(run_and_wait(plan, stream));
    CHECK_EQ(sums[0], 3 * num_ins);
    streampol_plan_destroy(plan);
}

static void reduce_each_shape(void) {
    int32_t bounds[] = {0, ROWS, ROWS};
    const streampol_array offsets = vector_of(bounds, DTYPE(INT, 32), &(int64_t){GROUPS + 1});
    const streampol_array labels = vector_of(keys, DTYPE(INT, 32), &(int64_t){ROWS});
    streampol_stream *streams[2] = {NULL, NULL};
    items[0][0] = items[ROWS / 2][0] = items[ROWS - 1][0] = 1;
    STEP(streampol_stream_create(HOST, 0, &streams[1]));
    for (int exact = 0; exact < 2; exact++) {
        const uint64_t flags = exact ? STREAMPOL_REDUCE_EXACT : 0;
        streampol_stream *stream = streams[exact];
        check_sum(1, 0, (streampol_reduce_options){.flags = flags}, stream);
        check_sum(2, 0, (streampol_reduce_options){.flags = flags}, stream);
        check_sum(1, 2, (streampol_reduce_options){.flags = flags, .axes = &(int32_t){0}, .num_axes = 1},
                  stream);
        check_sum(1, 2, (streampol_reduce_options){.flags = flags, .offsets = &offsets}, stream);
        check_sum(1, 2, (streampol_reduce_options){.flags = flags, .keys = &labels}, stream);
    }
    streampol_stream_release(streams[1]);
}

static void reduce_by_groups(void) {
    static int64_t numbers[ROWS];
    static int64_t sort[ROWS + GROUPS + 2];
    static float ones[ROWS];
    static float shares[ROWS][COLUMNS];
    int64_t counts[GROUPS];
    int64_t count = 0;
    const streampol_array ids = vector_of(keys, DTYPE(INT, 32), table.shape);
    const streampol_array labels = vector_of(numbers, DTYPE(INT, 64), table.shape);
    const streampol_array weights = vector_of(ones, DTYPE(FLOAT, 32), table.shape);
    const streampol_array sizes = vector_of(counts, DTYPE(INT, 64), &(int64_t){GROUPS});
    const streampol_array sorted = vector_of(sort, DTYPE(INT, 64), &(int64_t){ROWS + GROUPS + 2});
    const streampol_array softmax = {shares, HOST, 2, table.dtype, table.shape, NULL, 0};
    items[0][0] = ones[0] = ones[1] = ones[ROWS - 1] = 1;
    STEP(streampol_number_ids(&ids, &labels, &count, NULL));
    STEP(streampol_sort_keys(
        &labels, &(streampol_groups){sizeof(streampol_groups), &sizes, &sorted, NULL, NULL}, NULL));
    streampol_reduce_options options = {
        .size = sizeof options, .keys = &labels, .index = &ids, .weights = &weights};
    check_sum(1, 2, options, NULL);
    options = (streampol_reduce_options){
        .size = sizeof options, .flags = STREAMPOL_REDUCE_SOFTMAX, .keys = &labels, .sorted_keys = &sorted};
    STEP(streampol_reduce_into(&table, &softmax, STREAMPOL_OP_LOGSUMEXP, &options, NULL));
    CHECK(count == 1 && counts[0] == ROWS && shares[0][1] == 1.0F / ROWS);
}

static void reduce_each_array(void) {
    double medians[2] = {0};
    const streampol_array ins[] = {vector_of((float[]){5, 1, 2}, DTYPE(FLOAT, 32), &(int64_t){3}), table};
    const streampol_array out = vector_of(medians, DTYPE(FLOAT, 64), &(int64_t){2});
    const streampol_reduce_options options = {.size = sizeof options, .flags = STREAMPOL_REDUCE_EACH};
    STEP(streampol_reduce_many_into(ins, 2, &out, &(streampol_op){STREAMPOL_OP_MEDIAN}, 1, &options, NULL));
    CHECK_EQ(medians[0], 2);
}

static void reduce_sorted_items(void) {
    double variances[GROUPS] = {-1};
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 32), table.shape);
    const streampol_array labels = vector_of(keys, DTYPE(INT, 32), table.shape);
    const streampol_array out = vector_of(variances, DTYPE(FLOAT, 64), &(int64_t){GROUPS});
    const streampol_reduce_options options = {.size = sizeof options, .keys = &labels};
    keys[0] = keys[1] = 1;
    items[0][0] = 4;
    STEP(streampol_reduce_into(&in, &out, STREAMPOL_OP_VAR, &options, NULL));
    CHECK(variances[0] == 0 && variances[1] == 4);
}

static void select_quantiles(void) {
    static int8_t many[(1 << 20) + 1];
    static int8_t labels_of_many[sizeof many];
    double ends[] = {1, 0};
    double found[2] = {0};
    const int64_t count = sizeof many;
    const streampol_array in = vector_of(many, DTYPE(INT, 8), &count);
    const streampol_array labels = vector_of(labels_of_many, DTYPE(INT, 8), &count);
    const streampol_array q = vector_of(ends, DTYPE(FLOAT, 64), &(int64_t){2});
    const streampol_array out = {found, HOST, 2, DTYPE(FLOAT, 64), (int64_t[]){2, 1}, NULL, 0};
    const streampol_reduce_options options = {.size = sizeof options, .keys = &labels, .q = &q};
    many[5] = 3;
    many[6] = -2;
    STEP(streampol_reduce_into(&in, &out, STREAMPOL_OP_QUANTILE, &options, NULL));
    CHECK(found[0] == 3 && found[1] == -2);
}

static void reduce_on_several_threads(void) {
    static int32_t many[1 << 21] = {0};
    int64_t sum = 0;
    const streampol_array in = vector_of(many, DTYPE(INT, 32), &(int64_t){1 << 21});
    const streampol_array out = scalar_of(&sum, DTYPE(INT, 64));
    many[0] = many[1 << 20] = many[(1 << 21) - 1] = 1;
    setenv("STREAMPOL_HOST_THREADS", "4", 1);
    STEP(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK_EQ(sum, 3);
}

static void wait_in_a_tasks_scopes(streampol_device device) {
    streampol_task *task = NULL;
    streampol_stream *own = NULL;
    streampol_scope *scopes[2] = {NULL, NULL};
    streampol_event *event = NULL;
    streampol_notifier *notifier = NULL;
    setenv("STREAMPOL_ORDERING", "host", 1);
    STEP(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    STEP(streampol_task_create(&task));
    STEP(streampol_stream_create(device, 0, &own));
    STEP(streampol_stream_set_name(own, "own"));
    STEP(streampol_notifier_create(&notifier));
    STEP(streampol_task_enter(task));
    STEP(streampol_scope_enter(
        &(streampol_scope_options){.size = sizeof(streampol_scope_options), .device = device}, &scopes[0]));
    STEP(streampol_scope_enter(
        &(streampol_scope_options){.size = sizeof(streampol_scope_options), .stream = own}, &scopes[1]));
    STEP(streampol_stream_delay(own, 2000));
    STEP(streampol_stream_record(own, &event));
    STEP(streampol_notifier_watch(notifier, event, 7));
    for (int i = 1; i >= 0; i--) {
        (void)needs_another_try(streampol_scope_exit(scopes[i])); /* it ends the scope either way */
        CHECK(streampol_current_scope() == (i ? scopes[0] : NULL));
    }
    CHECK_EQ(next_token(notifier), 7);
    CHECK_OK(streampol_task_leave(task));
    streampol_notifier_destroy(notifier);
    streampol_event_release(event);
    finish_and_release(own);
    streampol_task_release(task);
}

static void wait_on_the_host(void) {
    wait_in_a_tasks_scopes(HOST);
}

static void count_call(void *calls) {
    ++*(atomic_int *)calls;
}

/* The second task has a stream of its own, and follows both the first one's scope and the hand-off. */
static void order_two_tasks(void) {
    static atomic_int calls;
    streampol_task *tasks[2] = {NULL, NULL};
    streampol_stream *own = NULL;
    streampol_stream *streams[2] = {NULL, NULL};
    streampol_handoff *handoff = NULL;
    STEP(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    STEP(streampol_stream_create(HOST, 0, &own));
    STEP(streampol_stream_delay(own, 20000));
    STEP(streampol_stream_submit(own, count_call, &calls));
    STEP(streampol_handoff_create(&own, 1, &handoff));
    for (int i = 0; i < 2; i++) {
        STEP(streampol_task_create(&tasks[i]));
        STEP(streampol_task_share_errors(tasks[i]));
        STEP(streampol_task_enter(tasks[i]));
        STEP(streampol_current_stream(HOST, &streams[i]));
        STEP(streampol_handoff_wait(handoff, streams[i]));
        STEP(streampol_publish_work());
        CHECK_OK(streampol_task_leave(tasks[i]));
    }
    CHECK_OK(streampol_stream_synchronize(streams[1]));
    CHECK_EQ(calls, 1);
    streampol_handoff_destroy(handoff);
    finish_and_release(own);
    for (int i = 0; i < 2; i++)
        streampol_task_release(tasks[i]);
}

static void accumulate_and_save(void) {
    streampol_accumulator *first = NULL;
    streampol_accumulator *loaded = NULL;
    char bytes[1024];
    size_t size = 0;
    double sum = 0;
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
    items[1][1] = 2;
    STEP(streampol_accumulator_create(NULL, 0, &first));
    STEP(streampol_accumulator_add(first, &table, NULL, NULL));
    STEP(streampol_accumulator_to_bytes(first, bytes, sizeof bytes, &size));
    STEP(streampol_accumulator_from_bytes(bytes, size, &loaded));
    STEP(streampol_accumulator_merge(loaded, first, NULL));
    STEP(streampol_accumulator_result(loaded, &out, STREAMPOL_OP_SUM, NULL));
    CHECK_EQ(sum, 4);
    streampol_accumulator_destroy(first);
    streampol_accumulator_destroy(loaded);
}

static void add(const void *a, const void *b, void *sum) {
    *(float *)sum = *(const float *)a + *(const float *)b;
}

static streampol_custom_op *make_op(void) {
    const streampol_custom_op_options functions = {
        .size = sizeof functions,
        .source = "__device__ float add(float a, float b) { return ADD(a, b); }",
        .compiler_options = (const char *[]){"-DADD(a,b)=a+b"},
        .num_compiler_options = 1,
        .combine = "add",
        .host_combine = add};
    streampol_custom_op *op = NULL;
    STEP(streampol_custom_op_create(&functions, &op));
    return op;
}

static void copy_lto_ir(void) {
    const streampol_custom_op_options functions = {
        .size = sizeof functions, .combine = "add", .lto_ir = &(streampol_bytes){"code", 4}, .num_lto_ir = 1};
    streampol_custom_op *op = NULL;
    STEP(streampol_custom_op_create(&functions, &op));
    streampol_custom_op_destroy(op);
}

static void reduce_by_a_custom_op(void) {
    float sum = 0;
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 32));
    streampol_custom_op *op = make_op();
    items[1][1] = 2;
    STEP(streampol_reduce_custom_into(&table, &out, op, NULL, NULL));
    CHECK_EQ(sum, 2);
    streampol_custom_op_destroy(op);
}

static void load_a_file(void) {
    streampol_config config = {.size = sizeof config};
    STEP(streampol_load_config("streampol.toml"));
    STEP(streampol_get_config(&config));
    CHECK_EQ(config.max_streams, 7);
}

static void in_each_shape(void) {
    fail_each_request_of(reduce_each_shape);
}

static void in_groups_and_operands(void) {
    fail_each_request_of(reduce_by_groups);
    fail_each_request_of(reduce_sorted_items);
}

static void in_the_workers(void) {
    fail_each_request_of(reduce_on_several_threads);
}

static void in_scopes_and_waits(void) {
    fail_each_request_of(wait_on_the_host);
    fail_each_request_of(order_two_tasks);
}

static void in_a_selection(void) {
    fail_each_request_of(select_quantiles);
    fail_each_request_of(reduce_each_array);
}

static void in_an_accumulator(void) {
    fail_each_request_of(accumulate_and_save);
}

static void in_a_custom_op(void) {
    fail_each_request_of(reduce_by_a_custom_op);
    fail_each_request_of(copy_lto_ir);
}

static void in_the_configuration(void) {
    CHECK_EQ(chdir(use_new_folder()), 0);
    FILE *file = fopen("streampol.toml", "w");
    CHECK(file && fputs("a.b = [{c = 1}]\n[streaming]\nmax_streams = 7\npolicy = \"single\"\n", file) >= 0);
    CHECK_EQ(fclose(file), 0);
    fail_each_request_of(load_a_file);
}

#ifdef WITH_DOUBLE
static void use_a_gpu(void) {
    const int64_t count = MANY_ITEMS;
    const streampol_array in = {(void *)0x20000000, GPU(1), 1, DTYPE(FLOAT, 32), &count, NULL, 0};
    streampol_accumulator *accumulator = NULL;
    char bytes[1024];
    size_t size = 0;
    wait_in_a_tasks_scopes(GPU(1));
    STEP(try_sum(1, MANY_ITEMS, NULL));
    for (shape each = 0; each < SHAPES; each++)
        STEP(try_shape(1, each, NULL));
    STEP(try_count_keys(1));
    for (int each = 0; each < OPERAND_CALLS; each++)
        STEP(operand_calls[each](1));
    STEP(streampol_accumulator_create(NULL, 0, &accumulator));
    STEP(streampol_accumulator_add(accumulator, &in, NULL, NULL));
    STEP(streampol_accumulator_to_bytes(accumulator, bytes, sizeof bytes, &size));
    streampol_accumulator_destroy(accumulator);
    CHECK_EQ(double_pool_loans(), 0);
    CHECK(double_thread_is_restored());
}

static void watch_a_gpu_with_no_pools(void) {
    streampol_stream *stream = NULL;
    streampol_event *event = NULL;
    streampol_notifier *notifier = NULL;
    double_remove_pools();
    STEP(streampol_stream_create(GPU(0), 0, &stream));
    double_hold(streampol_stream_handle(stream));
    STEP(try_shape(0, BY_COLUMNS, stream));
    STEP(streampol_stream_record(stream, &event));
    STEP(streampol_notifier_create(&notifier));
    STEP(streampol_notifier_watch(notifier, event, 7));
    double_release_all();
    CHECK_EQ(next_token(notifier), 7);
    streampol_notifier_destroy(notifier);
    streampol_event_release(event);
    streampol_stream_release(stream);
}

static void in_the_cuda_back_end(void) {
    fail_each_request_of(use_a_gpu);
    fail_each_request_of(watch_a_gpu_with_no_pools);
}

static void compile_a_custom_op(void) {
    const streampol_array in = {(void *)0x20000000, GPU(0), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    const streampol_array out = {(void *)0x10000000, GPU(0), 0, DTYPE(FLOAT, 32), NULL, NULL, 0};
    streampol_custom_op *op = make_op();
    STEP(streampol_reduce_custom_into(&in, &out, op, NULL, NULL));
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 1);
    streampol_custom_op_destroy(op);
}

static void in_the_compiler(void) {
    use_new_cache();
    fail_each_request_of(compile_a_custom_op);
}
#define CUDA_CASES , CASE(in_the_cuda_back_end), CASE(in_the_compiler)
#else
#define CUDA_CASES
#endif

int main(int argc, char **argv) {
    requests_left = -1;
    return RUN_CASES(argc, argv, CASE(in_each_shape), CASE(in_groups_and_operands), CASE(in_a_selection),
                     CASE(in_the_workers), CASE(in_scopes_and_waits), CASE(in_an_accumulator),
                     CASE(in_a_custom_op), CASE(in_the_configuration) CUDA_CASES);
}
