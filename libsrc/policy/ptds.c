#include "policy/ptds.h"

#include "policy/stream_kind.h"

uint64_t sp_ptds_thread(void) {
    static _Atomic uint64_t threads_seen;
    static _Thread_local uint64_t this_thread;
    if (!this_thread)
        this_thread = ++threads_seen;
    return this_thread;
}

/* The first scope from `scope` outwards that is on handle 2 of a GPU not yet in the set `seen`. */
static streampol_scope *next_on_ptds(streampol_scope *scope, uint64_t *seen) {
    _Static_assert(SP_MAX_CUDA_DEVICES <= 64, "each GPU needs a bit");
    for (; scope; scope = scope->outer) {
        uint64_t gpu = UINT64_C(1) << scope->stream->device.device_id;
        if (sp_stream_is_ptds(scope->stream) && !(*seen & gpu)) {
            *seen |= gpu;
            return scope;
        }
    }
    return NULL;
}

void sp_ptds_suspend(sp_scope_stack *scopes) {
    uint64_t seen = 0;
    for (streampol_scope *scope = next_on_ptds(scopes->innermost, &seen); scope;
         scope = next_on_ptds(scope->outer, &seen)) {
        streampol_event_release(scope->ptds_tail);
        scope->ptds_tail = NULL;
        bool is_capturing;
        if (sp_stream_is_capturing(scope->stream, &is_capturing) == STREAMPOL_OK && !is_capturing)
            (void)streampol_stream_record(scope->stream, &scope->ptds_tail);
    }
}

streampol_status sp_ptds_follow(const sp_scope_stack *scopes) {
    uint64_t seen = 0;
    for (streampol_scope *scope = next_on_ptds(scopes->innermost, &seen); scope;
         scope = next_on_ptds(scope->outer, &seen)) {
        bool is_capturing;
        SP_TRY(sp_stream_is_capturing(scope->stream, &is_capturing));
        if (is_capturing || !scope->ptds_tail)
            return SP_FAIL(
                STREAMPOL_ERROR_STATE,
                "the task has a scope open on the per-thread default stream of %s, and cannot move "
                "to this thread: %s",
                sp_device_label(scope->stream->device).text,
                is_capturing ? "that stream is capturing here"
                             : "that stream was capturing, or had failed, on its last thread");
        SP_TRY(streampol_stream_wait_event(scope->stream, scope->ptds_tail));
    }
    return STREAMPOL_OK;
}
