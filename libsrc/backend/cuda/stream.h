/* CUDA streams, our own and wrapped. The sp_backend entries among these are described there. */
#ifndef SP_BACKEND_CUDA_STREAM_H
#define SP_BACKEND_CUDA_STREAM_H

#include "backend/backend.h"
#include "backend/cuda/handles.h"

typedef struct sp_cuda_stream {
    streampol_stream base;
    const sp_gpu *gpu;
    sp_handle *own; /* NULL for a wrapped stream */
    /* The driver's. For a wrapped stream it is only the last one seen, since the stream behind a handle
     * can change: handle 2 is another in each thread, and a destroyed stream's handle is reused. */
    _Atomic uint64_t driver_id;
} sp_cuda_stream;

static inline const sp_gpu *sp_gpu_of(const streampol_stream *stream) {
    return ((const sp_cuda_stream *)stream)->gpu;
}

/* A NULL `handle` makes a stream of our own. */
streampol_status sp_cuda_stream_open(const sp_backend *backend, const sp_gpu *gpu, CUstream handle,
                                     int32_t priority, streampol_stream **stream);

/* These two need the stream's context to be current. Asking a capturing stream for its id would ruin
 * the capture, so ask for the second only where the first has said no. */
streampol_status sp_cuda_stream_is_capturing(const streampol_stream *stream, bool *is_capturing);
streampol_status sp_cuda_stream_driver_id(const streampol_stream *stream, uint64_t *id);

/* Whether its work is done. A NULL `done` waits for that. The stream's context must be current. */
streampol_status sp_cuda_stream_progress(const streampol_stream *stream, int *done);

void sp_cuda_stream_destroy(streampol_stream *stream);
uint64_t sp_cuda_stream_id(const streampol_stream *stream);
streampol_status sp_cuda_stream_traits(streampol_stream *stream, uint32_t *traits);
streampol_status sp_cuda_stream_with_handle(const streampol_stream *stream, void *handle,
                                            sp_stream_fn function, void *data);

#endif
