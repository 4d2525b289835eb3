/* 32 threads pass 1000 tasks around, each of which uses one feature and checks its results: soak ROUNDS
 *
 * A task queues its work on one thread, and checks it on whichever takes the task next. The host does the
 * arithmetic. With the driver double, each task also uses a GPU, so that ThreadSanitizer sees that code. */
#include <stdatomic.h>

#include "support/objects.h"
#ifdef WITH_DOUBLE
#include "support/operands_on_double.h"
#endif

enum { THREADS = 32, TASKS = 1000, ROWS = 64, COLUMNS = 4, GROUPS = 2, RESULTS = GROUPS * COLUMNS };

typedef struct job {
    streampol_task *task;
    streampol_scope *scope;
    streampol_event *event;
    int number;
    int32_t items[ROWS][COLUMNS], labels[ROWS];
    bool mask[ROWS];
    double results[RESULTS], expected[RESULTS];
} job;

static job jobs[TASKS];
static streampol_accumulator *total;
static streampol_custom_op *custom_sum;
static streampol_notifier *notifier;
static atomic_llong expected_total, messages;

static const int64_t in_shape[] = {ROWS, COLUMNS};

static streampol_array input_of(job *self) {
    return (streampol_array){self->items, HOST, 2, DTYPE(INT, 32), in_shape, NULL, 0};
}

static streampol_array output_of(job *self, int ndim, const int64_t *extents) {
    return (streampol_array){self->results, HOST, ndim, DTYPE(FLOAT, 64), extents, NULL, 0};
}

static void expect_whole_sum(job *self, int times) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            self->expected[0] += times * self->items[row][column];
}

/* Row `row` joins the group `labels[row]`. */
static void sum_by_groups(job *self, int64_t groups, streampol_reduce_options options,
                          streampol_stream *stream) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            self->expected[(self->labels[row] * COLUMNS) + column] += self->items[row][column];
    const streampol_array in = input_of(self);
    const streampol_array out = output_of(self, 2, (const int64_t[]){groups, COLUMNS});
    options.size = sizeof options;
    options.flags = self->number % 3 == 0 ? STREAMPOL_REDUCE_EXACT : 0;
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, stream));
}

static void along_an_axis(job *self, streampol_stream *stream) {
    sum_by_groups(self, 1, (streampol_reduce_options){.axes = &(int32_t){0}, .num_axes = 1}, stream);
}

static void by_offsets(job *self, streampol_stream *stream) {
    static int32_t bounds[] = {0, 5, ROWS};
    for (int row = bounds[1]; row < ROWS; row++)
        self->labels[row] = 1;
    const streampol_array offsets = vector_of(bounds, DTYPE(INT, 32), &(int64_t){GROUPS + 1});
    sum_by_groups(self, GROUPS, (streampol_reduce_options){.offsets = &offsets}, stream);
}

static void by_keys(job *self, streampol_stream *stream) {
    for (int row = 0; row < ROWS; row++)
        self->labels[row] = self->items[row][0] % GROUPS;
    const streampol_array keys = vector_of(self->labels, DTYPE(INT, 32), &(int64_t){ROWS});
    sum_by_groups(self, GROUPS, (streampol_reduce_options){.keys = &keys}, stream);
}

/* The rows in reverse, twice each, but only where their first item is odd. */
static void with_operands(job *self, streampol_stream *stream) {
    static int32_t bounds[] = {0, ROWS};
    for (int row = 0; row < ROWS; row++) {
        self->labels[row] = ROWS - 1 - row;
        self->mask[ROWS - 1 - row] = self->items[row][0] % 2;
        for (int column = 0; column < COLUMNS; column++)
            self->expected[column] += 2 * (self->items[row][0] % 2) * self->items[row][column];
    }
    static int32_t two = 2;
    const streampol_array in = input_of(self);
    const streampol_array out = output_of(self, 2, (const int64_t[]){1, COLUMNS});
    const streampol_array offsets = vector_of(bounds, DTYPE(INT, 32), &(int64_t){2});
    const streampol_array index = vector_of(self->labels, DTYPE(INT, 32), in_shape);
    const streampol_array where = {self->mask, HOST, 2, DTYPE(BOOL, 8), (const int64_t[]){ROWS, 1}, NULL, 0};
    const streampol_array weights = {&two, HOST, 2, DTYPE(INT, 32), (const int64_t[]){1, 1}, NULL, 0};
    const streampol_reduce_options options = {
        .size = sizeof options, .offsets = &offsets, .index = &index, .where = &where, .weights = &weights};
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, stream));
}

static void a_median(job *self, streampol_stream *stream) {
    for (int row = 0; row < ROWS; row++)
        self->labels[row] = self->number + (row * 5 % ROWS);
    self->expected[0] = self->number + ((ROWS - 1) / 2.0);
    const streampol_array in = vector_of(self->labels, DTYPE(INT, 32), in_shape);
    const streampol_array out = output_of(self, 0, NULL);
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_MEDIAN, NULL, stream));
}

static void a_list_by_two_ops(job *self, streampol_stream *stream) {
    const streampol_array ins[] = {input_of(self), input_of(self)};
    const streampol_array outs[] = {output_of(self, 0, NULL), scalar_of(&self->results[1], DTYPE(FLOAT, 64))};
    const streampol_op ops[] = {STREAMPOL_OP_SUM, STREAMPOL_OP_MAX};
    self->expected[1] = self->items[7][1] = 1000 + self->number;
    expect_whole_sum(self, 2);
    CHECK_OK(streampol_reduce_many_into(ins, 2, outs, ops, 2, NULL, stream));
}

static void a_plan(job *self, streampol_stream *stream) {
    const streampol_array in = input_of(self);
    const streampol_array out = output_of(self, 0, NULL);
    streampol_plan *plan = NULL;
    expect_whole_sum(self, 1);
    CHECK_OK(streampol_plan_create(&in, &out, STREAMPOL_OP_SUM, NULL, &plan));
    CHECK_OK(streampol_plan_run(plan, stream));
    streampol_plan_destroy(plan);
}

static void a_custom_op(job *self, streampol_stream *stream) {
    const streampol_array in = input_of(self);
    const streampol_array out = output_of(self, 0, NULL);
    expect_whole_sum(self, 1);
    CHECK_OK(streampol_reduce_custom_into(&in, &out, custom_sum, NULL, stream));
}

static void accumulators(job *self, streampol_stream *stream) {
    const streampol_array in = input_of(self);
    const streampol_array out = output_of(self, 0, NULL);
    streampol_accumulator *own = NULL;
    expect_whole_sum(self, 1);
    expected_total += (long long)self->expected[0];
    CHECK_OK(streampol_accumulator_create(NULL, 0, &own));
    CHECK_OK(streampol_accumulator_add(own, &in, NULL, stream));
    CHECK_OK(streampol_accumulator_result(own, &out, STREAMPOL_OP_SUM, stream));
    CHECK_OK(streampol_accumulator_merge(total, own, stream));
    streampol_accumulator_destroy(own);
}

static void a_bad_key(job *self, streampol_stream *stream) {
    double unspecified[RESULTS];
    streampol_stream *own = new_stream(HOST);
    const streampol_array in = input_of(self);
    const streampol_array out = {unspecified, HOST, 2, DTYPE(FLOAT, 64), (const int64_t[]){GROUPS, COLUMNS},
                                 NULL,        0};
    const streampol_array keys = vector_of(self->labels, DTYPE(INT, 32), &(int64_t){ROWS});
    const streampol_reduce_options options = {.size = sizeof options, .keys = &keys};
    self->labels[9] = GROUPS;
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, own));
    CHECK_FAILS(streampol_stream_synchronize(own), STREAMPOL_ERROR_DEFERRED, "keys[9]");
    streampol_stream_release(own);
    a_plan(self, stream);
}

static void (*const features[])(job *, streampol_stream *) = {
    along_an_axis,     by_offsets, by_keys,     with_operands, a_median,
    a_list_by_two_ops, a_plan,     a_custom_op, accumulators,  a_bad_key};

static void use_a_gpu(int number) {
#ifdef WITH_DOUBLE
    const int gpu = number % DOUBLE_DEVICES;
    CHECK_OK(try_sum(gpu, MANY_ITEMS, NULL));
    CHECK_OK(try_shape(gpu, (shape)(number % SHAPES), NULL));
    CHECK_OK(operand_calls[number % OPERAND_CALLS](gpu));
    CHECK_OK(streampol_stream_wait_stream(current_stream(GPU(!gpu)), current_stream(GPU(gpu))));
    CHECK(double_thread_is_restored());
#endif
    (void)number;
}

static void begin(job *self, int number) {
    *self = (job){.number = number};
    unsigned state = (unsigned)number;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            self->items[row][column] = rand_r(&state) % 100;
    CHECK_OK(streampol_task_create(&self->task));
    CHECK_OK(streampol_task_enter(self->task));
    const streampol_scope_options options = {
        .size = sizeof options, .device = HOST, .stream = number % 7 == 0 ? new_stream(HOST) : NULL};
    CHECK_OK(streampol_scope_enter(&options, &self->scope));
    streampol_stream_release(options.stream);
    streampol_stream *stream = current_stream(HOST);
    CHECK_OK(streampol_stream_delay(stream, number % 11 == 0 ? 200 : 0));
    features[number % (sizeof features / sizeof *features)](self, stream);
    use_a_gpu(number);
    self->event = new_event(stream);
    CHECK_OK(streampol_task_leave(self->task));
    CHECK_OK(streampol_notifier_watch(notifier, self->event, (uint64_t)(self - jobs)));
}

static void finish(job *self) {
    CHECK_OK(streampol_task_enter(self->task));
    CHECK(event_is_done(self->event));
    CHECK(current_stream(HOST) == streampol_scope_stream(self->scope));
    for (int i = 0; i < RESULTS; i++)
        CHECK_NEAR(self->results[i], self->expected[i], 0);
    CHECK_OK(streampol_scope_exit(self->scope));
    CHECK_OK(streampol_task_leave(self->task));
    streampol_event_release(self->event);
    streampol_task_release(self->task);
}

static atomic_int begun, finished;

static void *work(void *round) {
    for (int index = begun++; index < TASKS; index = begun++)
        begin(&jobs[index], (*(const int *)round * TASKS) + index);
    while (finished < TASKS) {
        uint64_t token = 0;
        size_t count = 0;
        if (is_readable(notifier, 5))
            CHECK_OK(streampol_notifier_take(notifier, &token, 1, &count));
        if (count > 0) {
            finish(&jobs[token]);
            finished++;
        }
    }
    return NULL;
}

static void run_round(int round) {
    pthread_t threads[THREADS];
    double sum = -1;
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
    begun = finished = 0;
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &round), 0);
    CHECK_OK(streampol_set_policy((streampol_policy)((round + 1) % 3))); /* while they run */
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    CHECK_OK(streampol_accumulator_result(total, &out, STREAMPOL_OP_SUM, NULL));
    CHECK_EQ(sum, expected_total);
}

static void add(const void *a, const void *b, void *sum) {
    *(double *)sum = *(const double *)a + *(const double *)b;
}

static void count_message(streampol_log_level level, const char *message, void *unused) {
    (void)level, (void)unused;
    messages += message[0] != '\0';
}

int main(int argc, char **argv) {
    const int rounds = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    CHECK(rounds > 0);
    const streampol_custom_op_options functions = {.size = sizeof functions, .host_combine = add};
    CHECK_OK(streampol_set_log_handler(STREAMPOL_LOG_DEBUG, count_message, NULL));
    CHECK_OK(streampol_custom_op_create(&functions, &custom_sum));
    CHECK_OK(streampol_accumulator_create(NULL, 0, &total));
    CHECK_OK(streampol_notifier_create(&notifier));
    for (int round = 0; round < rounds; round++)
        run_round(round);
    CHECK(messages > (long long)rounds * TASKS);
    streampol_notifier_destroy(notifier);
    streampol_accumulator_destroy(total);
    streampol_custom_op_destroy(custom_sum);
    printf("%d tasks on %d threads: every result is right\n", rounds * TASKS, THREADS);
    return EXIT_SUCCESS;
}
