/* The devices, their primary contexts, and each thread's stack of contexts. */
#include <stdio.h>

#include "state.h"

enum { DEEPEST_STACK = 16 };

struct CUctx_st contexts[DOUBLE_DEVICES] = {{.device = 0}, {.device = 1}};
_Thread_local CUstreamCaptureMode capture_mode;
bool is_initialized;
int driver_version = CUDA_VERSION;
bool has_pools = true;

/* The bottom one is the application's. */
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int top;

CUcontext current_context(void) {
    return stack[top];
}

void double_set_version(int version) {
    LOCK();
    driver_version = version;
}

void double_remove_pools(void) {
    LOCK();
    has_pools = false;
}

void double_set_device(int device) {
    stack[top] = device < 0 ? NULL : &contexts[device];
}

int double_current_device(void) {
    return stack[top] ? stack[top]->device : -1;
}

void double_reset(int device, bool restarts) {
    LOCK();
    contexts[device].resets++;
    contexts[device].is_inactive = !restarts;
}

bool double_thread_is_restored(void) {
    return top == 0 && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static CUdevice known(CUdevice device) {
    if (device < 0 || device >= DOUBLE_DEVICES)
        broken_rule("there is no device %d", device);
    return device;
}

CUresult cuInit(unsigned Flags) {
    ENTER(NEEDS_NOTHING);
    is_initialized = Flags == 0;
    return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    ENTER(NEEDS_NOTHING);
    *driverVersion = driver_version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT);
    *count = DOUBLE_DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(NEEDS_INIT);
    *device = known(ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    ENTER(NEEDS_INIT);
    snprintf(name, len, "Double %d", known(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    ENTER(NEEDS_INIT);
    switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *pi = 9 - known(dev); break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *pi = 6 * known(dev); break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *pi = DOUBLE_MULTIPROCESSORS; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *pi = most_shared_bytes(known(dev)); break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *pi = has_pools; break;
    default: broken_rule("the double does not have attribute %d yet", attrib);
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    ENTER(NEEDS_INIT);
    *bytes = (size_t)(known(dev) + 1) << 34;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    ENTER(NEEDS_INIT);
    *pctx = &contexts[known(dev)];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    ENTER(NEEDS_INIT);
    *pctx = stack[top];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER(NEEDS_CONTEXT);
    *device = stack[top]->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId) {
    ENTER(NEEDS_INIT);
    if (ctx->is_inactive)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    *ctxId = 1 + ctx->device + (DOUBLE_DEVICES * ctx->resets);
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    ENTER(NEEDS_INIT);
    if (!ctx || top + 1 == DEEPEST_STACK)
        broken_rule("no context, or contexts that are pushed and never popped");
    stack[++top] = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    ENTER(NEEDS_INIT);
    if (top == 0)
        broken_rule("this would pop the application's context");
    *pctx = stack[top--];
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER(NEEDS_INIT);
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
