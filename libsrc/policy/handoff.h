/* What a task inherits from its creator. */
#ifndef SP_POLICY_HANDOFF_H
#define SP_POLICY_HANDOFF_H

#include "policy/scope_stack.h"

/* Sets the `inherited` of a new task's stack. Streams that are capturing or have failed are left out. */
streampol_status sp_handoff_inherit(sp_scope_stack *stack);

/* Puts `stream` after what the owner of `stack` has inherited, unless it is capturing. */
streampol_status sp_handoff_follow(const sp_scope_stack *stack, streampol_stream *stream);

#endif
