#include "backend/cuda/handles.h"

#include <pthread.h>
#include <stdlib.h>

#include "backend/device.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    sp_handle *all, *spares;
} of_gpus[SP_MAX_CUDA_DEVICES];

/* A new stream should not queue behind an old one's work. But a program that runs far ahead of the GPU must
 * not make a handle for each of its streams, so with this many busy spares the oldest is taken all the same.
 */
enum { MOST_BUSY_SPARES = 32 };

static sp_handle **find_spare(sp_handle **link, int32_t priority) {
    sp_handle **oldest = NULL;
    int busy = 0;
    for (; *link; link = &(*link)->next_spare) {
        if ((*link)->priority != priority || !sp_cuda_is_uncaptured((*link)->stream))
            continue;
        if (++busy <= MOST_BUSY_SPARES && sp_cu.StreamQuery((*link)->stream) == CUDA_SUCCESS)
            return link;
        oldest = link;
    }
    return busy >= MOST_BUSY_SPARES ? oldest : NULL;
}

static sp_handle *take_spare(const sp_gpu *gpu, int32_t priority) {
    pthread_mutex_lock(&lock);
    sp_handle **link = find_spare(&of_gpus[gpu->id].spares, priority);
    sp_handle *spare = link ? *link : NULL;
    if (spare) {
        *link = spare->next_spare;
        spare->earlier_uses++;
    }
    pthread_mutex_unlock(&lock);
    return spare;
}

static streampol_status create_stream(sp_handle *handle) {
    SP_TRY(SP_CU(StreamCreateWithPriority, &handle->stream, CU_STREAM_DEFAULT, handle->priority));
    unsigned long long id = 0;
    const streampol_status status = SP_CU(StreamGetId, handle->stream, &id);
    if (status != STREAMPOL_OK)
        (void)sp_cu.StreamDestroy(handle->stream);
    handle->driver_id = id;
    return status;
}

streampol_status sp_handle_take(const sp_gpu *gpu, int32_t priority, sp_handle **handle) {
    *handle = take_spare(gpu, priority);
    if (*handle)
        return STREAMPOL_OK;
    sp_handle *made = calloc(1, sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a stream");
    made->priority = priority;
    const streampol_status status = create_stream(made);
    if (status != STREAMPOL_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&lock);
    made->next = of_gpus[gpu->id].all;
    of_gpus[gpu->id].all = made;
    pthread_mutex_unlock(&lock);
    *handle = made;
    return STREAMPOL_OK;
}

void sp_handle_give_back(const sp_gpu *gpu, sp_handle *handle) {
    pthread_mutex_lock(&lock);
    handle->next_spare = of_gpus[gpu->id].spares;
    of_gpus[gpu->id].spares = handle;
    pthread_mutex_unlock(&lock);
}

uint64_t sp_handle_count_uses(const sp_gpu *gpu, uint64_t driver_id) {
    pthread_mutex_lock(&lock);
    const sp_handle *handle = of_gpus[gpu->id].all;
    while (handle && handle->driver_id != driver_id)
        handle = handle->next;
    pthread_mutex_unlock(&lock);
    return handle ? handle->earlier_uses : 0;
}
