#include "policy/handoff.h"

#include <stdlib.h>

#include "policy/default_streams.h"
#include "policy/stream_kind.h"
#include "policy/thread_state.h"

/* A list of the events that were pending when it was made. */
struct streampol_handoff {
    streampol_handoff *next;
    streampol_event *event;
    bool is_on_host;
};

void streampol_handoff_destroy(streampol_handoff *handoff) {
    for (streampol_handoff *next; handoff; handoff = next) {
        next = handoff->next;
        streampol_event_release(handoff->event);
        free(handoff);
    }
}

static streampol_status add_event(streampol_handoff **list, streampol_event *event, bool is_on_host) {
    if (!sp_event_is_pending(event))
        return STREAMPOL_OK;
    streampol_handoff *added = malloc(sizeof *added);
    if (!added)
        return SP_FAIL_MEMORY("a hand-off");
    *added = (streampol_handoff){*list, streampol_event_retain(event), is_on_host};
    *list = added;
    return STREAMPOL_OK;
}

/* Even an idle stream gets an event, which on a blocking one also marks the legacy stream's work. */
static streampol_status add_stream(streampol_handoff **list, streampol_stream *stream, bool is_strict) {
    if (!sp_stream_is_usable(stream)) {
        bool is_capturing = false;
        if (is_strict && sp_stream_is_capturing(stream, &is_capturing) == STREAMPOL_OK && is_capturing)
            return SP_FAIL(STREAMPOL_ERROR_STATE,
                           "work that is being captured in a CUDA graph cannot be handed off");
        return STREAMPOL_OK;
    }
    streampol_event *event;
    SP_TRY(streampol_stream_record(stream, &event));
    const streampol_status status = add_event(list, event, sp_stream_is_on_host(stream));
    streampol_event_release(event);
    return status;
}

static streampol_status add_own_work(streampol_handoff **list, bool is_strict) {
    const sp_scope_stack *stack = sp_thread_scopes(&sp_this_thread);
    for (const streampol_handoff *each = stack->inherited; each; each = each->next)
        SP_TRY(add_event(list, each->event, each->is_on_host));
    for (const sp_used_stream *each = stack->used; each; each = each->next)
        SP_TRY(add_stream(list, each->stream, is_strict));
    for (const streampol_scope *scope = stack->innermost; scope; scope = scope->outer)
        if (!scope->stream->is_pooled)
            SP_TRY(add_stream(list, scope->stream, is_strict));
    /* The policy's stream has yet to wait for these. */
    for (uint64_t turns = sp_this_thread.task ? 0 : sp_this_thread.ptds_turns; turns; turns &= turns - 1) {
        streampol_stream *ptds;
        const streampol_device gpu = {STREAMPOL_DEVICE_CUDA, __builtin_ctzll(turns)};
        SP_TRY(sp_default_stream(gpu, SP_PTDS_HANDLE, &ptds));
        SP_TRY(add_stream(list, ptds, is_strict));
    }
    return STREAMPOL_OK;
}

static streampol_status conclude(streampol_status status, streampol_handoff *list,
                                 streampol_handoff **handoff) {
    if (status == STREAMPOL_OK)
        *handoff = list;
    else
        streampol_handoff_destroy(list);
    return status;
}

streampol_status streampol_handoff_create(streampol_stream *const *streams, size_t num_streams,
                                          streampol_handoff **handoff) {
    SP_REQUIRE(handoff);
    for (size_t at = 0; at < num_streams; at++)
        if (!streams || !streams[at])
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_streams is %zu, but stream %zu is NULL", num_streams,
                           at);
    streampol_handoff *list = NULL;
    streampol_status status = add_own_work(&list, true);
    for (size_t at = 0; at < num_streams && status == STREAMPOL_OK; at++)
        status = add_stream(&list, streams[at], true);
    return conclude(status, list, handoff);
}

streampol_status streampol_handoff_wait(const streampol_handoff *handoff, streampol_stream *stream) {
    SP_REQUIRE(stream);
    /* Nothing can run there while a blocking stream captures, and a wait would ruin the capture. */
    if (handoff && sp_stream_is_legacy(stream) && !sp_stream_is_usable(stream))
        return STREAMPOL_OK;
    for (; handoff; handoff = handoff->next)
        if (handoff->is_on_host == sp_stream_is_on_host(stream) && sp_event_is_pending(handoff->event))
            SP_TRY(streampol_stream_wait_event(stream, handoff->event));
    return STREAMPOL_OK;
}

streampol_status sp_handoff_inherit(sp_scope_stack *stack) {
    streampol_handoff *list = NULL;
    const streampol_status status = sp_host_order_is_on() ? add_own_work(&list, false) : STREAMPOL_OK;
    return conclude(status, list, &stack->inherited);
}

streampol_status sp_handoff_follow(const sp_scope_stack *stack, streampol_stream *stream) {
    if (!stack->inherited || !sp_stream_is_usable(stream))
        return STREAMPOL_OK;
    return streampol_handoff_wait(stack->inherited, stream);
}

streampol_status streampol_publish_work(void) {
    return sp_scope_stack_publish(sp_thread_scopes(&sp_this_thread));
}
