#include "backend/cuda/stream.h"

#include <stdlib.h>

static const uint64_t unknown_id = UINT64_MAX;

/* The driver counts its streams from 0, so no id of its own comes near the bits above these. */
enum { DRIVER_ID_BITS = 32 };

static streampol_status take_handle(sp_cuda_stream *stream, int32_t priority) {
    SP_TRY(sp_handle_take(stream->gpu, priority, &stream->own));
    stream->base.handle = stream->own->stream;
    atomic_store(&stream->driver_id, stream->own->driver_id);
    return STREAMPOL_OK;
}

streampol_status sp_cuda_stream_open(const sp_backend *backend, const sp_gpu *gpu, CUstream handle,
                                     int32_t priority, streampol_stream **stream) {
    sp_cuda_stream *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a stream");
    sp_stream_init(&made->base, backend, (streampol_device){STREAMPOL_DEVICE_CUDA, gpu->id}, handle);
    made->gpu = gpu;
    made->own = NULL;
    atomic_init(&made->driver_id, unknown_id);

    sp_visit visit;
    streampol_status status = sp_gpu_enter(gpu, &visit);
    if (status == STREAMPOL_OK) {
        bool is_capturing;
        uint64_t id;
        if (!handle)
            status = take_handle(made, priority);
        else if (sp_cuda_stream_is_capturing(&made->base, &is_capturing) == STREAMPOL_OK && !is_capturing)
            status = sp_cuda_stream_driver_id(&made->base, &id); /* known from here on, in a capture too */
        sp_gpu_leave(&visit, status);
    }
    if (status == STREAMPOL_OK)
        *stream = &made->base;
    else
        free(made);
    return status;
}

streampol_status sp_cuda_stream_with_handle(const streampol_stream *stream, void *handle,
                                            sp_stream_fn function, void *data) {
    sp_cuda_stream other = {.gpu = sp_gpu_of(stream), .driver_id = unknown_id};
    sp_stream_init(&other.base, stream->backend, stream->device, handle);
    return function(&other.base, data);
}

void sp_cuda_stream_destroy(streampol_stream *stream) {
    const sp_cuda_stream *self = (sp_cuda_stream *)stream;
    if (self->own && sp_driver_usable())
        sp_handle_give_back(self->gpu, self->own);
    free(stream);
}

streampol_status sp_cuda_stream_is_capturing(const streampol_stream *stream, bool *is_capturing) {
    CUstreamCaptureStatus status;
    SP_TRY(SP_CU(StreamIsCapturing, stream->handle, &status));
    *is_capturing = status != CU_STREAM_CAPTURE_STATUS_NONE;
    return STREAMPOL_OK;
}

streampol_status sp_cuda_stream_driver_id(const streampol_stream *stream, uint64_t *id) {
    sp_cuda_stream *self = (sp_cuda_stream *)stream;
    if (self->own) {
        *id = atomic_load_explicit(&self->driver_id, memory_order_relaxed);
        return STREAMPOL_OK;
    }
    unsigned long long asked;
    SP_TRY(SP_CU(StreamGetId, stream->handle, &asked));
    atomic_store_explicit(&self->driver_id, asked, memory_order_relaxed);
    *id = asked;
    return STREAMPOL_OK;
}

uint64_t sp_cuda_stream_id(const streampol_stream *stream) {
    const sp_cuda_stream *self = (const sp_cuda_stream *)stream;
    uint64_t id = atomic_load_explicit(&self->driver_id, memory_order_relaxed);
    uint64_t uses = self->own ? self->own->earlier_uses : 0;
    sp_visit visit;
    if (!self->own && sp_gpu_enter(self->gpu, &visit) == STREAMPOL_OK) {
        if (sp_cuda_is_uncaptured(stream->handle))
            (void)sp_cuda_stream_driver_id(stream, &id);
        uses = sp_handle_count_uses(self->gpu, id);
        sp_gpu_end_visit(&visit);
    }
    /* Odd, because host streams have the even ids. */
    return id == unknown_id ? 0 : (2 * (id + (uses << DRIVER_ID_BITS))) + 1;
}

static streampol_status ask_traits(const sp_cuda_stream *stream, uint32_t *traits) {
    bool is_capturing;
    SP_TRY(sp_cuda_stream_is_capturing(&stream->base, &is_capturing));
    unsigned flags = CU_STREAM_DEFAULT;
    if (!stream->own && stream->base.handle != CU_STREAM_PER_THREAD) {
        /* Captured work is ordered with nothing outside its graph. */
        flags = CU_STREAM_NON_BLOCKING;
        if (!is_capturing)
            SP_TRY(SP_CU(StreamGetFlags, stream->base.handle, &flags));
    }
    *traits = (is_capturing ? STREAMPOL_STREAM_CAPTURING : 0) |
              (flags & CU_STREAM_NON_BLOCKING ? 0 : STREAMPOL_STREAM_BLOCKING);
    return STREAMPOL_OK;
}

streampol_status sp_cuda_stream_traits(streampol_stream *stream, uint32_t *traits) {
    if (stream->handle == CU_STREAM_LEGACY) {
        *traits = STREAMPOL_STREAM_LEGACY | STREAMPOL_STREAM_BLOCKING;
        return STREAMPOL_OK;
    }
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, ask_traits((sp_cuda_stream *)stream, traits));
}

streampol_status sp_cuda_stream_progress(const streampol_stream *stream, int *done) {
    bool is_capturing;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    if (is_capturing) /* the driver would refuse too, and ruin the capture */
        return SP_FAIL(STREAMPOL_ERROR_STATE,
                       "the stream is capturing a CUDA graph, so its work has not run");
    if (!done)
        return SP_CU(StreamSynchronize, stream->handle);
    return sp_driver_check_done("cuStreamQuery", sp_cu.StreamQuery(stream->handle), done);
}
