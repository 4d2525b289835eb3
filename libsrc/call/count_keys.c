#include "call/count_keys.h"

#include <inttypes.h>

#include "backend/backend.h"
#include "base/error.h"

/* More results than both of these would be nearly all empty, and might fill the memory. */
enum { MOST_UNASKED_RESULTS = 1 << 28, MOST_KEYS_FOR_A_ROW = 16 };

/* An accumulator's state is the one kind of memory that a back end lends and reads back. */
static streampol_status find_on_gpu(const streampol_array *keys, streampol_array *out,
                                    streampol_stream *stream, uint64_t *largest) {
    const sp_states_backend *memory = stream->backend->states;
    int64_t words[SP_EXACT_WORDS] = {0};
    SP_TRY(memory->create(stream, 1, (int64_t **)&out->data));
    streampol_status status = streampol_reduce_into(keys, out, STREAMPOL_OP_MAX, NULL, stream);
    const streampol_status waited = stream->backend->stream_synchronize(stream);
    status = status != STREAMPOL_OK ? status : waited;
    if (status == STREAMPOL_OK)
        status = memory->download(stream->device.device_id, words, out->data, 1);
    memory->destroy(stream->device.device_id, out->data, NULL);
    *largest = (uint64_t)words[0];
    return status;
}

streampol_status sp_count_keys(const streampol_array *keys, int64_t row_items, streampol_stream *stream,
                               int64_t *count) {
    const bool is_signed = keys->dtype.code == STREAMPOL_DTYPE_INT;
    const int64_t rows = keys->shape[0];
    uint64_t largest = 0;
    streampol_array out = {.data = &largest,
                           .device = keys->device,
                           .dtype = sp_types[is_signed ? SP_TYPE_I64 : SP_TYPE_U64].dtype};
    if (rows > 0)
        SP_TRY(stream ? find_on_gpu(keys, &out, stream, &largest)
                      : streampol_reduce_into(keys, &out, STREAMPOL_OP_MAX, NULL, NULL));
    if (rows == 0 || (is_signed && largest > INT64_MAX)) { /* all are negative */
        *count = 0;
        return STREAMPOL_OK;
    }
    if ((double)largest * (double)(row_items > 1 ? row_items : 1) >= MOST_UNASKED_RESULTS &&
        largest / MOST_KEYS_FOR_A_ROW >= (uint64_t)rows)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "the largest of %" PRId64 " keys is %" PRIu64
                       ", and a result has a row for each key up to that: number sparse ids with "
                       "Groups.from_ids (in C, streampol_number_ids), or give num_keys",
                       rows, largest);
    *count = (int64_t)largest + 1;
    return STREAMPOL_OK;
}
