/* Opening a scope: which stream it gets, and what that stream waits for. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/sized.h"
#include "config/config.h"
#include "policy/current.h"
#include "policy/default_streams.h"
#include "policy/handoff.h"
#include "policy/stream_kind.h"

/* A caller has one stream for each library, so a larger count was never set. */
enum { MAX_CALLER_STREAMS = 1024 };

static streampol_status check_options(const streampol_scope_options *options) {
    if ((unsigned)options->outer > STREAMPOL_OUTER_IGNORE)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "unknown `outer` %d: use STREAMPOL_OUTER_ORDER, _RESPECT or _IGNORE",
                       (int)options->outer);
    if (options->flags & ~(uint32_t)STREAMPOL_SCOPE_PTDS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "unknown scope flags 0x%x", options->flags);
    if (options->stream && (options->flags & STREAMPOL_SCOPE_PTDS))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a scope takes a stream or STREAMPOL_SCOPE_PTDS, not both");
    if (options->num_caller_streams > MAX_CALLER_STREAMS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_caller_streams is %zu; the most is %d",
                       options->num_caller_streams, MAX_CALLER_STREAMS);
    for (size_t at = 0; at < options->num_caller_streams; at++)
        if (!options->caller_streams || !options->caller_streams[at])
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "num_caller_streams is %zu, but caller stream %zu is NULL",
                           options->num_caller_streams, at);
    return STREAMPOL_OK;
}

static streampol_status settle_device(streampol_scope_options *options) {
    if (sp_device_equal(options->device, (streampol_device){0, 0})) {
        if (!options->stream)
            return streampol_current_device(&options->device);
        options->device = options->stream->device;
        return STREAMPOL_OK;
    }
    SP_TRY(sp_device_resolve(options->device, &options->device));
    if (options->stream && !sp_device_equal(options->stream->device, options->device))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the scope is for %s, but its stream is on %s",
                       sp_device_label(options->device).text, sp_device_label(options->stream->device).text);
    return STREAMPOL_OK;
}

static void add_caller(streampol_scope *scope, streampol_device device, streampol_stream *caller) {
    if (sp_stream_is_legacy(caller) || !sp_device_equal(caller->device, device))
        return;
    for (size_t at = 0; at < scope->num_callers; at++)
        if (sp_stream_equal(scope->callers[at], caller))
            return;
    scope->callers[scope->num_callers++] = caller;
}

static void remove_caller(streampol_scope *scope, const streampol_stream *stream) {
    size_t kept = 0;
    for (size_t at = 0; at < scope->num_callers; at++)
        if (!sp_stream_equal(scope->callers[at], stream))
            scope->callers[kept++] = scope->callers[at];
    scope->num_callers = kept;
}

/* If any caller is capturing, drops those that are not: no wait may cross the edge of a capture. */
static streampol_status narrow_to_capture(streampol_scope *scope, bool *is_capturing) {
    size_t kept = 0;
    for (size_t at = 0; at < scope->num_callers; at++) {
        bool is_caller_capturing;
        SP_TRY(sp_stream_is_capturing(scope->callers[at], &is_caller_capturing));
        if (is_caller_capturing)
            scope->callers[kept++] = scope->callers[at];
    }
    *is_capturing = kept > 0;
    if (kept > 0)
        scope->num_callers = kept;
    return STREAMPOL_OK;
}

/* The stream that the options ask for, whatever the caller has. */
static streampol_status take_own_stream(sp_thread_state *thread, const streampol_scope_options *options,
                                        const streampol_scope *enclosing, streampol_scope *scope) {
    if (options->stream) {
        scope->reason = SP_SCOPE_GIVEN;
        scope->stream = options->stream;
        return STREAMPOL_OK;
    }
    if (options->flags & STREAMPOL_SCOPE_PTDS) {
        scope->reason = SP_SCOPE_PTDS;
        if (options->device.device_type == STREAMPOL_DEVICE_CPU)
            return sp_thread_stream(thread, options->device, &scope->stream);
        return sp_default_stream(options->device, SP_PTDS_HANDLE, &scope->stream);
    }
    if (enclosing) {
        scope->reason = enclosing->reason;
        scope->stream = enclosing->stream;
        return STREAMPOL_OK;
    }
    scope->reason = SP_SCOPE_POLICY;
    return sp_policy_stream(thread, thread->task, options->device, &scope->stream);
}

/* For an outermost scope on handle 2, or on the thread's own host stream. A task may be on another thread by
 * the time that it next uses the policy's stream, so it cannot put the waits off as a thread does. */
static streampol_status order_with_policy(sp_thread_state *thread, streampol_scope *scope) {
    if (!thread->task && sp_stream_is_ptds(scope->stream))
        return sp_begin_ptds_turn(thread, scope->stream);
    streampol_stream *stream;
    SP_TRY(sp_policy_stream(thread, thread->task, scope->stream->device, &stream));
    add_caller(scope, stream->device, stream);
    remove_caller(scope, scope->stream);
    return STREAMPOL_OK;
}

/* Sets the scope's stream, and leaves in its callers those that must be ordered with it. */
static streampol_status choose_stream(sp_thread_state *thread, const streampol_scope_options *options,
                                      const streampol_scope *enclosing, streampol_scope *scope) {
    if (options->outer != STREAMPOL_OUTER_IGNORE) {
        for (size_t at = 0; at < options->num_caller_streams; at++)
            add_caller(scope, options->device, options->caller_streams[at]);
        if (enclosing)
            add_caller(scope, options->device, enclosing->stream);
    }

    if (options->outer == STREAMPOL_OUTER_RESPECT && scope->num_callers > 0) {
        bool is_unchanged = enclosing && sp_stream_equal(scope->callers[0], enclosing->stream);
        scope->reason = is_unchanged ? enclosing->reason : SP_SCOPE_RESPECTED;
        scope->stream = is_unchanged ? enclosing->stream : scope->callers[0];
    } else {
        SP_TRY(take_own_stream(thread, options, enclosing, scope));
    }
    remove_caller(scope, scope->stream);
    const bool is_hosts_ptds = options->flags & STREAMPOL_SCOPE_PTDS &&
                               options->device.device_type == STREAMPOL_DEVICE_CPU &&
                               scope->reason != SP_SCOPE_RESPECTED;
    if (!enclosing && options->outer != STREAMPOL_OUTER_IGNORE &&
        (is_hosts_ptds || sp_stream_is_ptds(scope->stream)))
        return order_with_policy(thread, scope);
    return STREAMPOL_OK;
}

/* Only a stream that the caller gave is drawn into a capture: one of the pool's may have other users. */
static streampol_status adapt_to_capture(streampol_scope *scope, bool may_join) {
    bool is_caller_capturing, is_capturing = false;
    SP_TRY(narrow_to_capture(scope, &is_caller_capturing));
    if (!sp_stream_is_legacy(scope->stream))
        SP_TRY(sp_stream_is_capturing(scope->stream, &is_capturing));

    if (is_capturing && !is_caller_capturing) {
        scope->num_callers = 0;
    } else if (is_caller_capturing && !is_capturing && !may_join) {
        scope->reason = SP_SCOPE_CAPTURED;
        scope->stream = scope->callers[0];
        remove_caller(scope, scope->stream);
    } else if (is_caller_capturing && sp_stream_is_legacy(scope->stream)) {
        return SP_FAIL(
            STREAMPOL_ERROR_STATE,
            "the caller's stream is capturing a CUDA graph, which the legacy default stream cannot join");
    }
    return STREAMPOL_OK;
}

/* A scope that stays on a framework's stream draws the other frameworks from the legacy one. */
static streampol_status order_with_legacy(const streampol_scope_options *options, streampol_scope *scope) {
    for (size_t at = 0; at < options->num_caller_streams; at++) {
        streampol_stream *caller = options->caller_streams[at];
        if (sp_stream_is_legacy(caller) && sp_device_equal(caller->device, options->device)) {
            uint32_t traits;
            SP_TRY(streampol_stream_get_traits(scope->stream, &traits));
            if (!(traits & (STREAMPOL_STREAM_BLOCKING | STREAMPOL_STREAM_CAPTURING)) &&
                sp_stream_is_usable(caller))
                scope->callers[scope->num_callers++] = caller;
            break;
        }
    }
    return STREAMPOL_OK;
}

static streampol_status prepare(sp_thread_state *thread, const streampol_scope_options *options,
                                streampol_scope *scope) {
    sp_scope_stack *scopes = sp_thread_scopes(thread);
    const streampol_scope *enclosing = sp_scope_stack_find(scopes, options->device);
    SP_TRY(choose_stream(thread, options, enclosing, scope));
    if (scope->num_callers > 0)
        SP_TRY(adapt_to_capture(scope, scope->stream == options->stream));
    const bool is_part_of_enclosing = enclosing && sp_stream_equal(scope->stream, enclosing->stream);
    if (scope->reason == SP_SCOPE_RESPECTED && !is_part_of_enclosing)
        SP_TRY(order_with_legacy(options, scope));
    for (size_t at = 0; at < scope->num_callers; at++)
        SP_TRY(streampol_stream_wait_stream(scope->stream, scope->callers[at]));
    if (is_part_of_enclosing)
        return sp_host_order_catch_up(scope->stream, true);
    if (scope->stream->is_pooled)
        SP_TRY(sp_scope_stack_note_used(scopes, scope->stream));
    SP_TRY(sp_handoff_follow(scopes, scope->stream));
    const bool replaces_legacy = !enclosing && options->outer != STREAMPOL_OUTER_IGNORE &&
                                 (scope->reason == SP_SCOPE_POLICY || scope->reason == SP_SCOPE_PTDS);
    return sp_host_order_open(scope->stream, replaces_legacy, &scope->order);
}

streampol_status streampol_scope_enter(const streampol_scope_options *options, streampol_scope **scope) {
    SP_REQUIRE(scope);
    streampol_scope_options ours;
    SP_TRY(sp_sized_read("streampol_scope_options", options, &ours, sizeof ours));
    SP_TRY(check_options(&ours));
    SP_TRY(settle_device(&ours));
    SP_TRY(sp_config_require());
    sp_thread_state *thread = &sp_this_thread;
    SP_TRY(sp_thread_watch(thread));

    /* One more for the enclosing scope's, or the policy's. */
    streampol_scope *made = malloc(sizeof *made + (ours.num_caller_streams + 1) * sizeof(streampol_stream *));
    if (!made)
        return SP_FAIL_MEMORY("a scope");
    *made = (streampol_scope){0};
    streampol_status status = prepare(thread, &ours, made);
    if (status != STREAMPOL_OK) {
        free(made);
        return status;
    }
    sp_scope_stack_push(sp_thread_scopes(thread), made);
    sp_thread_forget_streams(thread);
    SP_LOG(DEBUG, "a scope opens on stream %" PRIu64 " of %s, ordered with %zu of its caller's",
           streampol_stream_id(made->stream), sp_device_label(ours.device).text, made->num_callers);
    *scope = made;
    return STREAMPOL_OK;
}

streampol_status streampol_scope_exit(streampol_scope *scope) {
    SP_REQUIRE(scope);
    sp_thread_state *thread = &sp_this_thread;
    sp_scope_stack *scopes = sp_thread_scopes(thread);
    /* Only the address is compared: a scope that has ended already must not be read. */
    if (scopes->innermost != scope)
        return SP_FAIL(STREAMPOL_ERROR_STATE, "cannot end the scope: %s this %s",
                       scopes->innermost ? "it is not the innermost of" : "none is open in",
                       thread->task ? "task" : "thread");
    SP_LOG(DEBUG, "a scope ends on stream %" PRIu64 " of %s", streampol_stream_id(scope->stream),
           sp_device_label(scope->stream->device).text);
    sp_thread_forget_streams(thread);
    return sp_scope_stack_pop(scopes);
}

streampol_stream *streampol_scope_stream(const streampol_scope *scope) {
    return scope ? scope->stream : NULL;
}

streampol_scope *streampol_current_scope(void) {
    return sp_thread_scopes(&sp_this_thread)->innermost;
}
