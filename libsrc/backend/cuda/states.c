/* An accumulator's states on a GPU. */
#include "backend/states.h"

#include <pthread.h>

#include "backend/cuda/event.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/pool.h"
#include "backend/cuda/stream.h"
#include "backend/device.h"

enum { THREADS = 64 };

static CUdeviceptr address_of(const int64_t *states) {
    return (uintptr_t)states;
}

static size_t bytes_of(int64_t count) {
    return (size_t)count * SP_STATE_BYTES;
}

/* A stream for work that no caller's stream should wait for. It lives as long as the process. */
static streampol_status side_stream(const sp_gpu *gpu, bool may_be_held_up, CUstream *stream) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static CUstream streams[SP_MAX_CUDA_DEVICES][2];
    CUstream *own = &streams[gpu->id][may_be_held_up];
    pthread_mutex_lock(&lock);
    *stream = *own;
    const streampol_status status =
        *stream ? STREAMPOL_OK : SP_CU(StreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, 0);
    if (status == STREAMPOL_OK)
        *own = *stream;
    pthread_mutex_unlock(&lock);
    return status;
}

static streampol_status allocate_zeros(const streampol_stream *stream, int64_t count, int64_t **states) {
    CUdeviceptr address;
    SP_TRY(sp_pool_allocate(sp_gpu_of(stream), stream->handle, bytes_of(count), &address));
    const streampol_status status = SP_CU(MemsetD8Async, address, 0, bytes_of(count), stream->handle);
    if (status != STREAMPOL_OK)
        return sp_pool_free(sp_gpu_of(stream), stream->handle, address, status);
    *states = (int64_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): only kernels follow it
    return STREAMPOL_OK;
}

static streampol_status create(streampol_stream *stream, int64_t count, int64_t **states) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, allocate_zeros(stream, count, states));
}

static streampol_status free_after(const sp_gpu *gpu, const int64_t *states, const sp_cuda_event *last_use) {
    CUstream stream;
    SP_TRY(side_stream(gpu, true, &stream));
    if (last_use)
        SP_TRY(SP_CU(StreamWaitEvent, stream, last_use->handle, 0));
    return sp_pool_free(gpu, stream, address_of(states), STREAMPOL_OK);
}

static void destroy(int32_t device_id, int64_t *states, streampol_event *last_use) {
    const sp_gpu *gpu;
    sp_visit visit;
    if (sp_driver_usable() && sp_gpu_open(device_id, &gpu) == STREAMPOL_OK &&
        sp_gpu_enter(gpu, &visit) == STREAMPOL_OK)
        (void)sp_gpu_leave(&visit, free_after(gpu, states, (const sp_cuda_event *)last_use));
}

static streampol_status launch(streampol_stream *stream, sp_kernel_name name, int64_t count,
                               void **arguments) {
    const sp_launch_shape shape = {.blocks = (unsigned)((count + THREADS - 1) / THREADS), .threads = THREADS};
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, sp_launch_named(stream, name, shape, arguments));
}

static streampol_status merge(streampol_stream *stream, int64_t *into, const int64_t *from, int64_t count) {
    return launch(stream, SP_KERNEL_states_merge, count, (void *[]){(void *)&into, (void *)&from, &count});
}

/* A copy may read `from` at any time until it is done. On a side stream, the wait for that is short. */
static streampol_status upload(const sp_gpu *gpu, const int64_t *from, int64_t count, CUdeviceptr *uploaded) {
    CUstream stream;
    SP_TRY(side_stream(gpu, false, &stream));
    SP_TRY(sp_pool_allocate(gpu, stream, bytes_of(count), uploaded));
    streampol_status status = SP_CU(MemcpyHtoDAsync, *uploaded, from, bytes_of(count), stream);
    if (status == STREAMPOL_OK)
        status = SP_CU(StreamSynchronize, stream);
    return status == STREAMPOL_OK ? status : sp_pool_free(gpu, stream, *uploaded, status);
}

static streampol_status upload_and_merge(streampol_stream *stream, int64_t *into, const int64_t *from,
                                         int64_t count) {
    CUdeviceptr uploaded;
    SP_TRY(upload(sp_gpu_of(stream), from, count, &uploaded));
    const streampol_status status =
        launch(stream, SP_KERNEL_states_merge, count, (void *[]){(void *)&into, &uploaded, &count});
    /* Once the merge is queued, a failure would make the caller add these states a second time. */
    (void)sp_pool_free(sp_gpu_of(stream), stream->handle, uploaded, status);
    return status;
}

static streampol_status merge_from_host(streampol_stream *stream, int64_t *into, const int64_t *from,
                                        int64_t count) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, upload_and_merge(stream, into, from, count));
}

static streampol_status copy(streampol_stream *stream, int64_t *to, const int64_t *from, int64_t count) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(
        &visit, SP_CU(MemcpyDtoDAsync, address_of(to), address_of(from), bytes_of(count), stream->handle));
}

static streampol_status copy_to_host(const sp_gpu *gpu, int64_t *to, const int64_t *from, int64_t count) {
    CUstream stream;
    SP_TRY(side_stream(gpu, false, &stream));
    SP_TRY(SP_CU(MemcpyDtoHAsync, to, address_of(from), bytes_of(count), stream));
    return SP_CU(StreamSynchronize, stream);
}

static streampol_status download(int32_t device_id, int64_t *to, const int64_t *from, int64_t count) {
    const sp_gpu *gpu;
    sp_visit visit;
    SP_TRY(sp_gpu_open(device_id, &gpu));
    SP_TRY(sp_gpu_enter(gpu, &visit));
    return sp_gpu_leave(&visit, copy_to_host(gpu, to, from, count));
}

static streampol_status finish_each(streampol_stream *stream, const int64_t *states, int64_t count,
                                    const sp_finish *finish, const sp_layout *layout) {
    return launch(stream, SP_KERNEL_states_finish, count,
                  (void *[]){(void *)&states, &count, (void *)finish, (void *)layout});
}

const sp_states_backend sp_cuda_states_backend = {create, destroy,  merge,      merge_from_host,
                                                  copy,   download, finish_each};
