#include "policy/default_streams.h"

#include "policy/stream_kind.h"

streampol_status sp_default_stream(streampol_device gpu, int handle, streampol_stream **stream) {
    static _Atomic(streampol_stream *) streams[SP_MAX_CUDA_DEVICES][2];
    const bool is_ptds = handle == SP_PTDS_HANDLE;
    _Atomic(streampol_stream *) *home = &streams[gpu.device_id][is_ptds];
    if (!*home) {
        streampol_stream *made, *none = NULL;
        SP_TRY(streampol_stream_wrap(gpu, is_ptds ? (void *)SP_PTDS_HANDLE : NULL, &made));
        if (!atomic_compare_exchange_strong(home, &none, made))
            streampol_stream_release(made);
    }
    *stream = *home;
    return STREAMPOL_OK;
}
