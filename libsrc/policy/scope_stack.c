#include "policy/scope_stack.h"

#include <stdlib.h>

#include "base/log.h"
#include "policy/stream_kind.h"

static void set_innermost(sp_scope_stack *stack, streampol_scope *scope) {
    if (stack->has_lock)
        sp_lock(stack->lock);
    stack->innermost = scope;
    if (stack->has_lock)
        sp_unlock(stack->lock);
}

const streampol_scope *sp_scope_stack_find(const sp_scope_stack *stack, streampol_device device) {
    const streampol_scope *scope = stack->innermost;
    while (scope && !sp_device_equal(scope->stream->device, device))
        scope = scope->outer;
    return scope;
}

void sp_scope_stack_push(sp_scope_stack *stack, streampol_scope *scope) {
    streampol_stream_retain(scope->stream);
    for (size_t at = 0; at < scope->num_callers; at++)
        streampol_stream_retain(scope->callers[at]);
    scope->outer = stack->innermost;
    set_innermost(stack, scope);
}

/* A capture may have begun or ended inside the scope, and a wait across its edge would destroy it. */
static streampol_status order_caller(streampol_stream *caller, const streampol_scope *scope) {
    bool is_caller_capturing, is_capturing;
    SP_TRY(sp_stream_is_capturing(caller, &is_caller_capturing));
    SP_TRY(sp_stream_is_capturing(scope->stream, &is_capturing));
    if (is_caller_capturing != is_capturing || (sp_stream_is_legacy(caller) && !sp_stream_is_usable(caller)))
        return STREAMPOL_OK;
    return streampol_stream_wait_stream(caller, scope->stream);
}

/* One failure does not stop the other waits. The last is the one reported. */
static streampol_status order_later_work(const streampol_scope *scope) {
    streampol_status status = sp_host_order_close(scope->stream, &scope->order);
    for (size_t at = 0; at < scope->num_callers; at++) {
        streampol_status ordered = order_caller(scope->callers[at], scope);
        if (ordered != STREAMPOL_OK)
            status = ordered;
    }
    return status;
}

static streampol_status end_innermost(sp_scope_stack *stack, bool should_order) {
    streampol_scope *scope = stack->innermost;
    set_innermost(stack, scope->outer);
    streampol_status status =
        should_order ? order_later_work(scope) : sp_host_order_close(NULL, &scope->order);
    for (size_t at = 0; at < scope->num_callers; at++)
        streampol_stream_release(scope->callers[at]);
    streampol_event_release(scope->ptds_tail);
    streampol_stream_release(scope->stream);
    free(scope);
    return status;
}

streampol_status sp_scope_stack_pop(sp_scope_stack *stack) {
    return end_innermost(stack, true);
}

streampol_status sp_scope_stack_note_used(sp_scope_stack *stack, streampol_stream *stream) {
    for (const sp_used_stream *each = stack->used; each; each = each->next)
        if (each->stream == stream)
            return STREAMPOL_OK;
    sp_used_stream *added = malloc(sizeof *added);
    if (!added)
        return SP_FAIL_MEMORY("a stream lease");
    *added = (sp_used_stream){stack->used, stream};
    stack->used = added;
    return STREAMPOL_OK;
}

streampol_status sp_scope_stack_publish(const sp_scope_stack *stack) {
    for (const sp_used_stream *each = stack->used; each; each = each->next)
        SP_TRY(sp_host_order_publish(each->stream));
    return STREAMPOL_OK;
}

void sp_scope_stack_unwind(sp_scope_stack *stack, bool should_order) {
    while (stack->innermost)
        if (end_innermost(stack, should_order) != STREAMPOL_OK)
            SP_LOG(WARNING, "a scope that was left open ended unordered: %s", streampol_last_error());
    if (sp_scope_stack_publish(stack) != STREAMPOL_OK)
        SP_LOG(WARNING, "a thread or task ended unordered: %s", streampol_last_error());
    for (sp_used_stream *each = atomic_exchange(&stack->used, NULL), *next; each; each = next) {
        next = each->next;
        free(each);
    }
    streampol_handoff_destroy(stack->inherited);
    stack->inherited = NULL;
}
