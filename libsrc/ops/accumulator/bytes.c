/* A saved accumulator. docs/exact.md publishes the format, and every later release reads format 1. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/error.h"
#include "ops/accumulator/shards.h"

static const unsigned char magic[] = {0x89, 'S', 'P', 'A', 'C', 'C', '\r', '\n'};

enum {
    FORMAT = 1,
    FORMAT_AT = sizeof magic,
    NDIM_AT = FORMAT_AT + 4,
    SHAPE_AT = NDIM_AT + 4,
    WORD_BYTES = 8,
    CHECKSUM_BYTES = 4
};

/* These two are little-endian. */
static unsigned char *put(unsigned char *to, uint64_t value, int size) {
    for (int i = 0; i < size; i++)
        *to++ = (unsigned char)(value >> (8 * i));
    return to;
}

static uint64_t get(const unsigned char *from, int size) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value |= (uint64_t)from[i] << (8 * i);
    return value;
}

static size_t words_of(const streampol_accumulator *accumulator) {
    return (size_t)accumulator->count * SP_EXACT_WORDS;
}

static size_t size_of(const streampol_accumulator *accumulator) {
    return SHAPE_AT + (((size_t)accumulator->ndim + words_of(accumulator)) * WORD_BYTES) + CHECKSUM_BYTES;
}

typedef struct host_state {
    int64_t shape[STREAMPOL_MAX_DIMS];
    streampol_array array;
} host_state;

/* `state->array.data` is to be freed. */
static streampol_status allocate_state(const streampol_accumulator *accumulator, host_state *state) {
    memcpy(state->shape, accumulator->shape, sizeof state->shape);
    state->shape[accumulator->ndim] = SP_EXACT_WORDS;
    state->array = (streampol_array){.data = calloc(words_of(accumulator) + 1, WORD_BYTES),
                                     .device = {STREAMPOL_DEVICE_CPU, 0},
                                     .ndim = accumulator->ndim + 1,
                                     .dtype = {STREAMPOL_DTYPE_INT, 64, 1},
                                     .shape = state->shape};
    return state->array.data ? STREAMPOL_OK : SP_FAIL_MEMORY("an accumulator's state");
}

static void write_bytes(const streampol_accumulator *accumulator, const uint64_t *words,
                        unsigned char *bytes) {
    memcpy(bytes, magic, sizeof magic);
    unsigned char *next = put(put(bytes + FORMAT_AT, FORMAT, 4), (uint64_t)accumulator->ndim, 4);
    for (int axis = 0; axis < accumulator->ndim; axis++)
        next = put(next, (uint64_t)accumulator->shape[axis], WORD_BYTES);
    for (size_t i = 0; i < words_of(accumulator); i++)
        next = put(next, words[i], WORD_BYTES);
    put(next, sp_checksum(bytes, (size_t)(next - bytes)), CHECKSUM_BYTES);
}

streampol_status streampol_accumulator_to_bytes(streampol_accumulator *accumulator, void *bytes,
                                                size_t capacity, size_t *size) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(size);
    if (bytes && capacity < size_of(accumulator))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the accumulator takes %zu bytes, and there is room for %zu",
                       size_of(accumulator), capacity);
    if (bytes) {
        host_state state;
        SP_TRY(allocate_state(accumulator, &state));
        const streampol_status status = streampol_accumulator_get_state(accumulator, &state.array, NULL);
        if (status == STREAMPOL_OK)
            write_bytes(accumulator, state.array.data, bytes);
        free(state.array.data);
        SP_TRY(status);
    }
    *size = size_of(accumulator);
    return STREAMPOL_OK;
}

static streampol_status refuse_size(size_t size, size_t wanted, const char *wanted_is) {
    return SP_FAIL(STREAMPOL_ERROR_VALUE,
                   "the saved accumulator is %s or damaged: it has %zu bytes, and should have %s%zu",
                   size < wanted ? "cut short" : "too long", size, wanted_is, wanted);
}

static streampol_status read_header(const unsigned char *bytes, size_t size, streampol_accumulator **made) {
    if (size > 0 && memcmp(bytes, magic, size < sizeof magic ? size : sizeof magic) != 0)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "these bytes are not a saved accumulator: they start otherwise");
    if (size < SHAPE_AT)
        return refuse_size(size, SHAPE_AT + CHECKSUM_BYTES, "at least ");
    const uint64_t format = get(bytes + FORMAT_AT, 4);
    if (format > FORMAT)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the saved accumulator has format %" PRIu64
                       ", and this streampol reads up to format %d: it needs a newer one, or is damaged",
                       format, FORMAT);
    const uint64_t ndim = get(bytes + NDIM_AT, 4);
    if (format == 0 || ndim >= STREAMPOL_MAX_DIMS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the saved accumulator is damaged: it has format %" PRIu64 " and %" PRIu64
                       " dimensions",
                       format, ndim);
    if (size < SHAPE_AT + (ndim * WORD_BYTES))
        return refuse_size(size, SHAPE_AT + (ndim * WORD_BYTES) + CHECKSUM_BYTES, "at least ");
    int64_t shape[STREAMPOL_MAX_DIMS];
    for (size_t axis = 0; axis < ndim; axis++)
        shape[axis] = (int64_t)get(bytes + SHAPE_AT + (axis * WORD_BYTES), WORD_BYTES);
    const streampol_status status = streampol_accumulator_create(shape, ndim, made);
    return status == STREAMPOL_ERROR_VALUE
               ? SP_FAIL(status, "the saved accumulator is damaged: %s", streampol_last_error())
               : status;
}

static streampol_status read_states(const unsigned char *bytes, size_t size, streampol_accumulator *made) {
    if (size != size_of(made))
        return refuse_size(size, size_of(made), "");
    if (get(bytes + size - CHECKSUM_BYTES, CHECKSUM_BYTES) != sp_checksum(bytes, size - CHECKSUM_BYTES))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the saved accumulator is damaged: its checksum does not match");
    host_state state;
    SP_TRY(allocate_state(made, &state));
    uint64_t *words = state.array.data;
    for (size_t i = 0; i < words_of(made); i++)
        words[i] = get(bytes + SHAPE_AT + (((size_t)made->ndim + i) * WORD_BYTES), WORD_BYTES);
    /* Nothing else knows the new accumulator, so this has no stream to wait for. */
    sp_shard *shard;
    streampol_status status = sp_shard_enter(made, (sp_site){state.array.device, NULL}, &shard);
    if (status == STREAMPOL_OK && made->count > 0)
        status = shard->backend->merge(NULL, shard->states, state.array.data, made->count);
    free(words);
    return status;
}

streampol_status streampol_accumulator_from_bytes(const void *bytes, size_t size,
                                                  streampol_accumulator **accumulator) {
    SP_REQUIRE(accumulator);
    if (size > 0)
        SP_REQUIRE(bytes);
    streampol_accumulator *made;
    SP_TRY(read_header(bytes, size, &made));
    const streampol_status status = read_states(bytes, size, made);
    if (status == STREAMPOL_OK)
        *accumulator = made;
    else
        streampol_accumulator_destroy(made);
    return status;
}
