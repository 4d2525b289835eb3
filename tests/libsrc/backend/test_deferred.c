/* Who gets the error of a bad key on a host stream, and what an accumulator makes of one. */
#include <malloc.h>
#include <math.h>

#include "support/forking.h"
#include "support/objects.h"

#define CHECK_DEFERRED(call) CHECK_FAILS(call, STREAMPOL_ERROR_DEFERRED, "keys[1] is 7")

static const int64_t two = 2;
static double items[] = {1, 2}, sums[2];
static int32_t good_keys[] = {0, 1}, bad_keys[] = {0, 7};

static streampol_status try_keys(int32_t *keys, streampol_stream *stream) {
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &two);
    const streampol_array out = vector_of(sums, DTYPE(FLOAT, 64), &two);
    const streampol_array labels = vector_of(keys, DTYPE(INT, 32), &two);
    const streampol_reduce_options options = {.size = sizeof options, .keys = &labels};
    return streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, stream);
}

static streampol_status try_sum(streampol_stream *stream) {
    static double sum;
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &two);
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
    return streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, NULL, stream);
}

/* With no call that collects. */
static void let_it_run(streampol_stream *stream) {
    sem_t reached;
    CHECK_EQ(sem_init(&reached, 0, 0), 0);
    CHECK_OK(streampol_stream_submit(stream, open_gate, &reached));
    wait_at_gate(&reached);
}

static void *fail_on(void *stream) {
    CHECK_OK(try_keys(bad_keys, stream));
    let_it_run(stream);
    return NULL;
}

static void *use_without_an_error(void *stream) {
    streampol_event *event = new_event(stream);
    CHECK_OK(streampol_event_synchronize(event));
    streampol_event_release(event);
    CHECK_OK(try_keys(good_keys, stream));
    CHECK_OK(streampol_errors_synchronize());
    return NULL;
}

static streampol_task *enter_new_task(void) {
    streampol_task *task = NULL;
    CHECK_OK(streampol_task_create(&task));
    CHECK_OK(streampol_task_enter(task));
    return task;
}

static void end_task(streampol_task *task) {
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
}

static void each_call_and_wait_gives_it_once_whatever_the_stream(void) {
    streampol_stream *stream = current_stream(HOST);
    streampol_stream *other = new_stream(HOST);
    streampol_event *event = new_event(other);
    int done = -1;
    fail_on(stream);
    CHECK_DEFERRED(try_sum(other));
    fail_on(stream);
    CHECK_DEFERRED(try_sum(NULL));
    fail_on(stream);
    CHECK_DEFERRED(streampol_stream_synchronize(other));
    fail_on(stream);
    CHECK_DEFERRED(streampol_stream_query(other, &done));
    fail_on(stream);
    CHECK_DEFERRED(streampol_event_synchronize(event));
    fail_on(stream);
    CHECK_DEFERRED(streampol_event_query(event, &done));
    fail_on(stream);
    CHECK_DEFERRED(streampol_errors_query(&done));
    CHECK_EQ(done, -1);
    CHECK_OK(streampol_stream_synchronize(stream));
    CHECK_OK(streampol_errors_synchronize_any(0));
    streampol_event_release(event);
    finish_and_release(other);
}

static void *synchronize_without_an_error(void *stream) {
    CHECK_OK(streampol_stream_synchronize(stream));
    return use_without_an_error(stream);
}

static void no_other_user_of_a_policy_stream_gets_it(void) {
    streampol_stream *stream = current_stream(HOST);
    fail_on(stream);
    run_threads(1, synchronize_without_an_error, stream);
    streampol_task *task = enter_new_task();
    synchronize_without_an_error(stream);
    end_task(task);
    CHECK_DEFERRED(streampol_stream_synchronize(stream));
}

static void *collect_in_task(void *task) {
    CHECK_OK(streampol_task_enter(task));
    CHECK_DEFERRED(try_sum(NULL));
    CHECK_OK(streampol_task_leave(task));
    return NULL;
}

static void it_follows_its_task_to_another_thread(void) {
    streampol_stream *stream = current_stream(HOST);
    streampol_task *task = enter_new_task();
    fail_on(stream);
    CHECK_OK(streampol_task_leave(task));
    synchronize_without_an_error(stream);
    run_threads(1, collect_in_task, task);
    streampol_task_release(task);
}

static void *synchronize_with_the_error(void *stream) {
    CHECK_DEFERRED(streampol_stream_synchronize(stream));
    return NULL;
}

static void the_programs_own_stream_also_gives_it_to_whoever_synchronizes_first(void) {
    streampol_stream *stream = new_stream(HOST);
    fail_on(stream);
    run_threads(1, use_without_an_error, stream);
    run_threads(1, synchronize_with_the_error, stream);
    CHECK_OK(streampol_errors_synchronize_any(0));
    CHECK_DEFERRED(try_sum(NULL));
    CHECK_OK(try_sum(NULL));
    run_threads(1, fail_on, stream);
    synchronize_with_the_error(stream);
    CHECK_OK(streampol_errors_synchronize_any(0));
    finish_and_release(stream);
}

static void an_event_that_is_not_done_leaves_it_for_the_end_of_the_wait(void) {
    streampol_stream *stream = current_stream(HOST);
    sem_t gate;
    fail_on(stream);
    close_gate(stream, &gate);
    streampol_event *event = new_event(stream);
    CHECK(!event_is_done(event));
    open_gate(&gate);
    CHECK_DEFERRED(streampol_event_synchronize(event));
    streampol_event_release(event);
}

static void a_caller_can_wait_for_just_its_unchecked_calls(void) {
    streampol_stream *stream = new_stream(HOST);
    sem_t before, after;
    int done = -1;
    close_gate(stream, &before);
    CHECK_OK(try_sum(stream));
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 1);
    CHECK_OK(try_keys(bad_keys, stream));
    close_gate(stream, &after);
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 0);
    open_gate(&before);
    CHECK_DEFERRED(streampol_errors_synchronize());
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 1);
    CHECK(isnan(sums[0]) && isnan(sums[1]));
    open_gate(&after);
    finish_and_release(stream);
}

static void a_task_can_share_its_callers_errors(void) {
    streampol_stream *stream = current_stream(HOST);
    streampol_task *task = NULL;
    CHECK_OK(streampol_task_create(&task));
    CHECK_OK(streampol_task_share_errors(task));
    fail_on(stream);
    run_threads(1, collect_in_task, task);
    CHECK_OK(streampol_task_enter(task));
    CHECK_FAILS(streampol_task_share_errors(task), STREAMPOL_ERROR_STATE, "running");
    fail_on(stream);
    end_task(task);
    CHECK_DEFERRED(try_sum(NULL));
}

static void fail_in_a_function(void *stream) {
    fail_on(stream);
}

static void sum_in_a_function(void *unused) {
    (void)unused;
    CHECK_OK(try_sum(NULL));
}

static void a_streams_next_function_does_not_get_it(void) {
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_stream_submit(stream, fail_in_a_function, current_stream(HOST)));
    CHECK_OK(streampol_stream_submit(stream, sum_in_a_function, NULL));
    finish_and_release(stream);
    CHECK_DEFERRED(streampol_errors_synchronize_any(0));
}

static void *queue_a_bad_key(void *stream) {
    CHECK_OK(try_keys(bad_keys, stream));
    return NULL;
}

static void errors_of_ended_threads_wait_for_the_end_of_the_program(void) {
    streampol_stream *stream = current_stream(HOST);
    sem_t before, after;
    close_gate(stream, &before);
    run_threads(2, queue_a_bad_key, stream);
    close_gate(stream, &after);
    CHECK_OK(streampol_errors_synchronize_any(1000));
    open_gate(&before);
    CHECK_DEFERRED(streampol_errors_synchronize_any(UINT64_MAX));
    CHECK_DEFERRED(streampol_errors_synchronize_any(0));
    CHECK_OK(streampol_errors_synchronize_any(UINT64_MAX));
    open_gate(&after);
    CHECK_OK(streampol_stream_synchronize(stream));
}

static void *queue_good_keys(void *stream) {
    CHECK_OK(try_keys(good_keys, stream));
    return NULL;
}

/* Under a sanitizer the count of bytes is 0, and its own check of leaks stands in. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { TASKS = 5000 };
#else
enum { TASKS = 100000 };
#endif

static void short_threads_and_tasks_leave_no_memory_and_lose_no_error(void) {
    enum { TASKS_FOR_A_THREAD = 20, BETWEEN_WAITS = 100 };
    streampol_stream *stream = current_stream(HOST);

    size_t warm = 0;
    for (int i = 0; i < TASKS; i++) {
        streampol_task *task = enter_new_task();
        CHECK_OK(try_keys(i % 2 ? bad_keys : good_keys, stream));
        end_task(task);
        if (i % TASKS_FOR_A_THREAD == 0)
            run_threads(1, queue_good_keys, stream);
        if (i % BETWEEN_WAITS == BETWEEN_WAITS - 1)
            CHECK_OK(streampol_stream_synchronize(stream));
        if (i == TASKS / 10)
            warm = mallinfo2().uordblks;
    }
    CHECK(mallinfo2().uordblks < warm + (256 << 10));
    long errors = 0;
    while (streampol_errors_synchronize_any(0) == STREAMPOL_ERROR_DEFERRED) {
        const char *more = strstr(streampol_last_error(), "; ");
        errors += 1 + (more ? strtol(more + 2, NULL, 10) : 0);
    }
    CHECK_EQ(errors, TASKS / 2);
}

static void *take_turns_at_failing(void *stream) {
    for (int turn = 0; turn < 300; turn++) {
        streampol_task *task = turn % 2 ? enter_new_task() : NULL;
        const bool fails = turn % 3 == 0;
        CHECK_OK(try_keys(fails ? bad_keys : good_keys, stream));
        CHECK_EQ(turn % 5 ? streampol_stream_synchronize(stream) : streampol_errors_synchronize(),
                 fails ? STREAMPOL_ERROR_DEFERRED : STREAMPOL_OK);
        if (task)
            end_task(task);
    }
    return NULL;
}

static void busy_threads_on_one_stream_get_just_their_own(void) {
    run_threads(8, take_turns_at_failing, current_stream(HOST));
    CHECK_OK(streampol_errors_synchronize_any(0));
}

static void find_no_error(void) {
    int done = -1;
    CHECK(streampol_errors_query(&done) == STREAMPOL_OK && done == 1);
    CHECK_OK(streampol_errors_synchronize_any(UINT64_MAX));
    CHECK_OK(try_sum(NULL));
}

static void a_forked_child_has_none_of_its_parents(void) {
    streampol_stream *stream = current_stream(HOST);
    streampol_stream *held = new_stream(HOST);
    sem_t gate;
    close_gate(held, &gate);
    CHECK_OK(try_keys(good_keys, held));
    fail_on(stream);
    let_threads_settle();
    CHECK(check_in_child(find_no_error));
    CHECK_DEFERRED(try_sum(NULL));
    open_gate(&gate);
    finish_and_release(held);
}

static streampol_accumulator *new_accumulator(int32_t *keys, streampol_stream *stream) {
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &two);
    const streampol_array labels = vector_of(keys, DTYPE(INT, 32), &two);
    const streampol_reduce_options options = {.size = sizeof options, .keys = &labels};
    streampol_accumulator *made = NULL;
    CHECK_OK(streampol_accumulator_create(&two, 1, &made));
    CHECK_OK(streampol_accumulator_add(made, &in, &options, stream));
    return made;
}

static void *find_every_read_refused(void *accumulator) {
    static const char refusal[] = "cannot be read, because an earlier reduction failed: keys[1] is 7";
    int64_t words[2][STREAMPOL_STATE_WORDS];
    char bytes[2 * sizeof words];
    size_t size;
    const streampol_array out = vector_of(sums, DTYPE(FLOAT, 64), &two);
    const streampol_array state = {words, HOST, 2, DTYPE(INT, 64), (int64_t[]){2, STREAMPOL_STATE_WORDS},
                                   NULL,  0};
    streampol_accumulator *other = new_accumulator(good_keys, NULL);
    CHECK_FAILS(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, NULL),
                STREAMPOL_ERROR_VALUE, refusal);
    CHECK_FAILS(streampol_accumulator_get_state(accumulator, &state, NULL), STREAMPOL_ERROR_VALUE, refusal);
    CHECK_FAILS(streampol_accumulator_to_bytes(accumulator, bytes, sizeof bytes, &size),
                STREAMPOL_ERROR_VALUE, refusal);
    CHECK_FAILS(streampol_accumulator_merge(other, accumulator, NULL), STREAMPOL_ERROR_VALUE, refusal);
    CHECK_OK(streampol_accumulator_result(other, &out, STREAMPOL_OP_SUM, NULL));
    CHECK(sums[0] == 1 && sums[1] == 2);
    streampol_accumulator_destroy(other);
    return NULL;
}

static void an_accumulator_that_took_a_bad_key_refuses_every_reader(void) {
    streampol_stream *stream = current_stream(HOST);
    const streampol_array out = vector_of(sums, DTYPE(FLOAT, 64), &two);
    sem_t gate;
    close_gate(stream, &gate);
    streampol_accumulator *accumulator = new_accumulator(bad_keys, stream);
    CHECK_OK(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, stream));
    open_gate(&gate);
    let_it_run(stream);
    CHECK(isnan(sums[0]) && isnan(sums[1]));
    run_threads(1, find_every_read_refused, accumulator);
    CHECK_DEFERRED(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, NULL));
    find_every_read_refused(accumulator);
    streampol_accumulator_destroy(accumulator);
}

static void an_accumulator_may_end_before_its_bad_key_is_found(void) {
    streampol_stream *stream = current_stream(HOST);
    sem_t gate;
    close_gate(stream, &gate);
    streampol_accumulator_destroy(new_accumulator(bad_keys, stream));
    open_gate(&gate);
    CHECK_DEFERRED(streampol_stream_synchronize(stream));
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(each_call_and_wait_gives_it_once_whatever_the_stream),
        CASE(no_other_user_of_a_policy_stream_gets_it), CASE(it_follows_its_task_to_another_thread),
        CASE(the_programs_own_stream_also_gives_it_to_whoever_synchronizes_first),
        CASE(an_event_that_is_not_done_leaves_it_for_the_end_of_the_wait),
        CASE(a_caller_can_wait_for_just_its_unchecked_calls), CASE(a_task_can_share_its_callers_errors),
        CASE(a_streams_next_function_does_not_get_it),
        CASE(errors_of_ended_threads_wait_for_the_end_of_the_program),
        CASE(short_threads_and_tasks_leave_no_memory_and_lose_no_error),
        CASE(busy_threads_on_one_stream_get_just_their_own), CASE(a_forked_child_has_none_of_its_parents),
        CASE(an_accumulator_that_took_a_bad_key_refuses_every_reader),
        CASE(an_accumulator_may_end_before_its_bad_key_is_found));
}
