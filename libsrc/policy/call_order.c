#include "policy/call_order.h"

#include "policy/handoff.h"
#include "policy/stream_kind.h"
#include "policy/thread_state.h"

static bool counts_as_scope(const streampol_stream *stream) {
    if (!stream->is_pooled)
        return false;
    const streampol_scope *scope = sp_thread_scopes(&sp_this_thread)->innermost;
    while (scope && !sp_stream_equal(scope->stream, stream))
        scope = scope->outer;
    return !scope;
}

streampol_status sp_call_order_begin(streampol_stream *stream) {
    /* Blocking streams are in order with it, and a wait there would hold up all of them. */
    if (sp_stream_is_legacy(stream))
        return STREAMPOL_OK;
    SP_TRY(sp_handoff_follow(sp_thread_scopes(&sp_this_thread), stream));
    return sp_host_order_catch_up(stream, counts_as_scope(stream));
}

streampol_status sp_call_order_end(streampol_stream *stream, streampol_status status) {
    /* The work is queued, so this is no time to fail. Without a mark, waiting is what keeps the order. */
    if (status == STREAMPOL_OK && counts_as_scope(stream) && sp_host_order_publish(stream) != STREAMPOL_OK)
        (void)stream->backend->stream_synchronize(stream);
    return status;
}
