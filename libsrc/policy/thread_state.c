#include "policy/thread_state.h"

#include <pthread.h>

#include "base/error.h"
#include "base/fork.h"
#include "policy/host_order.h"

_Thread_local sp_thread_state sp_this_thread;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int start_error;

static void switch_to(sp_thread_state *thread, streampol_task *task) {
    thread->task = task;
    sp_thread_forget_streams(thread);
    sp_error_owner_select(task ? &task->errors : NULL);
}

static void leave_task(sp_thread_state *thread) {
    streampol_task *task = thread->task;
    switch_to(thread, task->outer);
    sp_task_suspend(task);
}

/* A key's destructor does not run when the process exits, so this never meets a driver in teardown. */
static void end_thread(void *state) {
    sp_thread_state *thread = state;
    while (thread->task)
        leave_task(thread);
    sp_thread_forget_streams(thread);
    sp_scope_stack_unwind(&thread->scopes, true);
    sp_pool_return(&thread->leases);
    /* Another library's destructor may yet call us, and then this one must run again. */
    sp_thread_forget_streams(thread);
    thread->is_watched = false;
}

static void continue_in_child(void) {
    sp_pool_forget_other_threads(&sp_this_thread.leases);
    sp_host_order_forget();
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    start_error = sp_on_fork(NULL, NULL, continue_in_child);
}

static void start(void) {
    if (start_error == 0)
        start_error = pthread_key_create(&exit_key, end_thread);
}

streampol_status sp_thread_watch(sp_thread_state *thread) {
    if (thread->is_watched)
        return STREAMPOL_OK;
    pthread_once(&started, start);
    int code = start_error ? start_error : pthread_setspecific(exit_key, thread);
    if (code != 0)
        return SP_FAIL_SYSTEM("watch for the end of this thread", code);
    thread->is_watched = true;
    return STREAMPOL_OK;
}

streampol_status streampol_task_enter(streampol_task *task) {
    SP_REQUIRE(task);
    sp_thread_state *thread = &sp_this_thread;
    SP_TRY(sp_thread_watch(thread));
    SP_TRY(sp_task_resume(task));
    task->outer = thread->task;
    switch_to(thread, task);
    return STREAMPOL_OK;
}

streampol_status streampol_task_leave(streampol_task *task) {
    SP_REQUIRE(task);
    sp_thread_state *thread = &sp_this_thread;
    if (thread->task != task)
        return SP_FAIL(STREAMPOL_ERROR_STATE, "cannot leave the task: %s",
                       thread->task ? "another is the innermost on this thread" : "none runs on this thread");
    leave_task(thread);
    return STREAMPOL_OK;
}

streampol_task *streampol_current_task(void) {
    return sp_this_thread.task;
}
