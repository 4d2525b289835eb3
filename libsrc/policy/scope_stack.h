/* The open scopes of one thread or task, and what happens when one ends. */
#ifndef SP_POLICY_SCOPE_STACK_H
#define SP_POLICY_SCOPE_STACK_H

#include <stdbool.h>

#include "policy/host_order.h"
#include "policy/lock.h"
#include "streampol.h"

/* Why a scope has the stream that it has. */
typedef enum sp_scope_reason {
    SP_SCOPE_GIVEN,
    SP_SCOPE_POLICY,
    SP_SCOPE_PTDS,
    SP_SCOPE_RESPECTED,
    SP_SCOPE_CAPTURED
} sp_scope_reason;

struct streampol_scope {
    streampol_scope *outer;
    streampol_stream *stream;
    sp_scope_reason reason;
    sp_host_order order;
    streampol_event *ptds_tail; /* see ptds.h */
    size_t num_callers;
    streampol_stream *callers[]; /* those that wait for `stream` when the scope ends */
};

/* A stream of the policy's that a thread or task has been given, in a scope or outside one. */
typedef struct sp_used_stream {
    struct sp_used_stream *next;
    streampol_stream *stream;
} sp_used_stream;

/* Only the thread that runs its owner changes it. A task's stack is changed under `lock`, so that other
 * threads may read it under that lock. */
typedef struct sp_scope_stack {
    streampol_scope *innermost;
    _Atomic(sp_used_stream *) used; /* it only grows until its owner ends, so any thread may read it */
    streampol_handoff *inherited;   /* a task's, from its creator; constant */
    bool has_lock;
    sp_lock_id lock;
} sp_scope_stack;

/* The innermost scope on the resolved `device`, or NULL. */
const streampol_scope *sp_scope_stack_find(const sp_scope_stack *stack, streampol_device device);

/* Takes over `scope`, which came from malloc, and retains its streams. */
void sp_scope_stack_push(sp_scope_stack *stack, streampol_scope *scope);

/* Ends and frees the innermost scope, even if ordering its streams fails. */
streampol_status sp_scope_stack_pop(sp_scope_stack *stack);

streampol_status sp_scope_stack_note_used(sp_scope_stack *stack, streampol_stream *stream);

/* Puts later work after that on the streams of `used`. */
streampol_status sp_scope_stack_publish(const sp_scope_stack *stack);

/* Ends every scope, publishes the other work and empties the stack. Its owner is ending, and so has no one to
 * report a failure to. */
void sp_scope_stack_unwind(sp_scope_stack *stack, bool should_order);

#endif
