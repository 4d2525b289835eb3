#include "policy/default_streams.h"

#include "policy/stream_kind.h"

typedef enum kind { LEGACY, PTDS, RELAY, KINDS } kind;

static streampol_status get(streampol_device gpu, kind which, streampol_stream **stream) {
    static _Atomic(streampol_stream *) streams[SP_MAX_CUDA_DEVICES][KINDS];
    _Atomic(streampol_stream *) *home = &streams[gpu.device_id][which];
    if (!*home) {
        streampol_stream *made, *none = NULL;
        if (which == RELAY)
            SP_TRY(streampol_stream_create(gpu, 0, &made));
        else
            SP_TRY(streampol_stream_wrap(gpu, which == PTDS ? (void *)SP_PTDS_HANDLE : NULL, &made));
        if (!atomic_compare_exchange_strong(home, &none, made))
            streampol_stream_release(made);
    }
    *stream = *home;
    return STREAMPOL_OK;
}

streampol_status sp_default_stream(streampol_device gpu, int handle, streampol_stream **stream) {
    return get(gpu, handle == SP_PTDS_HANDLE ? PTDS : LEGACY, stream);
}

streampol_status sp_relay_stream(streampol_device gpu, streampol_stream **stream) {
    return get(gpu, RELAY, stream);
}
