#include "backend/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/device.h"
#include "base/fork.h"

typedef enum driver_state {
    CLOSED, /* not tried yet, or it failed in a way that may pass */
    OPEN,
    ABSENT, /* `reason` says why, and is constant from here on */
    FORKED,
    EXITING
} driver_state;

sp_driver sp_cu;

static _Atomic driver_state state;
static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t exit_lock = PTHREAD_MUTEX_INITIALIZER;
static char reason[384];

/* Returns `outcome`. */
__attribute__((format(printf, 2, 3))) static driver_state explain(driver_state outcome, const char *format,
                                                                  ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return outcome;
}

static const char *error_name(CUresult result) {
    const char *name = NULL;
    return sp_cu.GetErrorName && sp_cu.GetErrorName(result, &name) == CUDA_SUCCESS && name
               ? name
               : "an unknown error";
}

static driver_state find_functions(void *library) {
    PFN_cuGetProcAddress_v12000 get_address;
    *(void **)&get_address = dlsym(library, "cuGetProcAddress_v2");
    if (!get_address)
        return explain(ABSENT, "the NVIDIA driver is too old: this build needs one for CUDA %d or later",
                       CUDA_VERSION / 1000);

    static const struct {
        const char *name;
        int version;
        void *slot;
    } functions[] = {
#define SP_DRIVER_ROW(name, version) {"cu" #name, version, (void *)&sp_cu.name},
        SP_DRIVER_FUNCTIONS(SP_DRIVER_ROW)
#undef SP_DRIVER_ROW
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = NULL;
        CUresult result = get_address(functions[i].name, &address, functions[i].version,
                                      CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
        if (result != CUDA_SUCCESS)
            return explain(CLOSED, "the NVIDIA driver did not give %s: %s (%d)", functions[i].name,
                           error_name(result), (int)result);
        if (!address)
            return explain(ABSENT, "the NVIDIA driver is too old: it has no %s", functions[i].name);
        memcpy(functions[i].slot, (const void *)&address, sizeof address);
    }
    return OPEN;
}

static driver_state start_driver(void) {
    CUresult result = sp_cu.DriverGetVersion(&sp_cu.version);
    /* Kernels from any toolkit of a major version run on every driver of that major version. */
    if (result == CUDA_SUCCESS && sp_cu.version / 1000 < CUDA_VERSION / 1000)
        return explain(ABSENT,
                       "the NVIDIA driver is too old: it supports CUDA %d.%d, and this build needs CUDA %d",
                       sp_cu.version / 1000, sp_cu.version % 1000 / 10, CUDA_VERSION / 1000);
    if (result == CUDA_SUCCESS)
        result = sp_cu.Init(0);
    if (result == CUDA_SUCCESS)
        result = sp_cu.DeviceGetCount(&sp_cu.device_count);
    if (result == CUDA_ERROR_NO_DEVICE || (result == CUDA_SUCCESS && sp_cu.device_count == 0))
        return explain(ABSENT,
                       "the NVIDIA driver sees no GPU (CUDA_ERROR_NO_DEVICE); is CUDA_VISIBLE_DEVICES set?");
    if (result != CUDA_SUCCESS)
        return explain(CLOSED, "the NVIDIA driver did not start: %s (%d)", error_name(result), (int)result);
    if (sp_cu.device_count > SP_MAX_CUDA_DEVICES)
        sp_cu.device_count = SP_MAX_CUDA_DEVICES;
    return OPEN;
}

void sp_driver_hold_exit(void) {
    pthread_mutex_lock(&exit_lock);
}

void sp_driver_allow_exit(void) {
    pthread_mutex_unlock(&exit_lock);
}

static void note_exit(void) {
    atomic_store(&state, EXITING);
    /* A call that takes longer is one that the driver holds up until a kernel ends, which may be never. */
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (pthread_mutex_timedlock(&exit_lock, &deadline) == 0)
        pthread_mutex_unlock(&exit_lock);
}

static void note_fork_in_child(void) {
    bool was_opening = pthread_mutex_trylock(&open_lock) != 0;
    if (was_opening)
        open_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    else
        pthread_mutex_unlock(&open_lock);
    exit_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (was_opening || atomic_load(&state) == OPEN)
        atomic_store(&state, FORKED);
}

SP_WATCHES_FOR_FORK static void watch_for_fork(void) {
    (void)sp_on_fork(NULL, NULL, note_fork_in_child);
}

static driver_state load(void) {
    static void *library;
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return explain(ABSENT, "no NVIDIA driver is installed (%s)", dlerror());
    driver_state outcome = find_functions(library);
    if (outcome == OPEN)
        outcome = start_driver();
    /* Registered after the driver's own handlers, so it runs before them. */
    if (outcome == OPEN)
        (void)atexit(note_exit);
    return outcome;
}

static driver_state open_once(bool report) {
    pthread_mutex_lock(&open_lock);
    if (atomic_load(&state) == CLOSED)
        atomic_store(&state, load());
    driver_state now = atomic_load(&state);
    if (report && now == CLOSED)
        sp_set_error("%s", reason);
    pthread_mutex_unlock(&open_lock);
    return now;
}

streampol_status sp_driver_open(void) {
    driver_state now = atomic_load_explicit(&state, memory_order_acquire);
    switch (now == CLOSED ? open_once(true) : now) {
    case OPEN: return STREAMPOL_OK;
    case CLOSED: return STREAMPOL_ERROR_UNAVAILABLE;
    case ABSENT: return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE, "%s", reason);
    case FORKED:
        return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE,
                       "CUDA cannot be used after fork, because the parent process "
                       "had used it: start this process with spawn instead");
    default: return SP_FAIL(STREAMPOL_ERROR_UNAVAILABLE, "CUDA cannot be used while the process exits");
    }
}

bool sp_driver_usable(void) {
    driver_state now = atomic_load_explicit(&state, memory_order_acquire);
    return (now == CLOSED ? open_once(false) : now) == OPEN;
}

void sp_driver_set_error(const char *function, CUresult result) {
    const char *text = NULL;
    if (sp_cu.GetErrorString(result, &text) != CUDA_SUCCESS || !text)
        text = "no description";
    sp_set_error("%s failed with %s (%d): %s", function, error_name(result), (int)result, text);
}
