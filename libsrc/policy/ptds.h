/* CUDA's per-thread default stream. Handle 2 is another stream in each thread, so a task that moves
 * while a scope on it is open changes streams. An event keeps its work in order across the move. */
#ifndef SP_POLICY_PTDS_H
#define SP_POLICY_PTDS_H

#include "policy/scope_stack.h"

/* Tells whose stream handle 2 is here. Never 0, and never reused by a later thread. */
uint64_t sp_ptds_thread(void);

/* As a task leaves this thread: marks the end of its work on handle 2. If that cannot be done the
 * task may still resume here, so the failure is left for sp_ptds_follow to report. */
void sp_ptds_suspend(sp_scope_stack *scopes);

/* As a task arrives from another thread: puts this thread's handle 2 behind those marks. */
streampol_status sp_ptds_follow(const sp_scope_stack *scopes);

#endif
