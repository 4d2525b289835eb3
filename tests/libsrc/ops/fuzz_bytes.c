/* The libFuzzer target for saved accumulators. test_bytes.py builds and runs it. */
#include <stdlib.h>
#include <string.h>

#include "backend/host/host.h"

/* NOLINTNEXTLINE(misc-use-internal-linkage): libFuzzer calls this, and has no C header to declare it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* In place of the host's streams, of which the reader uses none. */
streampol_status sp_host_queue_or_run(streampol_stream *stream, sp_job_fn run, void *data, size_t size) {
    if (stream || size == 0)
        abort();
    run(data);
    return STREAMPOL_OK;
}

void streampol_event_release(streampol_event *event) {
    if (event)
        abort();
}

static void try_to_read(const uint8_t *data, size_t size) {
    streampol_accumulator *accumulator = NULL;
    size_t own_size = size;
    const streampol_status status = streampol_accumulator_from_bytes(data, size, &accumulator);
    if (status == STREAMPOL_OK)
        (void)streampol_accumulator_to_bytes(accumulator, NULL, 0, &own_size);
    else if (status != STREAMPOL_ERROR_VALUE || accumulator ||
             !strstr(streampol_last_error(), "saved accumulator"))
        abort();
    if (own_size != size)
        abort();
    streampol_accumulator_destroy(accumulator);
}

/* It also tries the input with a good checksum, which no mutation would find. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_to_read(data, size);
    uint8_t *sealed = size >= 4 ? malloc(size) : NULL;
    if (!sealed)
        return 0;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size - 4; i++) {
        crc ^= sealed[i] = data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (0xedb88320U * (crc & 1));
    }
    for (size_t i = 0; i < 4; i++)
        sealed[size - 4 + i] = (uint8_t)(~crc >> (8 * i));
    try_to_read(sealed, size);
    free(sealed);
    return 0;
}
