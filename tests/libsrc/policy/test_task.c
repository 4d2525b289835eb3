#include "fixtures.h"
#include "hold.h"

static void *current_in_task(void *task) {
    return current_in(task, HOST);
}

static void *stream_for_task(void *task) {
    streampol_stream *stream = NULL;
    CHECK_OK(streampol_task_get_stream(task, HOST, &stream));
    return stream;
}

static void a_task_keeps_its_stream_across_threads(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_task *task = new_task(), *other = new_task();
    streampol_stream *own = current_stream(HOST), *stream = current_in(task, HOST);
    CHECK(stream != own && stream != current_in(other, HOST));
    CHECK(on_new_thread(current_in_task, task) == stream);
    CHECK(current_stream(HOST) == own);
    streampol_task_release(task);
    streampol_task_release(other);
}

static void tasks_nest_and_hide_the_scopes_outside_them(void) {
    streampol_stream *own = current_stream(HOST), *first = new_stream(HOST), *second = new_stream(HOST);
    streampol_task *outer = new_task(), *inner = new_task();
    streampol_scope *on_thread = enter(OPTIONS(.stream = first));

    CHECK_OK(streampol_task_enter(outer));
    CHECK(streampol_current_scope() == NULL && current_stream(HOST) == own);
    CHECK_FAILS(streampol_scope_exit(on_thread), STREAMPOL_ERROR_STATE, "none is open in this task");
    streampol_scope *in_task = enter(OPTIONS(.stream = second));

    CHECK_OK(streampol_task_enter(inner));
    CHECK(streampol_current_task() == inner && current_stream(HOST) == own);
    CHECK_FAILS(streampol_task_leave(outer), STREAMPOL_ERROR_STATE, "innermost");
    CHECK_OK(streampol_task_leave(inner));

    CHECK(streampol_current_scope() == in_task && current_stream(HOST) == second);
    CHECK_OK(streampol_task_leave(outer));
    CHECK(streampol_current_task() == NULL && current_stream(HOST) == first);
    CHECK(on_new_thread(current_in_task, outer) == second);

    CHECK_OK(streampol_scope_exit(on_thread));
    streampol_task_release(outer);
    streampol_task_release(inner);
    streampol_stream_release(first);
    streampol_stream_release(second);
}

static void *fail_to_enter(void *task) {
    CHECK_FAILS(streampol_task_enter(task), STREAMPOL_ERROR_STATE, "running already");
    return NULL;
}

static void *fail_to_leave(void *task) {
    CHECK_FAILS(streampol_task_leave(task), STREAMPOL_ERROR_STATE, "none runs");
    return NULL;
}

static void a_task_runs_in_one_place_at_a_time(void) {
    streampol_task *task = new_task();
    CHECK_OK(streampol_task_enter(task));
    fail_to_enter(task);
    on_new_thread(fail_to_enter, task);
    on_new_thread(fail_to_leave, task);
    CHECK_OK(streampol_task_leave(task));
    fail_to_leave(task);
    streampol_task_release(task);
}

static void a_running_task_outlives_its_callers_references(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_task *task = new_task();
    CHECK(streampol_task_retain(task) == task);
    CHECK_OK(streampol_task_enter(task));
    streampol_stream *stream = current_stream(HOST);
    streampol_task_release(task);
    streampol_task_release(task);
    CHECK_CONTAINS(explanation(HOST), "to this task alone");
    CHECK_OK(streampol_task_leave(task));
    CHECK(current_stream(HOST) == stream);
}

static void the_last_release_ends_open_scopes_in_order(void) {
    streampol_stream *caller = new_stream(HOST);
    streampol_task *task = new_task();
    stream_hold hold;
    CHECK_OK(streampol_task_enter(task));
    enter(OPTIONS(.device = HOST, CALLERS(caller)));
    hold_stream(&hold, current_stream(HOST));
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
    check_held_by(&hold, caller);
    streampol_stream_release(caller);
}

static struct {
    streampol_task *task;
    streampol_stream *caller;
    streampol_scope *task_scope;
    stream_hold hold;
} abandoned;

static void *end_with_everything_open(void *unused) {
    (void)unused;
    enter(OPTIONS(.device = HOST, CALLERS(abandoned.caller)));
    streampol_stream *stream = current_stream(HOST);
    hold_stream(&abandoned.hold, stream);
    CHECK_OK(streampol_task_enter(abandoned.task));
    abandoned.task_scope = enter(OPTIONS(.device = HOST));
    return stream;
}

static void a_thread_that_ends_suspends_its_tasks_and_ends_its_scopes(void) {
    abandoned.task = new_task();
    abandoned.caller = new_stream(HOST);
    void *stream = on_new_thread(end_with_everything_open, NULL);
    check_held_by(&abandoned.hold, abandoned.caller);
    CHECK(current_stream(HOST) == stream);
    CHECK_OK(streampol_task_enter(abandoned.task));
    CHECK_OK(streampol_scope_exit(abandoned.task_scope));
    CHECK_OK(streampol_task_leave(abandoned.task));
    streampol_task_release(abandoned.task);
    streampol_stream_release(abandoned.caller);
}

static void get_stream_answers_as_if_the_task_were_entered(void) {
    streampol_task *task = new_task();
    streampol_stream *own = current_stream(HOST), *given = new_stream(HOST);
    streampol_scope *hidden = enter(OPTIONS(.stream = given));
    streampol_stream *per_thread = stream_for_task(task);
    CHECK(per_thread == own);
    CHECK_OK(streampol_scope_exit(hidden));

    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_stream *per_task = on_new_thread(stream_for_task, task);
    CHECK(per_task != own && per_task == current_in(task, HOST));

    CHECK_OK(streampol_task_enter(task));
    enter(OPTIONS(.stream = given));
    streampol_stream_release(given);
    streampol_stream *scoped = on_new_thread(stream_for_task, task);
    CHECK(scoped == given);
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
    CHECK_OK(streampol_stream_synchronize(scoped));

    streampol_stream_release(per_thread);
    streampol_stream_release(per_task);
    streampol_stream_release(scoped);
}

enum { RACES = 2000 };
static streampol_task *raced_tasks[RACES];
static streampol_stream *helpers_streams[RACES];
static pthread_barrier_t together;

static void *help_each_task(void *unused) {
    for (int i = 0; i < RACES; i++) {
        pthread_barrier_wait(&together);
        helpers_streams[i] = stream_for_task(raced_tasks[i]);
    }
    return unused;
}

static void get_stream_may_race_with_the_task(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    pthread_barrier_init(&together, NULL, 2);
    pthread_t helper = start_thread(help_each_task, NULL);
    for (int i = 0; i < RACES; i++) {
        CHECK_OK(streampol_task_enter(raced_tasks[i] = new_task()));
        pthread_barrier_wait(&together);
        for (int scopes = 0; scopes < 20; scopes++)
            CHECK_OK(streampol_scope_exit(enter(OPTIONS(.device = HOST))));
        CHECK_OK(streampol_task_leave(raced_tasks[i]));
    }
    join_thread(helper);
    for (int i = 0; i < RACES; i++) {
        CHECK(current_in(raced_tasks[i], HOST) == helpers_streams[i]);
        streampol_stream_release(helpers_streams[i]);
        streampol_task_release(raced_tasks[i]);
    }
    CHECK_CONTAINS(explanation(HOST), "slot 0 to this thread alone");
}

static void null_is_refused_or_ignored(void) {
    streampol_stream *stream;
    CHECK_FAILS(streampol_task_create(NULL), STREAMPOL_ERROR_VALUE, "task");
    CHECK_FAILS(streampol_task_enter(NULL), STREAMPOL_ERROR_VALUE, "task");
    CHECK_FAILS(streampol_task_leave(NULL), STREAMPOL_ERROR_VALUE, "task");
    CHECK_FAILS(streampol_task_get_stream(NULL, HOST, &stream), STREAMPOL_ERROR_VALUE, "task");
    CHECK(streampol_task_retain(NULL) == NULL);
    streampol_task_release(NULL);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_task_keeps_its_stream_across_threads),
                     CASE(tasks_nest_and_hide_the_scopes_outside_them),
                     CASE(a_task_runs_in_one_place_at_a_time),
                     CASE(a_running_task_outlives_its_callers_references),
                     CASE(the_last_release_ends_open_scopes_in_order),
                     CASE(a_thread_that_ends_suspends_its_tasks_and_ends_its_scopes),
                     CASE(get_stream_answers_as_if_the_task_were_entered),
                     CASE(get_stream_may_race_with_the_task), CASE(null_is_refused_or_ignored));
}
