/* Orders a call with the streams on which its operands' libraries use them. */
#include "backend/device.h"
#include "base/error.h"

typedef struct pairing {
    streampol_stream *stream; /* the call's */
    uint32_t traits;          /* of that stream */
    streampol_operand *operand;
} pairing;

static bool is_current(const streampol_operand *operand) {
    return operand->flags & STREAMPOL_OPERAND_CURRENT;
}

/* False where the two need no waits, or CUDA forbids them. */
static bool needs_waits(uint32_t ours, uint32_t theirs, const streampol_operand *operand) {
    if (ours & STREAMPOL_STREAM_LEGACY)
        return !(theirs & STREAMPOL_STREAM_BLOCKING);
    /* An allocator on the legacy stream may give this memory to a call on any other blocking stream, so it
     * needs a real wait. */
    if (theirs & STREAMPOL_STREAM_LEGACY && ours & STREAMPOL_STREAM_BLOCKING && !is_current(operand))
        return false;
    /* A capture cannot wait for work outside it. */
    return !(ours & STREAMPOL_STREAM_CAPTURING) || theirs & STREAMPOL_STREAM_CAPTURING;
}

static streampol_status wait_for_operand(streampol_stream *theirs, void *data) {
    const pairing *pair = data;
    uint32_t traits;
    SP_TRY(streampol_stream_get_traits(theirs, &traits));
    if (!needs_waits(pair->traits, traits, pair->operand))
        return STREAMPOL_OK;
    SP_TRY(streampol_stream_wait_stream(pair->stream, theirs));
    pair->operand->is_joined = 1;
    return STREAMPOL_OK;
}

static streampol_status wait_for_call(streampol_stream *theirs, void *stream) {
    return streampol_stream_wait_stream(theirs, stream);
}

/* The call itself refuses an operand on another device. */
static bool is_on_other_stream(const streampol_stream *stream, const streampol_operand *operand) {
    streampol_device device;
    return operand->stream && stream->handle && operand->stream != stream->handle &&
           sp_device_resolve(operand->device, &device) == STREAMPOL_OK &&
           sp_device_equal(device, stream->device);
}

/* Whether an earlier operand has settled this one's waits. */
static bool is_repeat(const streampol_operand *operands, size_t place) {
    const streampol_operand *operand = &operands[place];
    for (const streampol_operand *earlier = operands; earlier < operand; earlier++)
        if (earlier->stream == operand->stream &&
            (earlier->is_joined ||
             (earlier->flags == operand->flags && sp_device_equal(earlier->device, operand->device))))
            return true;
    return false;
}

streampol_status streampol_operands_begin(streampol_stream *stream, uint32_t flags,
                                          streampol_operand *operands, size_t num_operands, int *must_hold) {
    SP_REQUIRE(stream);
    if (num_operands > 0)
        SP_REQUIRE(operands);
    const bool is_named = flags & STREAMPOL_ORDER_NAMED_STREAM;
    bool has_unknown_flag = flags & ~(uint32_t)STREAMPOL_ORDER_NAMED_STREAM;
    bool has_memory_to_hold = false;
    for (size_t i = 0; i < num_operands; i++) {
        has_unknown_flag |= (operands[i].flags & ~(uint32_t)STREAMPOL_OPERAND_CURRENT) != 0;
        has_memory_to_hold |= !is_current(&operands[i]);
        operands[i].is_joined = 0;
    }
    if (has_unknown_flag)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "a flag of the call or an operand needs a newer streampol than this one");

    /* Most calls have no use for the traits, which cost a question to the driver. */
    pairing pair = {.stream = stream};
    bool has_traits = must_hold && has_memory_to_hold;
    streampol_status status = has_traits ? streampol_stream_get_traits(stream, &pair.traits) : STREAMPOL_OK;
    for (size_t i = 0; i < num_operands && status == STREAMPOL_OK; i++) {
        pair.operand = &operands[i];
        if ((is_named && is_current(pair.operand)) || !is_on_other_stream(stream, pair.operand) ||
            is_repeat(operands, i))
            continue;
        if (!has_traits)
            SP_TRY(streampol_stream_get_traits(stream, &pair.traits));
        has_traits = true;
        status = stream->backend->stream_with_handle(stream, pair.operand->stream, wait_for_operand, &pair);
    }
    if (status != STREAMPOL_OK)
        (void)streampol_operands_end(stream, operands, num_operands);
    else if (must_hold) /* a graph runs at times that only its owner knows, who must keep its arrays alive */
        *must_hold = has_memory_to_hold && !(pair.traits & STREAMPOL_STREAM_CAPTURING);
    return status;
}

streampol_status streampol_operands_end(streampol_stream *stream, streampol_operand *operands,
                                        size_t num_operands) {
    SP_REQUIRE(stream);
    if (num_operands > 0)
        SP_REQUIRE(operands);
    streampol_status last_failure = STREAMPOL_OK;
    for (size_t i = 0; i < num_operands; i++) {
        if (!operands[i].is_joined || !is_on_other_stream(stream, &operands[i]))
            continue;
        operands[i].is_joined = 0;
        const streampol_status status =
            stream->backend->stream_with_handle(stream, operands[i].stream, wait_for_call, stream);
        if (status != STREAMPOL_OK)
            last_failure = status;
    }
    return last_failure;
}
