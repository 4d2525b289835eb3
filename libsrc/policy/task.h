/* A task: scopes and leases that belong to no one thread. */
#ifndef SP_POLICY_TASK_H
#define SP_POLICY_TASK_H

#include "backend/deferred.h"
#include "base/refcount.h"
#include "policy/pool.h"
#include "policy/scope_stack.h"

struct streampol_task {
    sp_refcount references;
    atomic_bool is_running;
    _Atomic uint64_t last_thread; /* the sp_ptds_thread of the one that runs it, or last did */
    streampol_task *outer;        /* while it runs: the task that it hides on its thread */
    sp_scope_stack scopes;
    sp_leases leases;
    sp_error_owner *errors; /* NULL until it needs one */
};

/* Claims the task for this thread, and takes a reference. */
streampol_status sp_task_resume(streampol_task *task);

/* Gives up the claim and the reference. */
void sp_task_suspend(streampol_task *task);

#endif
