#include "backend/cuda/blocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "backend/cuda/graph.h"
#include "backend/device.h"

/* So that calls of about one size share their blocks. */
enum { STEP_BYTES = 64 << 10 };

static const unsigned long long no_stream = ~0ULL;

typedef struct block {
    struct block *next;
    CUdeviceptr address;
    size_t bytes;
    CUevent last_use;
    unsigned long long stream_id; /* of that use */
    atomic_bool is_taken;         /* by a call or a graph */
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *blocks[SP_MAX_CUDA_DEVICES];

/* A capture has no id, and its work is in no order with anything that has been queued. */
static streampol_status identify(CUstream stream, unsigned long long *id) {
    CUstreamCaptureStatus capture;
    SP_TRY(SP_CU(StreamIsCapturing, stream, &capture));
    *id = no_stream;
    return capture == CU_STREAM_CAPTURE_STATUS_NONE ? SP_CU(StreamGetId, stream, id) : STREAMPOL_OK;
}

static bool is_idle(const block *each) {
    return !atomic_load(&each->is_taken) && sp_cu.EventQuery(each->last_use) == CUDA_SUCCESS;
}

static block *find_fit(block *first, size_t bytes, unsigned long long stream_id) {
    for (block *each = first; each; each = each->next) {
        if (each->bytes < bytes || each->bytes / 2 > bytes || atomic_load(&each->is_taken))
            continue;
        if ((stream_id != no_stream && each->stream_id == stream_id) || is_idle(each))
            return each;
    }
    return NULL;
}

static void destroy(block *gone) {
    if (gone->address)
        (void)sp_cu.MemFree(gone->address);
    if (gone->last_use)
        (void)sp_cu.EventDestroy(gone->last_use);
    free(gone);
}

/* The newest stay. */
static void trim(block **link, size_t kept_bytes) {
    for (block *each; (each = *link);) {
        const size_t idle_bytes = is_idle(each) ? each->bytes : 0;
        if (idle_bytes > kept_bytes) {
            *link = each->next;
            destroy(each);
        } else {
            kept_bytes -= idle_bytes;
            link = &each->next;
        }
    }
}

static streampol_status add(block **first, size_t bytes, block **added) {
    block *made = calloc(1, sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a block of GPU memory");
    streampol_status status = SP_CU(EventCreate, &made->last_use, CU_EVENT_DISABLE_TIMING);
    if (status == STREAMPOL_OK && sp_cu.MemAlloc(&made->address, bytes) != CUDA_SUCCESS) {
        trim(first, 0);
        status = SP_CU(MemAlloc, &made->address, bytes);
    }
    if (status != STREAMPOL_OK) {
        destroy(made);
        return status;
    }
    made->bytes = bytes;
    made->next = *first;
    *first = *added = made;
    return STREAMPOL_OK;
}

streampol_status sp_blocks_take(const sp_gpu *gpu, CUstream stream, size_t bytes, size_t kept_bytes,
                                CUdeviceptr *address) {
    unsigned long long stream_id;
    SP_TRY(identify(stream, &stream_id));
    bytes = (bytes / STEP_BYTES + 1) * STEP_BYTES;
    streampol_status status = STREAMPOL_OK;
    pthread_mutex_lock(&lock);
    block *found = find_fit(blocks[gpu->id], bytes, stream_id);
    if (!found) {
        if (stream_id != no_stream) /* a wait for the GPU would ruin a capture */
            trim(&blocks[gpu->id], kept_bytes);
        status = add(&blocks[gpu->id], bytes, &found);
    }
    if (status == STREAMPOL_OK) {
        atomic_store(&found->is_taken, true);
        *address = found->address;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static void CUDA_CB release(void *returned) {
    atomic_store(&((block *)returned)->is_taken, false);
}

/* If this fails, nothing tells when the block's work is done, so it stays taken. */
streampol_status sp_blocks_return(const sp_gpu *gpu, CUstream stream, CUdeviceptr address) {
    pthread_mutex_lock(&lock);
    block *own = blocks[gpu->id];
    while (own->address != address)
        own = own->next;
    pthread_mutex_unlock(&lock);
    SP_TRY(identify(stream, &own->stream_id));
    if (own->stream_id == no_stream)
        return sp_graph_keep(stream, release, own);
    SP_TRY(SP_CU(EventRecord, own->last_use, stream));
    release(own);
    return STREAMPOL_OK;
}
