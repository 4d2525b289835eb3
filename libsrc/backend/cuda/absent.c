/* The CUDA back end of a host-only build: it says what is missing. */
#include "backend/cuda/cuda.h"

#include "base/error.h"

static streampol_status unavailable(void) {
    return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE,
                   "this is a host-only build of streampol, made without nvcc: to use a GPU, install the "
                   "CUDA Toolkit and build it again");
}

const char *sp_cuda_architectures(void) {
    return "";
}

streampol_status sp_cuda_backend(const sp_backend **backend) {
    (void)backend;
    return unavailable();
}

streampol_status sp_cuda_device_count(int32_t *count) { // NOLINT(readability-non-const-parameter)
    (void)count;
    return unavailable();
}

streampol_status sp_cuda_current_device(int32_t *device_id) {
    *device_id = -1;
    return STREAMPOL_OK;
}

streampol_status sp_cuda_pointer_device(const void *pointer, streampol_device *device) {
    (void)pointer;
    (void)device;
    return unavailable();
}

streampol_status sp_cuda_stream_wrap(int32_t device_id, void *handle, streampol_stream **stream) {
    (void)device_id;
    (void)handle;
    (void)stream;
    return unavailable();
}

bool sp_cuda_stream_is_usable(const streampol_stream *stream) {
    (void)stream;
    return false;
}

bool sp_cuda_stream_is_busy(const streampol_stream *stream) {
    return sp_cuda_stream_is_usable(stream);
}
