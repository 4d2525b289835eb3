/* What the policy knows about this thread: the task that it runs, its own scopes and its leases. */
#ifndef SP_POLICY_THREAD_STATE_H
#define SP_POLICY_THREAD_STATE_H

#include "policy/task.h"

/* Enough for the host and seven GPUs to have an entry each. A power of two. */
enum { SP_REMEMBERED_STREAMS = 8 };

typedef struct sp_thread_state {
    /* Recent answers of streampol_current_stream. Each holds until a setting changes or a mark is added. */
    struct sp_remembered_stream {
        streampol_device device;
        uint64_t generation;
        streampol_stream *stream;
    } remembered[SP_REMEMBERED_STREAMS];
    streampol_task *task; /* the innermost that runs here, or NULL */
    sp_scope_stack scopes;
    sp_leases leases;
    /* A bit for each GPU where the policy's stream, or handle 2, has been handed to this thread since the
     * other last waited for it. See sp_begin_ptds_turn. */
    uint64_t policy_turns, ptds_turns;
    bool is_watched;
} sp_thread_state;

/* Plain dynamic TLS: the initial-exec model could make dlopen fail. */
extern _Thread_local sp_thread_state sp_this_thread __attribute__((visibility("hidden")));

/* Call before giving the thread anything to hold, so that it is given back when the thread ends. */
streampol_status sp_thread_watch(sp_thread_state *thread);

/* The running task's scopes, else the thread's. */
static inline sp_scope_stack *sp_thread_scopes(sp_thread_state *thread) {
    return thread->task ? &thread->task->scopes : &thread->scopes;
}

/* Call whenever a task or a scope may change which stream is current. */
static inline void sp_thread_forget_streams(sp_thread_state *thread) {
    for (int entry = 0; entry < SP_REMEMBERED_STREAMS; entry++)
        thread->remembered[entry].generation = 0;
}

#endif
