#include "policy/task.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "policy/handoff.h"
#include "policy/ptds.h"

streampol_status streampol_task_create(streampol_task **task) {
    SP_REQUIRE(task);
    streampol_task *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a task");
    *made = (streampol_task){.references = 1, .scopes = {.has_lock = true, .lock = sp_lock_for_task()}};
    const streampol_status status = sp_handoff_inherit(&made->scopes);
    if (status == STREAMPOL_OK)
        *task = made;
    else
        free(made);
    return status;
}

streampol_task *streampol_task_retain(streampol_task *task) {
    if (task)
        sp_ref(&task->references);
    return task;
}

static streampol_status move_to_this_thread(streampol_task *task) {
    uint64_t thread = sp_ptds_thread();
    if (task->last_thread != thread) {
        SP_TRY(sp_ptds_follow(&task->scopes));
        task->last_thread = thread;
    }
    return STREAMPOL_OK;
}

void streampol_task_release(streampol_task *task) {
    if (!task || !sp_unref(&task->references))
        return;
    bool has_moved = move_to_this_thread(task) == STREAMPOL_OK;
    if (!has_moved)
        SP_LOG(WARNING, "a task's open scopes end unordered: %s", streampol_last_error());
    sp_scope_stack_unwind(&task->scopes, has_moved);
    sp_pool_return(&task->leases);
    sp_error_owner_release(task->errors);
    free(task);
}

static streampol_status claim(streampol_task *task) {
    if (atomic_exchange_explicit(&task->is_running, true, memory_order_acquire))
        return SP_FAIL(STREAMPOL_ERROR_STATE,
                       "the task is running already: leave it before entering it again");
    return STREAMPOL_OK;
}

streampol_status streampol_task_share_errors(streampol_task *task) {
    SP_REQUIRE(task);
    SP_TRY(claim(task));
    const streampol_status status = sp_error_owner_share(&task->errors);
    atomic_store_explicit(&task->is_running, false, memory_order_release);
    return status;
}

streampol_status sp_task_resume(streampol_task *task) {
    SP_TRY(claim(task));
    streampol_status status = move_to_this_thread(task);
    if (status == STREAMPOL_OK)
        sp_ref(&task->references);
    else
        atomic_store_explicit(&task->is_running, false, memory_order_release);
    return status;
}

void sp_task_suspend(streampol_task *task) {
    sp_ptds_suspend(&task->scopes);
    atomic_store_explicit(&task->is_running, false, memory_order_release);
    streampol_task_release(task);
}
