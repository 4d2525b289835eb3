/* The CUDA driver, opened on first use. Every entry point that the library calls is in this table. */
#ifndef SP_BACKEND_CUDA_DRIVER_H
#define SP_BACKEND_CUDA_DRIVER_H

#include <cudaTypedefs.h>
#include <stdbool.h>

#include "base/error.h"

/* X(name without "cu", version of its signature). All are required, and CUDA 12.0 has them all. */
/* clang-format off */
#define SP_DRIVER_FUNCTIONS(X) \
    X(Init, 2000) \
    X(DriverGetVersion, 2020) \
    X(GetErrorName, 6000) \
    X(GetErrorString, 6000) \
    X(DeviceGetCount, 2000) \
    X(DeviceGet, 2000) \
    X(DeviceGetName, 2000) \
    X(DeviceGetAttribute, 2000) \
    X(DeviceTotalMem, 3020) \
    X(DevicePrimaryCtxRetain, 7000) \
    X(CtxGetCurrent, 4000) \
    X(CtxGetDevice, 2000) \
    X(CtxGetId, 12000) \
    X(CtxPushCurrent, 4000) \
    X(CtxPopCurrent, 4000) \
    X(ThreadExchangeStreamCaptureMode, 10010) \
    X(PointerGetAttributes, 7000) \
    X(StreamCreateWithPriority, 5050) \
    X(StreamDestroy, 4000) \
    X(StreamGetCtx, 9020) \
    X(StreamGetFlags, 5050) \
    X(StreamGetId, 12000) \
    X(StreamIsCapturing, 10000) \
    X(StreamGetCaptureInfo, 11030) \
    X(StreamQuery, 2000) \
    X(StreamSynchronize, 2000) \
    X(StreamWaitEvent, 3020) \
    X(StreamAddCallback, 5000) \
    X(EventCreate, 2000) \
    X(EventDestroy, 4000) \
    X(EventRecord, 2000) \
    X(EventQuery, 2000) \
    X(EventSynchronize, 2000) \
    X(MemAlloc, 3020) \
    X(MemFree, 3020) \
    X(MemPoolCreate, 11020) \
    X(MemPoolSetAttribute, 11020) \
    X(MemPoolDestroy, 11020) \
    X(MemAllocFromPoolAsync, 11020) \
    X(MemFreeAsync, 11020) \
    X(MemHostAlloc, 2020) \
    X(MemFreeHost, 2000) \
    X(MemsetD8Async, 3020) \
    X(MemcpyDtoDAsync, 3020) \
    X(MemcpyDtoHAsync, 3020) \
    X(MemcpyHtoDAsync, 3020) \
    X(UserObjectCreate, 11030) \
    X(UserObjectRelease, 11030) \
    X(GraphRetainUserObject, 11030) \
    X(ModuleLoadData, 2000) \
    X(ModuleUnload, 2000) \
    X(ModuleGetFunction, 2000) \
    X(FuncGetAttribute, 2020) \
    X(FuncSetAttribute, 9000) \
    X(LaunchKernelEx, 11060)
/* clang-format on */

typedef struct sp_driver {
#define SP_DRIVER_FIELD(name, version) PFN_cu##name##_v##version name;
    SP_DRIVER_FUNCTIONS(SP_DRIVER_FIELD)
#undef SP_DRIVER_FIELD
    int version;
    int device_count;
} sp_driver;

/* Constant once sp_driver_open has succeeded. */
extern sp_driver sp_cu;

/* STREAMPOL_ERROR_UNAVAILABLE says why there is no GPU to use. One load once it has succeeded. */
streampol_status sp_driver_open(void);

/* The same without a message. False too in a forked child and during exit, where a call may crash. */
bool sp_driver_usable(void);

/* A thread of ours calls the driver only between these two, so that exit cannot take it apart mid-call. */
void sp_driver_hold_exit(void);
void sp_driver_allow_exit(void);

void sp_driver_set_error(const char *function, CUresult result) __attribute__((cold));

static inline streampol_status sp_driver_check(const char *function, CUresult result) {
    if (result == CUDA_SUCCESS)
        return STREAMPOL_OK;
    sp_driver_set_error(function, result);
    return STREAMPOL_ERROR_CUDA;
}

/* For a query, to which "not ready" is an answer. */
static inline streampol_status sp_driver_check_done(const char *function, CUresult result, int *done) {
    if (result != CUDA_ERROR_NOT_READY)
        SP_TRY(sp_driver_check(function, result));
    *done = result == CUDA_SUCCESS;
    return STREAMPOL_OK;
}

/* Calls the driver and yields a status, as in SP_CU(StreamQuery, handle). */
#define SP_CU(name, ...) sp_driver_check("cu" #name, sp_cu.name(__VA_ARGS__))

#endif
