#include "policy/current.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/writer.h"
#include "config/config.h"
#include "policy/default_streams.h"
#include "policy/handoff.h"
#include "policy/marks.h"
#include "policy/ptds.h"
#include "policy/stream_kind.h"

/* The policy's answer, with what it takes to explain it. */
typedef struct policy_choice {
    streampol_policy policy;
    const sp_lease *lease; /* NULL under the single policy */
    streampol_stream *stream;
} policy_choice;

static streampol_status choose(streampol_policy policy, sp_thread_state *thread, streampol_task *task,
                               streampol_device device, policy_choice *choice) {
    *choice = (policy_choice){.policy = policy};
    if (policy == STREAMPOL_POLICY_SINGLE)
        return sp_pool_first_stream(device, &choice->stream);
    if (policy == STREAMPOL_POLICY_PER_TASK && task) {
        SP_TRY(sp_pool_lease(&task->leases, SP_HOLDER_TASK, device, &choice->lease));
    } else {
        SP_TRY(sp_thread_watch(thread));
        SP_TRY(sp_pool_lease(&thread->leases, SP_HOLDER_THREAD, device, &choice->lease));
    }
    choice->stream = choice->lease->stream;
    return STREAMPOL_OK;
}

static uint64_t bit_of(streampol_device gpu) {
    return UINT64_C(1) << gpu.device_id;
}

/* Puts `next` after `last` and ends the turn of `last`. During a capture that is put off. */
static streampol_status end_turn(uint64_t *turns, streampol_stream *last, streampol_stream *next) {
    bool is_last_capturing, is_next_capturing;
    SP_TRY(sp_stream_is_capturing(last, &is_last_capturing));
    SP_TRY(sp_stream_is_capturing(next, &is_next_capturing));
    if (!is_last_capturing && !is_next_capturing) {
        SP_TRY(streampol_stream_wait_stream(next, last));
        *turns &= ~bit_of(last->device);
    }
    return STREAMPOL_OK;
}

static streampol_status begin_policy_turn(sp_thread_state *thread, streampol_stream *stream) {
    if (thread->ptds_turns & bit_of(stream->device)) {
        streampol_stream *ptds;
        SP_TRY(sp_default_stream(stream->device, SP_PTDS_HANDLE, &ptds));
        SP_TRY(end_turn(&thread->ptds_turns, ptds, stream));
    }
    thread->policy_turns |= bit_of(stream->device);
    return STREAMPOL_OK;
}

streampol_status sp_begin_ptds_turn(sp_thread_state *thread, streampol_stream *ptds) {
    if (thread->policy_turns & bit_of(ptds->device)) {
        policy_choice choice;
        SP_TRY(choose(streampol_get_policy(), thread, NULL, ptds->device, &choice));
        SP_TRY(end_turn(&thread->policy_turns, choice.stream, ptds));
    }
    thread->ptds_turns |= bit_of(ptds->device);
    return STREAMPOL_OK;
}

streampol_status sp_policy_stream(sp_thread_state *thread, streampol_task *task, streampol_device device,
                                  streampol_stream **stream) {
    policy_choice choice;
    SP_TRY(sp_config_require());
    SP_TRY(choose((streampol_policy)sp_config_value(SP_SETTING_POLICY), thread, task, device, &choice));
    if (!task && device.device_type == STREAMPOL_DEVICE_CUDA)
        SP_TRY(begin_policy_turn(thread, choice.stream));
    *stream = choice.stream;
    return STREAMPOL_OK;
}

streampol_status sp_thread_stream(sp_thread_state *thread, streampol_device device,
                                  streampol_stream **stream) {
    policy_choice choice;
    SP_TRY(sp_config_require());
    SP_TRY(choose(STREAMPOL_POLICY_PER_THREAD, thread, NULL, device, &choice));
    *stream = choice.stream;
    return STREAMPOL_OK;
}

/* Never 0, and only grows. While it keeps the value that it had beforehand, a stream that was current
 * still is, with nothing new to wait for. */
static uint64_t read_generation(void) {
    return sp_config_generation + sp_marks_added;
}

static struct sp_remembered_stream *memory_for(sp_thread_state *thread, streampol_device device) {
    return &thread->remembered[((uint32_t)device.device_type + (uint32_t)device.device_id) %
                               SP_REMEMBERED_STREAMS];
}

/* Out of line, so that the warm path stays a few instructions. */
__attribute__((noinline)) static streampol_status find_current_stream(streampol_device device,
                                                                      streampol_stream **stream) {
    if (!stream)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "streampol_current_stream: `stream` is NULL");
    streampol_device resolved;
    SP_TRY(sp_device_resolve(device, &resolved));
    SP_TRY(sp_config_require());

    uint64_t generation = read_generation();
    sp_thread_state *thread = &sp_this_thread;
    sp_scope_stack *scopes = sp_thread_scopes(thread);
    const streampol_scope *scope = sp_scope_stack_find(scopes, resolved);
    streampol_stream *found = scope ? scope->stream : NULL;
    if (!scope) {
        SP_TRY(sp_thread_watch(thread));
        SP_TRY(sp_policy_stream(thread, thread->task, resolved, &found));
        SP_TRY(sp_scope_stack_note_used(scopes, found));
        SP_TRY(sp_handoff_follow(scopes, found));
    }
    SP_TRY(sp_host_order_catch_up(found, false));
    /* A stream that is capturing has yet to catch up. */
    if (!sp_host_order_is_on() || sp_stream_is_usable(found))
        *memory_for(thread, device) = (struct sp_remembered_stream){device, generation, found};
    *stream = found;
    return STREAMPOL_OK;
}

streampol_status streampol_current_stream(streampol_device device, streampol_stream **stream) {
    const struct sp_remembered_stream *memory = memory_for(&sp_this_thread, device);
    uint64_t generation = read_generation();
    if (__builtin_expect(
            memory->generation != generation || !sp_device_equal(memory->device, device) || !stream, 0))
        return find_current_stream(device, stream);
    *stream = memory->stream;
    return STREAMPOL_OK;
}

/* Unless the policy is per-task, the task's work is on another thread's stream than the worker's `stream`. */
static streampol_status follow_task(const streampol_task *task, streampol_stream *stream) {
    if (!sp_host_order_is_on() || !sp_stream_is_usable(stream))
        return STREAMPOL_OK;
    for (const sp_used_stream *each = task->scopes.used; each; each = each->next)
        if (sp_device_equal(each->stream->device, stream->device) && sp_stream_is_busy(each->stream))
            SP_TRY(streampol_stream_wait_stream(stream, each->stream));
    SP_TRY(sp_handoff_follow(&task->scopes, stream));
    return sp_host_order_catch_up(stream, false);
}

streampol_status streampol_task_get_stream(streampol_task *task, streampol_device device,
                                           streampol_stream **stream) {
    SP_REQUIRE(task);
    SP_REQUIRE(stream);
    SP_TRY(sp_device_resolve(device, &device));

    sp_lock(task->scopes.lock);
    const streampol_scope *scope = sp_scope_stack_find(&task->scopes, device);
    streampol_stream *found = scope ? streampol_stream_retain(scope->stream) : NULL;
    sp_unlock(task->scopes.lock);

    if (!found) {
        SP_TRY(sp_policy_stream(&sp_this_thread, task, device, &found));
        SP_TRY(follow_task(task, found));
        streampol_stream_retain(found);
    } else if (sp_stream_is_ptds(found) && task->last_thread != sp_ptds_thread()) {
        streampol_stream_release(found);
        return SP_FAIL(
            STREAMPOL_ERROR_STATE,
            "the task's scope on %s uses the per-thread default stream of another thread, which this "
            "thread cannot reach: use a scope on the policy's stream instead",
            sp_device_label(device).text);
    }
    *stream = found;
    return STREAMPOL_OK;
}

static void explain_scope(const streampol_scope *scope, bool is_in_task, sp_writer *text) {
    static const char *const reasons[] = {
        [SP_SCOPE_GIVEN] = "was given this stream",
        [SP_SCOPE_POLICY] = "took it from the policy",
        [SP_SCOPE_PTDS] = "asked for the per-thread default stream",
        [SP_SCOPE_RESPECTED] = "respects its caller's stream",
        [SP_SCOPE_CAPTURED] = "stays on its caller's stream, which was capturing a CUDA graph",
    };
    sp_write(text, "stream %" PRIu64 " on %s: the innermost scope of this %s, which %s",
             streampol_stream_id(scope->stream), sp_device_label(scope->stream->device).text,
             is_in_task ? "task" : "thread", reasons[scope->reason]);
}

static streampol_status explain_policy(const policy_choice *choice, sp_writer *text) {
    char origin[SP_ERROR_CAPACITY], holding[128] = "slot 0 to the whole process";
    SP_TRY(streampol_config_origin("policy", origin, sizeof origin, NULL));
    const sp_lease *lease = choice->lease;
    if (lease) {
        const char *holder = lease->holder == SP_HOLDER_TASK ? "task" : "thread";
        long others = sp_pool_count_holders(lease) - 1;
        if (others)
            (void)snprintf(holding, sizeof holding, "slot %d to this %s, shared with %ld more", lease->number,
                           holder, others);
        else
            (void)snprintf(holding, sizeof holding, "slot %d to this %s alone", lease->number, holder);
    }
    sp_write(text, "stream %" PRIu64 " on %s: no scope is open, and the %s policy (%s) gives %s",
             streampol_stream_id(choice->stream), sp_device_label(choice->stream->device).text,
             sp_setting_rules[SP_SETTING_POLICY].words[choice->policy], origin, holding);
    return STREAMPOL_OK;
}

streampol_status streampol_explain_stream(streampol_device device, char *text, size_t capacity,
                                          size_t *size) {
    sp_writer writer;
    SP_TRY(sp_writer_open(text, capacity, &writer));
    SP_TRY(sp_device_resolve(device, &device));
    SP_TRY(sp_config_require());
    sp_thread_state *thread = &sp_this_thread;
    const streampol_scope *scope = sp_scope_stack_find(sp_thread_scopes(thread), device);
    if (scope) {
        explain_scope(scope, thread->task != NULL, &writer);
    } else {
        policy_choice choice;
        SP_TRY(choose(streampol_get_policy(), thread, thread->task, device, &choice));
        SP_TRY(explain_policy(&choice, &writer));
    }
    sp_writer_close(&writer, size);
    return STREAMPOL_OK;
}
