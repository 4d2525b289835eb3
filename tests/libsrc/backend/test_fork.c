/* The host back end works in a forked child, whatever the parent's threads were doing. */
#include <stdatomic.h>

#include "support/forking.h"
#include "support/objects.h"

enum { LARGE = 1 << 21 };

static int32_t items[LARGE];
static streampol_stream *stream;
static int runs;

static void check_sum_on(streampol_stream *chosen) {
    int64_t result = 0;
    streampol_array in = vector_of(items, DTYPE(INT, 32), &(int64_t){LARGE});
    streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    CHECK_OK(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, chosen));
    if (chosen)
        CHECK_OK(streampol_stream_synchronize(chosen));
    CHECK_EQ(result, 3);
}

static void start(void) {
    setenv("STREAMPOL_HOST_THREADS", "4", 1);
    items[0] = items[LARGE / 2] = items[LARGE - 1] = 1;
    stream = new_stream(HOST);
}

/* Skips the leak check: what the parent's other threads held is lost here by nature. */
static void reduce_in_child(void) {
    check_sum_on(NULL);
    const thread_count threads = count_threads();
    CHECK(threads.asleep + threads.awake > 1);
    check_sum_on(stream);
    CHECK_EQ(runs, 0);
    _exit(EXIT_SUCCESS);
}

static void after_the_threads_have_started(void) {
    start();
    check_sum_on(NULL);
    check_sum_on(stream);
    let_threads_settle();
    CHECK(check_in_child(reduce_in_child));
    check_sum_on(stream);
}

static void count_run(void *unused) {
    (void)unused;
    runs++;
}

static sem_t gate;

static void start_and_queue_work(void) {
    start();
    check_sum_on(NULL);
    close_gate(stream, &gate);
    CHECK_OK(streampol_stream_submit(stream, count_run, NULL));
    let_free_work_run();
    let_threads_settle();
}

static void fork_with_work_queued(void) {
    CHECK(check_in_child(reduce_in_child));
    open_gate(&gate);
    CHECK_OK(streampol_stream_synchronize(stream));
    CHECK_EQ(runs, 1);
}

static void queued_work_runs_only_in_the_parent(void) {
    start_and_queue_work();
    fork_with_work_queued();
}

static void when_the_first_use_comes_during_the_fork(void) {
    during_fork(start_and_queue_work);
    fork_with_work_queued();
}

static void *reduce_until(void *stop) {
    while (!atomic_load((atomic_bool *)stop)) {
        check_sum_on(NULL);
        check_sum_on(stream);
    }
    return NULL;
}

static void while_another_thread_reduces(void) {
    atomic_bool stop = false;
    pthread_t thread;
    start();
    CHECK_EQ(pthread_create(&thread, NULL, reduce_until, &stop), 0);
    for (int i = 0; i < 20; i++)
        CHECK(check_in_child(reduce_in_child));
    atomic_store(&stop, true);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static streampol_accumulator *busy, *idle;

static streampol_status try_add(streampol_accumulator *accumulator, streampol_stream *chosen) {
    const streampol_array in = vector_of(items, DTYPE(INT, 32), &(int64_t){LARGE});
    return streampol_accumulator_add(accumulator, &in, NULL, chosen);
}

static streampol_status try_read(streampol_accumulator *accumulator, streampol_op op, double *result) {
    const streampol_array out = scalar_of(result, DTYPE(FLOAT, 64));
    return streampol_accumulator_result(accumulator, &out, op, NULL);
}

static double sum_in(streampol_accumulator *accumulator) {
    double sum = -1;
    CHECK_OK(try_read(accumulator, STREAMPOL_OP_SUM, &sum));
    return sum;
}

static void start_accumulators(void) {
    start();
    CHECK_OK(streampol_accumulator_create(NULL, 0, &busy));
    CHECK_OK(streampol_accumulator_create(NULL, 0, &idle));
    CHECK_OK(try_add(idle, stream));
    CHECK_OK(streampol_stream_synchronize(stream));
}

static void use_accumulators_in_child(void) {
    int64_t words[2 * STREAMPOL_STATE_WORDS] = {0};
    const int64_t num_words = STREAMPOL_STATE_WORDS;
    const streampol_array state = vector_of(words, DTYPE(INT, 64), &num_words);
    const char *cause = "still queued when this process was forked";
    CHECK_FAILS(try_read(busy, STREAMPOL_OP_SUM, &(double){0}), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(try_add(busy, NULL), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(try_add(busy, stream), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(streampol_accumulator_merge(busy, idle, NULL), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(streampol_accumulator_merge(idle, busy, stream), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(streampol_accumulator_get_state(busy, &state, NULL), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(streampol_accumulator_add_state(busy, &state, NULL), STREAMPOL_ERROR_STATE, cause);
    CHECK_FAILS(streampol_accumulator_to_bytes(busy, words, sizeof words, &(size_t){0}),
                STREAMPOL_ERROR_STATE, cause);
    streampol_accumulator_destroy(busy);
    CHECK_OK(try_add(idle, stream));
    CHECK(sum_in(idle) == 6);
    streampol_accumulator_destroy(idle);
    _exit(EXIT_SUCCESS);
}

static void an_accumulator_whose_work_is_queued_refuses_in_the_child(void) {
    start_accumulators();
    close_gate(stream, &gate);
    CHECK_OK(try_add(busy, stream));
    let_threads_settle();
    CHECK(check_in_child(use_accumulators_in_child));
    open_gate(&gate);
    CHECK(sum_in(busy) == 3 && sum_in(idle) == 3);
}

static void *add_until(void *stop) {
    for (int round = 0; !atomic_load((atomic_bool *)stop); round++) {
        streampol_accumulator *own = NULL;
        CHECK_OK(streampol_accumulator_create(NULL, 0, &own));
        CHECK_OK(try_add(busy, round % 2 ? stream : NULL));
        CHECK_OK(streampol_accumulator_merge(own, busy, NULL));
        streampol_accumulator_destroy(own);
    }
    return NULL;
}

static void read_or_be_refused_in_child(void) {
    double mean = -1;
    const streampol_status status = try_read(busy, STREAMPOL_OP_MEAN, &mean);
    if (status == STREAMPOL_OK)
        CHECK(mean == 3.0 / LARGE);
    else
        CHECK_FAILS(status, STREAMPOL_ERROR_STATE, "forked");
    streampol_accumulator_destroy(busy);
    CHECK(sum_in(idle) == 3);
    _exit(EXIT_SUCCESS);
}

static void while_another_thread_accumulates(void) {
    atomic_bool stop = false;
    pthread_t thread;
    start_accumulators();
    CHECK_OK(try_add(busy, NULL));
    CHECK_EQ(pthread_create(&thread, NULL, add_until, &stop), 0);
    for (int i = 0; i < 30; i++)
        CHECK(check_in_child(read_or_be_refused_in_child));
    atomic_store(&stop, true);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

int main(int argc, char **argv) {
#define SETTLED_CASES                                                                \
    CASE(after_the_threads_have_started), CASE(queued_work_runs_only_in_the_parent), \
        CASE(when_the_first_use_comes_during_the_fork),                              \
        CASE(an_accumulator_whose_work_is_queued_refuses_in_the_child)
#ifdef __SANITIZE_ADDRESS__ /* see let_threads_settle */
    (void)while_another_thread_reduces;
    (void)while_another_thread_accumulates;
    return RUN_CASES(argc, argv, SETTLED_CASES);
#else
    return RUN_CASES(argc, argv, SETTLED_CASES, CASE(while_another_thread_reduces),
                     CASE(while_another_thread_accumulates));
#endif
}
