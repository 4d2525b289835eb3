/* The CUDA back end's table, and its questions about devices. */
#include "backend/cuda/cuda.h"

#include <pthread.h>
#ifdef SP_HAS_NVTX
#include <nvtx3/nvToolsExtCuda.h>
#endif

#include "backend/cuda/custom/modules.h"
#include "backend/cuda/event.h"
#include "backend/cuda/grouped/grouped.h"
#include "backend/cuda/ids.h"
#include "backend/cuda/launch.h"
#include "backend/cuda/rows.h"
#include "backend/cuda/stream.h"
#include "backend/cuda/watch.h"
#include "backend/cuda/whole.h"
#include "backend/device.h"
#include "kernels/cuda/images.h"

static const sp_backend cuda_backend;

static streampol_status stream_create(int32_t device_id, int32_t priority, streampol_stream **stream) {
    const sp_gpu *gpu;
    SP_TRY(sp_gpu_open(device_id, &gpu));
    return sp_cuda_stream_open(&cuda_backend, gpu, NULL, priority, stream);
}

#ifdef SP_HAS_NVTX
static void stream_set_name(streampol_stream *stream, const char *name) {
    /* NVTX sets itself up on first use, behind flags that are not atomic. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    sp_visit visit;
    if (sp_gpu_enter(sp_gpu_of(stream), &visit) != STREAMPOL_OK)
        return;
    pthread_mutex_lock(&lock);
    nvtxNameCuStreamA(stream->handle, name);
    pthread_mutex_unlock(&lock);
    sp_gpu_leave(&visit, STREAMPOL_OK);
}
#endif

/* A call on a framework's array may have run on the legacy stream, and the current stream must cover it.
 * The driver's own answer for a blocking stream leaves that work out, but an event on it comes after. */
static streampol_status query_legacy_work(streampol_stream *stream, int *done) {
    streampol_event *event;
    SP_TRY(sp_cuda_event_record(stream, &event));
    const streampol_status status =
        done ? sp_cuda_event_query(event, done) : sp_cuda_event_synchronize(event);
    streampol_event_release(event);
    return status;
}

/* A NULL `done` waits. */
static streampol_status stream_query(streampol_stream *stream, int *done) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    SP_TRY(sp_gpu_leave(&visit, sp_cuda_stream_progress(stream, done)));
    const bool may_be_current = stream->is_pooled || stream->handle == CU_STREAM_PER_THREAD;
    return may_be_current && (!done || *done) ? query_legacy_work(stream, done) : STREAMPOL_OK;
}

static streampol_status stream_synchronize(streampol_stream *stream) {
    return stream_query(stream, NULL);
}

static const sp_backend cuda_backend = {
    .device_info = sp_gpu_describe,
    .stream_create = stream_create,
    .stream_destroy = sp_cuda_stream_destroy,
    .stream_id = sp_cuda_stream_id,
    .stream_traits = sp_cuda_stream_traits,
#ifdef SP_HAS_NVTX
    .stream_set_name = stream_set_name,
#endif
    .stream_synchronize = stream_synchronize,
    .stream_query = stream_query,
    .stream_wait = sp_cuda_stream_wait,
    .stream_delay = sp_cuda_stream_delay,
    .stream_with_handle = sp_cuda_stream_with_handle,
    .event_record = sp_cuda_event_record,
    .event_destroy = sp_cuda_event_destroy,
    .event_synchronize = sp_cuda_event_synchronize,
    .event_query = sp_cuda_event_query,
    .event_watch = sp_cuda_event_watch,
    .reduce = sp_cuda_reduce,
    .reduce_grouped = sp_cuda_reduce_grouped,
    .measure_scratch = sp_cuda_measure_scratch,
    .number_ids = sp_cuda_number_ids,
    .take_rows = sp_cuda_take_rows,
    .dot_rows = sp_cuda_dot_rows,
    .prepare_custom = sp_cuda_prepare_custom,
    .states = &sp_cuda_states_backend,
};

/* False if the driver refuses. */
static bool ask_usable_and(const streampol_stream *stream, bool must_be_busy, bool *answer) {
    sp_visit visit;
    if (sp_gpu_enter(sp_gpu_of(stream), &visit) != STREAMPOL_OK)
        return false;
    CUstreamCaptureStatus capture;
    CUresult result = sp_cu.StreamIsCapturing(stream->handle, &capture);
    *answer = result == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE;
    if (*answer && must_be_busy) {
        result = sp_cu.StreamQuery(stream->handle);
        *answer = result == CUDA_ERROR_NOT_READY;
    }
    sp_gpu_end_visit(&visit);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY;
}

/* A stream that is out of reach is refused every time. One refusal does not show that, and must not cost a
 * wait. */
static bool is_usable_and(const streampol_stream *stream, bool must_be_busy) {
    bool answer = false;
    if (sp_driver_usable() && !ask_usable_and(stream, must_be_busy, &answer))
        (void)ask_usable_and(stream, must_be_busy, &answer);
    return answer;
}

bool sp_cuda_stream_is_usable(const streampol_stream *stream) {
    return is_usable_and(stream, false);
}

bool sp_cuda_stream_is_busy(const streampol_stream *stream) {
    return is_usable_and(stream, true);
}

const char *sp_cuda_architectures(void) {
    return sp_image_architectures;
}

streampol_status sp_cuda_backend(const sp_backend **backend) {
    SP_TRY(sp_driver_open());
    *backend = &cuda_backend;
    return STREAMPOL_OK;
}

streampol_status sp_cuda_device_count(int32_t *count) {
    SP_TRY(sp_driver_open());
    *count = sp_cu.device_count;
    return STREAMPOL_OK;
}

/* A CUdevice is the device's ordinal. */
static streampol_status device_of_current_context(int32_t *device_id) {
    CUcontext context;
    CUdevice device = 0;
    SP_TRY(SP_CU(CtxGetCurrent, &context));
    if (context)
        SP_TRY(SP_CU(CtxGetDevice, &device));
    if (device >= sp_cu.device_count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "cuda:%d is past the %d GPUs that streampol can use", device,
                       SP_MAX_CUDA_DEVICES);
    *device_id = device;
    return STREAMPOL_OK;
}

streampol_status sp_cuda_current_device(int32_t *device_id) {
    bool is_usable = sp_driver_usable();
    if (is_usable && sp_cu.device_count > 1)
        return device_of_current_context(device_id);
    *device_id = is_usable ? 0 : -1;
    return STREAMPOL_OK;
}

streampol_status sp_cuda_pointer_device(const void *pointer, streampol_device *device) {
    SP_TRY(sp_driver_open());
    unsigned memory_type = 0;
    unsigned is_managed = 0;
    int ordinal = 0;
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *answers[] = {&memory_type, &is_managed, &ordinal};
    SP_TRY(SP_CU(PointerGetAttributes, 3, questions, answers, (CUdeviceptr)(uintptr_t)pointer));
    if (is_managed)
        *device = (streampol_device){STREAMPOL_DEVICE_CUDA_MANAGED, ordinal > 0 ? ordinal : 0};
    else if (memory_type == CU_MEMORYTYPE_DEVICE)
        *device = (streampol_device){STREAMPOL_DEVICE_CUDA, ordinal};
    else if (memory_type == CU_MEMORYTYPE_HOST)
        *device = (streampol_device){STREAMPOL_DEVICE_CUDA_HOST, 0};
    else
        *device = (streampol_device){STREAMPOL_DEVICE_CPU, 0};
    return STREAMPOL_OK;
}

static streampol_status device_of_stream(CUstream handle, int32_t *device_id) {
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD || sp_cu.device_count == 1)
        return sp_cuda_current_device(device_id);
    CUcontext context;
    SP_TRY(SP_CU(StreamGetCtx, handle, &context));
    SP_TRY(SP_CU(CtxPushCurrent, context));
    streampol_status status = device_of_current_context(device_id);
    (void)sp_cu.CtxPopCurrent(&context);
    return status;
}

streampol_status sp_cuda_stream_wrap(int32_t device_id, void *handle, streampol_stream **stream) {
    /* Handle 0 means whatever its user was compiled to mean. 1 leaves no doubt. */
    CUstream plain = handle ? handle : CU_STREAM_LEGACY;
    const sp_gpu *gpu;
    SP_TRY(sp_driver_open());
    if (device_id < 0)
        SP_TRY(device_of_stream(plain, &device_id));
    if (device_id < 0) /* the process has begun to exit */
        return sp_driver_open();
    SP_TRY(sp_gpu_open(device_id, &gpu));
    return sp_cuda_stream_open(&cuda_backend, gpu, plain, 0, stream);
}
