/* ordering = "host". An empty variable leaves the default. */
#include <malloc.h>
#include <stdatomic.h>

#include "fixtures.h"
#include "hold.h"

static streampol_stream *first, *second, *third;
static stream_hold hold;

static void start(const char *ordering) {
    setenv("STREAMPOL_ORDERING", ordering, 1);
    first = new_stream(HOST);
    second = new_stream(HOST);
    third = new_stream(HOST);
}

static void *run_held_scope(void *stream) {
    streampol_scope *scope = enter(OPTIONS(.stream = stream));
    hold_stream(&hold, stream);
    CHECK_OK(streampol_scope_exit(scope));
    return NULL;
}

static void *run_empty_scope(void *stream) {
    CHECK_OK(streampol_scope_exit(enter(OPTIONS(.stream = stream))));
    return NULL;
}

static void explicit_ordering_leaves_scopes_apart(void) {
    start("explicit");
    on_new_thread(run_held_scope, first);
    enter(OPTIONS(.stream = second));
    check_not_held_by(&hold, second);
}

static void a_scope_starts_after_one_that_has_ended(void) {
    start("host");
    on_new_thread(run_held_scope, first);
    enter(OPTIONS(.stream = second, .outer = STREAMPOL_OUTER_IGNORE));
    check_held_by(&hold, second);
}

static void a_scope_that_is_open_waits_too(void) {
    start("");
    enter(OPTIONS(.stream = second));
    on_new_thread(run_held_scope, first);
    check_held_by(&hold, second);
}

static void a_stream_that_was_current_before_catches_up(void) {
    start("");
    current_stream(HOST);
    on_new_thread(run_held_scope, first);
    check_held_by(&hold, current_stream(HOST));
}

static void *hold_the_current_stream(void *unused) {
    hold_stream(&hold, current_stream(HOST));
    return unused;
}

static void a_thread_that_ends_counts_as_a_scope(void) {
    start("");
    enter(OPTIONS(.device = HOST));
    on_new_thread(hold_the_current_stream, NULL);
    check_held_by(&hold, streampol_scope_stream(streampol_current_scope()));
}

static void so_does_a_task_and_work_that_is_published(void) {
    start("");
    enter(OPTIONS(.stream = second));
    streampol_task *task = new_task();
    CHECK_OK(streampol_task_enter(task));
    hold_the_current_stream(NULL);
    CHECK(stream_is_done(second));
    CHECK_OK(streampol_publish_work());
    check_held_by(&hold, second);
    hold_the_current_stream(NULL);
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
    check_held_by(&hold, second);
}

static void hold_in_a_scope(void *stream) {
    run_held_scope(stream);
}

static void a_scope_in_a_submitted_function_counts_too(void) {
    start("");
    CHECK_OK(streampol_stream_submit(first, hold_in_a_scope, second));
    CHECK_OK(streampol_stream_synchronize(first));
    check_held_by(&hold, current_stream(HOST));
}

static atomic_bool may_stop;

static void *end_scopes(void *stream) {
    while (!may_stop)
        run_empty_scope(stream);
    return NULL;
}

static void a_mark_is_seen_while_another_replaces_it(void) {
    start("");
    run_held_scope(first);
    pthread_t replacer = start_thread(end_scopes, first);
    for (int i = 0; i < 300; i++) {
        streampol_stream *stream = new_stream(HOST);
        static double one = 1, sum;
        const streampol_array item = scalar_of(&one, DTYPE(FLOAT, 64));
        const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
        CHECK_OK(streampol_reduce_into(&item, &out, STREAMPOL_OP_SUM, NULL, stream));
        CHECK(!stream_is_done(stream) && sum == 0);
        streampol_stream_release(stream);
    }
    may_stop = true;
    join_thread(replacer);
}

static void wait_in_a_scope(void *gate) {
    CHECK_EQ(sem_wait(gate), 0);
    streampol_scope *scope = enter(OPTIONS(.device = HOST));
    CHECK_OK(streampol_stream_synchronize(current_stream(HOST)));
    CHECK_OK(streampol_scope_exit(scope));
}

static void a_submitted_function_does_not_wait_for_itself(void) {
    sem_t gate;
    start("");
    CHECK_EQ(sem_init(&gate, 0, 0), 0);
    streampol_scope *scope = enter(OPTIONS(.stream = first));
    CHECK_OK(streampol_stream_submit(first, wait_in_a_scope, &gate));
    CHECK_OK(streampol_scope_exit(scope));
    open_gate(&gate);
    CHECK_OK(streampol_stream_synchronize(first));
}

static void open_scopes_overlap(void) {
    start("host");
    enter(OPTIONS(.stream = first));
    hold_stream(&hold, first);
    on_new_thread(run_empty_scope, second);
    check_not_held_by(&hold, second);
}

static void order_passes_through_a_scope_in_between(void) {
    start("host");
    run_held_scope(first);
    run_empty_scope(second);
    enter(OPTIONS(.stream = third));
    check_held_by(&hold, third);
}

static void a_later_end_does_not_hide_an_overlapping_scope(void) {
    start("host");
    streampol_scope *overlapping = enter(OPTIONS(.stream = second));
    on_new_thread(run_held_scope, first);
    CHECK_OK(streampol_scope_exit(overlapping));
    enter(OPTIONS(.stream = third));
    check_held_by(&hold, third);
}

static void memory_stays_flat_behind_a_stream_that_is_stuck(void) {
    enum { SCOPES = 20000 };
    start("host");
    run_held_scope(first);
    size_t before = mallinfo2().uordblks;
    static streampol_scope *scopes[SCOPES];
    for (int i = 0; i < SCOPES; i++)
        scopes[i] = enter(OPTIONS(.stream = first));
    for (int i = SCOPES - 1; i >= 0; i--)
        CHECK_OK(streampol_scope_exit(scopes[i]));
    CHECK(mallinfo2().uordblks < before + SCOPES);
    enter(OPTIONS(.stream = second));
    check_held_by(&hold, second);
}

enum { WORKERS = 4, ROUNDS = 300 };
static atomic_int ended[WORKERS], finished[WORKERS];

typedef struct step {
    int worker;
    int ended_before[WORKERS];
} step;

static void run_step(void *data) {
    const step *this_step = data;
    for (int worker = 0; worker < WORKERS; worker++)
        CHECK(finished[worker] >= this_step->ended_before[worker]);
    finished[this_step->worker]++;
}

static void *run_rounds(void *unused) {
    static atomic_int workers;
    int self = workers++;
    step steps[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        steps[round].worker = self;
        for (int worker = 0; worker < WORKERS; worker++)
            steps[round].ended_before[worker] = ended[worker];
        streampol_scope *scope = enter(OPTIONS(.device = HOST));
        CHECK_OK(streampol_stream_delay(current_stream(HOST), (uint64_t)self * 30));
        CHECK_OK(streampol_stream_submit(current_stream(HOST), run_step, &steps[round]));
        sched_yield();
        CHECK_OK(streampol_scope_exit(scope));
        ended[self]++;
    }
    CHECK_OK(streampol_stream_synchronize(current_stream(HOST)));
    return unused;
}

static void the_promise_holds_among_racing_threads(void) {
    setenv("STREAMPOL_MAX_STREAMS", "3", 1);
    start("host");
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        threads[i] = start_thread(run_rounds, NULL);
    for (int i = 0; i < WORKERS; i++)
        join_thread(threads[i]);
    for (int i = 0; i < WORKERS; i++)
        CHECK_EQ(finished[i], ROUNDS);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(explicit_ordering_leaves_scopes_apart),
        CASE(a_scope_starts_after_one_that_has_ended), CASE(a_scope_that_is_open_waits_too),
        CASE(a_stream_that_was_current_before_catches_up), CASE(a_thread_that_ends_counts_as_a_scope),
        CASE(so_does_a_task_and_work_that_is_published), CASE(a_submitted_function_does_not_wait_for_itself),
        CASE(a_scope_in_a_submitted_function_counts_too), CASE(a_mark_is_seen_while_another_replaces_it),
        CASE(open_scopes_overlap), CASE(order_passes_through_a_scope_in_between),
        CASE(a_later_end_does_not_hide_an_overlapping_scope),
        CASE(memory_stays_flat_behind_a_stream_that_is_stuck), CASE(the_promise_holds_among_racing_threads));
}
