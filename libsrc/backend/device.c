#include "backend/device.h"

#include <stdio.h>

#include "backend/cuda/cuda.h"
#include "backend/host/host.h"
#include "base/error.h"
#include "base/sized.h"

static const streampol_device host_device = {STREAMPOL_DEVICE_CPU, 0};

streampol_status sp_device_resolve(streampol_device device, streampol_device *resolved) {
    switch (device.device_type) {
    case STREAMPOL_DEVICE_CPU:
    case STREAMPOL_DEVICE_CUDA_HOST: *resolved = host_device; return STREAMPOL_OK;
    case STREAMPOL_DEVICE_CUDA:
    case STREAMPOL_DEVICE_CUDA_MANAGED:
        if (device.device_id < 0 || device.device_id >= SP_MAX_CUDA_DEVICES)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "there is no device cuda:%d", device.device_id);
        *resolved = (streampol_device){STREAMPOL_DEVICE_CUDA, device.device_id};
        return STREAMPOL_OK;
    default:
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "device type %d is neither the host nor a CUDA GPU",
                       device.device_type);
    }
}

streampol_status sp_device_backend(streampol_device device, const sp_backend **backend) {
    if (device.device_type == STREAMPOL_DEVICE_CUDA)
        return sp_cuda_backend(backend);
    *backend = &sp_host_backend;
    return STREAMPOL_OK;
}

const sp_planner *sp_device_planner(streampol_device device) {
    return device.device_type == STREAMPOL_DEVICE_CUDA ? &sp_cuda_planner : &sp_host_planner;
}

sp_label sp_device_label(streampol_device device) {
    sp_label label = {"cpu"};
    if (device.device_type == STREAMPOL_DEVICE_CUDA)
        (void)snprintf(label.text, sizeof label.text, "cuda:%d", device.device_id);
    return label;
}

const char *streampol_cuda_architectures(void) {
    return sp_cuda_architectures();
}

streampol_status streampol_cuda_device_count(int32_t *count) {
    SP_REQUIRE(count);
    return sp_cuda_device_count(count);
}

streampol_status streampol_current_device(streampol_device *device) {
    SP_REQUIRE(device);
    int32_t id = -1;
    SP_TRY(sp_cuda_current_device(&id));
    *device = id < 0 ? host_device : (streampol_device){STREAMPOL_DEVICE_CUDA, id};
    return STREAMPOL_OK;
}

streampol_status streampol_pointer_device(const void *pointer, streampol_device *device) {
    SP_REQUIRE(device);
    return sp_cuda_pointer_device(pointer, device);
}

streampol_status streampol_device_get_info(streampol_device device, streampol_device_info *info) {
    SP_REQUIRE(info);
    const sp_backend *backend;
    SP_TRY(sp_device_resolve(device, &device));
    SP_TRY(sp_device_backend(device, &backend));
    streampol_device_info found = {0};
    SP_TRY(backend->device_info(device.device_id, &found));
    return sp_sized_write("streampol_device_info", &found, sizeof found, info);
}
