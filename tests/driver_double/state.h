/* What the double's files share. One lock guards all of it. */
#ifndef TESTS_DRIVER_DOUBLE_STATE_H
#define TESTS_DRIVER_DOUBLE_STATE_H

#include <cudaTypedefs.h>
#include <pthread.h>

#include "double.h"

#pragma GCC visibility push(hidden)

struct CUctx_st {
    int device;
    CUresult fault;
    int resets;
    bool is_inactive;
};

struct CUgraph_st {
    CUgraph next;
    struct queue *capturing;
    int kernels;
    bool is_destroyed;
    CUuserObject objects;
    void *fault; /* of its last kernel for segments, which has `rows` */
    int64_t rows;
};

/* Outlives its handle, for the work and the events that refer to it. */
typedef struct queue {
    struct queue *next, *next_busy, *next_capturing;
    CUcontext context;
    uint64_t id, queued, finished;
    struct work *first, *last;
    int priority;
    bool is_blocking, is_legacy, is_unjoined;
    CUgraph capture;
} queue;

/* The moment at which a queue has finished `position` pieces of work. */
typedef struct point {
    queue *queue;
    uint64_t position;
} point;

/* Waits for `after`, then for a release if it is a hold, then calls `run` or `callback`. */
typedef struct work {
    struct work *next;
    point after;
    uint64_t held_until_release;
    void (*run)(const struct work *self);
    CUstreamCallback callback;
    void *target;
    const void *source;
    size_t amount;
} work;

/* ---- calls.c ---- */

extern pthread_mutex_t double_lock;
extern _Thread_local bool in_callback;

__attribute__((noreturn, format(printf, 1, 2))) void broken_rule(const char *format, ...);
void *allocate_zeroed(size_t bytes);

typedef enum need {
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT,
    NEEDS_NO_CAPTURE /* a context too; unsafe during any capture, unless this thread's mode is relaxed */
} need;
CUresult begin_call(const char *function, need needs);

static inline void unlock_at_exit(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&double_lock);
}

/* Holds the lock to the end of the function. */
#define LOCK() __attribute__((cleanup(unlock_at_exit))) const int locked = pthread_mutex_lock(&double_lock)

/* Opens each driver function: locks, records, checks the caller's state, and fails if told to. */
#define ENTER(needs)                                      \
    LOCK();                                               \
    const CUresult refusal = begin_call(__func__, needs); \
    if (refusal != CUDA_SUCCESS)                          \
    return refusal

/* ---- contexts.c ---- */

extern struct CUctx_st contexts[DOUBLE_DEVICES];
extern _Thread_local CUstreamCaptureMode capture_mode;
extern bool is_initialized;
extern int driver_version;
extern bool has_pools;

CUcontext current_context(void);

static inline int most_shared_bytes(int device) {
    return (device == 0 ? 227 : 64) << 10;
}

/* ---- queues.c ---- */

extern int active_captures;

queue *queue_create(CUcontext context, bool is_blocking);
queue *legacy_queue(CUcontext context);
bool blocking_stream_is_capturing(CUcontext context);

/* Orders `added` with the legacy stream as CUDA does, and runs whatever can run. */
point queue_add(queue *self, work added);
bool is_reached(point at);
void wait_until(point at);

/* ---- streams.c ---- */

/* For a driver function: the stream must be of the current context. */
queue *queue_of(CUstream handle);

/* For the application, which may name any GPU's stream. */
queue *any_queue_of(void *handle);

/* ---- graphs.c ---- */

void join_capture(queue *self, CUgraph graph);

/* ---- memory.c ---- */

CUdeviceptr allocate_device_memory(size_t bytes);
void free_device_memory(CUdeviceptr address);
void require_device_memory(CUdeviceptr address, size_t bytes);

#pragma GCC visibility pop

#endif
