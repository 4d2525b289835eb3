#include <stdatomic.h>

#include "fixtures.h"
#include "hold.h"
#include "support/forking.h"

/* Sanitizers cannot follow the child of a process with several threads, so it does less under them. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
static const bool is_sanitized = true;
#else
static const bool is_sanitized = false;
#endif

static streampol_stream *parents_stream, *bystanders_stream;
static pthread_barrier_t together;
static stream_hold hold;

static void *hold_a_lease(void *unused) {
    bystanders_stream = current_stream(HOST);
    pthread_barrier_wait(&together);
    pthread_barrier_wait(&together);
    return unused;
}

static void lease_in_child(void) {
    CHECK(current_stream(HOST) == parents_stream);
    CHECK(current_in(new_task(), HOST) == bystanders_stream);
    _exit(EXIT_SUCCESS);
}

static pthread_t bystander;

static void lease_in_two_threads(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    parents_stream = current_stream(HOST);
    pthread_barrier_init(&together, NULL, 2);
    bystander = start_thread(hold_a_lease, NULL);
    pthread_barrier_wait(&together);
}

static void fork_with_two_leases(void) {
    CHECK(check_in_child(lease_in_child));
    pthread_barrier_wait(&together);
    join_thread(bystander);
}

static void the_child_keeps_its_lease_and_frees_those_of_other_threads(void) {
    lease_in_two_threads();
    fork_with_two_leases();
}

static void also_when_the_first_lease_is_taken_during_the_fork(void) {
    during_fork(lease_in_two_threads);
    fork_with_two_leases();
}

static void run_scope_in_child(void) {
    streampol_stream *other = new_stream(HOST);
    enter(OPTIONS(.stream = other));
    CHECK_OK(streampol_stream_synchronize(other));
    if (!is_sanitized) {
        hold_stream(&hold, other);
        enter(OPTIONS(.stream = parents_stream));
        check_held_by(&hold, parents_stream);
    }
    _exit(EXIT_SUCCESS);
}

static void the_childs_scopes_do_not_wait_for_the_parents_work(void) {
    setenv("STREAMPOL_ORDERING", "host", 1);
    streampol_scope *scope = enter(OPTIONS(.device = HOST));
    hold_stream(&hold, parents_stream = current_stream(HOST));
    CHECK_OK(streampol_scope_exit(scope));
    let_threads_settle();
    CHECK(check_in_child(run_scope_in_child));
    let_go(&hold);
}

static atomic_bool should_stop;

static void take_every_lock(void) {
    streampol_task *task = new_task();
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    CHECK_OK(streampol_task_enter(task));
    CHECK_OK(streampol_scope_exit(enter(OPTIONS(.device = HOST))));
    CHECK_OK(streampol_task_leave(task));
    streampol_task_release(task);
}

static void *keep_taking_locks(void *unused) {
    while (!should_stop)
        take_every_lock();
    return unused;
}

static void take_locks_in_child(void) {
    /* Tasks take turns among several locks. A sanitizer's own, in malloc, may be held here. */
    for (int i = 0; i < 64 && !is_sanitized; i++)
        take_every_lock();
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    _exit(EXIT_SUCCESS);
}

static void no_lock_is_left_held_in_the_child(void) {
    setenv("STREAMPOL_ORDERING", "host", 1);
    take_every_lock();
    pthread_t busy = start_thread(keep_taking_locks, NULL);
    for (int i = 0; i < 100; i++)
        CHECK(check_in_child(take_locks_in_child));
    should_stop = true;
    join_thread(busy);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(the_child_keeps_its_lease_and_frees_those_of_other_threads),
                     CASE(also_when_the_first_lease_is_taken_during_the_fork),
                     CASE(the_childs_scopes_do_not_wait_for_the_parents_work),
                     CASE(no_lock_is_left_held_in_the_child));
}
