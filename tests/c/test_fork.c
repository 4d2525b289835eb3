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

int main(int argc, char **argv) {
#define SETTLED_CASES                                                                \
    CASE(after_the_threads_have_started), CASE(queued_work_runs_only_in_the_parent), \
        CASE(when_the_first_use_comes_during_the_fork)
#ifdef __SANITIZE_ADDRESS__ /* see let_threads_settle */
    (void)while_another_thread_reduces;
    return RUN_CASES(argc, argv, SETTLED_CASES);
#else
    return RUN_CASES(argc, argv, SETTLED_CASES, CASE(while_another_thread_reduces));
#endif
}
