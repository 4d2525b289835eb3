#include "backend/cuda/gpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "backend/device.h"
#include "base/log.h"

static sp_gpu gpus[SP_MAX_CUDA_DEVICES];
static atomic_bool is_open[SP_MAX_CUDA_DEVICES];
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;

static streampol_status read_facts(int32_t id, CUdevice *device, sp_gpu *gpu) {
    if (id >= sp_cu.device_count)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "there is no device cuda:%d: the driver sees %d", id,
                       sp_cu.device_count);
    int major;
    int minor;
    SP_TRY(SP_CU(DeviceGet, device, id));
    SP_TRY(SP_CU(DeviceGetAttribute, &gpu->most_shared_bytes,
                 CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, *device));
    SP_TRY(SP_CU(DeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *device));
    SP_TRY(SP_CU(DeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *device));
    SP_TRY(
        SP_CU(DeviceGetAttribute, &gpu->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, *device));
    SP_TRY(SP_CU(DeviceGetAttribute, &gpu->has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, *device));
    gpu->id = id;
    gpu->architecture = (10 * major) + minor;
    return STREAMPOL_OK;
}

streampol_status sp_gpu_describe(int32_t id, streampol_device_info *info) {
    CUdevice device;
    sp_gpu facts;
    size_t memory;
    SP_TRY(read_facts(id, &device, &facts));
    SP_TRY(SP_CU(DeviceGetName, info->name, sizeof info->name, device));
    SP_TRY(SP_CU(DeviceTotalMem, &memory, device));
    (void)snprintf(info->architecture, sizeof info->architecture, "sm_%d", facts.architecture);
    info->memory_bytes = memory;
    info->processors = facts.multiprocessors;
    info->driver_version = sp_cu.version;
    return STREAMPOL_OK;
}

static streampol_status open_locked(int32_t id) {
    if (atomic_load(&is_open[id]))
        return STREAMPOL_OK;
    CUdevice device;
    SP_TRY(read_facts(id, &device, &gpus[id]));
    if (!gpus[id].context)
        SP_TRY(SP_CU(DevicePrimaryCtxRetain, &gpus[id].context, device));
    SP_TRY(SP_CU(CtxGetId, gpus[id].context, &gpus[id].context_id));
    atomic_store(&is_open[id], true);
    return STREAMPOL_OK;
}

streampol_status sp_gpu_open(int32_t id, const sp_gpu **gpu) {
    SP_TRY(sp_driver_open());
    if (!atomic_load(&is_open[id])) {
        pthread_mutex_lock(&open_lock);
        streampol_status status = open_locked(id);
        pthread_mutex_unlock(&open_lock);
        SP_TRY(status);
        SP_LOG(INFO, "opened cuda:%d: sm_%d, %d multiprocessors", id, gpus[id].architecture,
               gpus[id].multiprocessors);
    }
    *gpu = &gpus[id];
    return STREAMPOL_OK;
}

static void restore_context(const sp_visit *visit) {
    CUcontext ours;
    if (visit->pushed)
        (void)sp_cu.CtxPopCurrent(&ours);
}

streampol_status sp_gpu_refuse_if_reset(const sp_gpu *gpu) {
    unsigned long long id = 0;
    const CUresult result = sp_cu.CtxGetId(gpu->context, &id);
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED || (result == CUDA_SUCCESS && id != gpu->context_id))
        return SP_FAIL(
            STREAMPOL_ERROR_CUDA,
            "cuda:%d was reset (CUDA_ERROR_CONTEXT_IS_DESTROYED), as by cudaDeviceReset, and streampol's "
            "streams went with it: this process cannot use streampol on that GPU again",
            gpu->id);
    return sp_driver_check("cuCtxGetId", result);
}

streampol_status sp_gpu_enter(const sp_gpu *gpu, sp_visit *visit) {
    CUcontext current;
    SP_TRY(sp_driver_open());
    SP_TRY(sp_gpu_refuse_if_reset(gpu));
    SP_TRY(SP_CU(CtxGetCurrent, &current));
    visit->pushed = current != gpu->context;
    if (visit->pushed)
        SP_TRY(SP_CU(CtxPushCurrent, gpu->context));
    visit->callers_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    streampol_status status = SP_CU(ThreadExchangeStreamCaptureMode, &visit->callers_mode);
    if (status != STREAMPOL_OK)
        restore_context(visit);
    return status;
}

void sp_gpu_end_visit(sp_visit *visit) {
    (void)sp_cu.ThreadExchangeStreamCaptureMode(&visit->callers_mode);
    restore_context(visit);
}
