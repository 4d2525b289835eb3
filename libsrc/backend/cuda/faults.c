#include "backend/cuda/faults.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/graph.h"
#include "backend/cuda/stream.h"
#include "backend/device.h"

/* Pinning memory is slow, and freeing it waits for the GPU. So slots come in slabs, which stay. */
enum { SLOTS_PER_SLAB = 1024 };

typedef struct slot {
    sp_report_slot base;
    const sp_gpu *gpu;
    sp_fault *fault;
    bool is_in_graphs;
    struct slot *next_spare;
} slot;

typedef struct slab {
    struct slab *next;
    slot slots[SLOTS_PER_SLAB];
} slab;

/* It is taken under the lock of the reports, so never held in a call to the driver. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static slab *slabs;
static slot *spares[SP_MAX_CUDA_DEVICES];

static void describe(const sp_fault *fault, const char *culprit, char text[SP_DEFERRED_CAPACITY]) {
    const size_t room = SP_DEFERRED_CAPACITY;
    char value[24];
    if (fault->is_unsigned)
        (void)snprintf(value, sizeof value, "%" PRIu64, (uint64_t)fault->value);
    else
        (void)snprintf(value, sizeof value, "%" PRId64, fault->value);
    if (fault->kind == SP_FAULT_KEY)
        (void)snprintf(text, room,
                       "%s had a bad key: keys[%" PRId64 "] is %s, but the output has %" PRId64 " rows",
                       culprit, fault->position, value, fault->bound);
    else if (fault->kind == SP_FAULT_SORTED_KEYS)
        (void)snprintf(text, room, "%s had a bad key: its keys were sorted with one past their groups",
                       culprit);
    else if (fault->kind == SP_FAULT_ROW)
        (void)snprintf(text, room,
                       "%s had a bad index: index[%" PRId64 "] is %s, outside the input's %" PRId64 " rows",
                       culprit, fault->position, value, fault->bound);
    else if (fault->kind == SP_FAULT_INDEX)
        (void)snprintf(text, room, "%s had a bad index: %s is outside the %" PRId64 " items", culprit, value,
                       fault->bound);
    else if (fault->kind == SP_FAULT_BOUND)
        (void)snprintf(text, room,
                       "%s had a bad offset: segment %" PRId64
                       " has a bound of %s, but the input has %" PRId64 " rows",
                       culprit, fault->position, value, fault->bound);
    else if (fault->kind == SP_FAULT_OFFSET_DECREASES)
        (void)snprintf(text, room, "%s had offsets that decrease: offsets[%" PRId64 "] is %s, after %" PRId64,
                       culprit, fault->position, value, fault->bound);
    else
        (void)snprintf(text, room,
                       "%s had a bad offset: offsets[%" PRId64 "] is %s, but the input has %" PRId64 " rows",
                       culprit, fault->position, value, fault->bound);
}

static bool take_fault(sp_report_slot *base, char text[SP_DEFERRED_CAPACITY]) {
    const slot *self = (slot *)base;
    /* Pinned memory goes with a reset, and is not a forked child's. */
    if (!sp_driver_usable() || sp_gpu_refuse_if_reset(self->gpu) != STREAMPOL_OK ||
        !__atomic_load_n(&self->fault->is_set, __ATOMIC_ACQUIRE))
        return false;
    describe(self->fault, self->is_in_graphs ? "a reduction in a CUDA graph" : "an earlier reduction", text);
    __atomic_store_n(&self->fault->is_set, 0, __ATOMIC_RELEASE);
    return true;
}

static void keep_spare(slot *self) {
    self->next_spare = spares[self->gpu->id];
    spares[self->gpu->id] = self;
}

static void release_slot(sp_report_slot *base) {
    if (!sp_driver_usable()) /* a forked child must keep away from the lock */
        return;
    pthread_mutex_lock(&lock);
    keep_spare((slot *)base);
    pthread_mutex_unlock(&lock);
}

static streampol_status add_slab(const sp_gpu *gpu) {
    slab *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("the errors of queued work");
    sp_fault *faults;
    const streampol_status status =
        SP_CU(MemHostAlloc, (void **)&faults, SLOTS_PER_SLAB * sizeof *faults, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != STREAMPOL_OK) {
        free(made);
        return status;
    }
    pthread_mutex_lock(&lock);
    made->next = slabs;
    slabs = made;
    for (int i = 0; i < SLOTS_PER_SLAB; i++) {
        made->slots[i] = (slot){.base = {take_fault, release_slot}, .gpu = gpu, .fault = &faults[i]};
        keep_spare(&made->slots[i]);
    }
    pthread_mutex_unlock(&lock);
    return STREAMPOL_OK;
}

static slot *take_spare(const sp_gpu *gpu) {
    pthread_mutex_lock(&lock);
    slot *taken = spares[gpu->id];
    if (taken)
        spares[gpu->id] = taken->next_spare;
    pthread_mutex_unlock(&lock);
    return taken;
}

static streampol_status make_slot(const sp_report_request *request, sp_report_slot **base) {
    const sp_gpu *gpu = sp_gpu_of(request->stream);
    slot *taken;
    while (!(taken = take_spare(gpu)))
        SP_TRY(add_slab(gpu));
    taken->is_in_graphs = request->queue_id == SP_IN_GRAPHS;
    *taken->fault = (sp_fault){0};
    *base = &taken->base;
    return STREAMPOL_OK;
}

static void CUDA_CB leave_graph(void *report) {
    sp_report_release(report);
}

streampol_status sp_faults_begin(const streampol_stream *stream, sp_lasting_error *lasting,
                                 sp_fault_place *place) {
    sp_report_request request = {stream, SP_IN_GRAPHS, lasting, make_slot};
    bool is_capturing;
    sp_report *report;
    SP_TRY(sp_cuda_stream_is_capturing(stream, &is_capturing));
    if (!is_capturing)
        SP_TRY(sp_cuda_stream_driver_id(stream, &request.queue_id));
    SP_TRY(sp_report_open(&request, &report));
    *place = (sp_fault_place){((slot *)sp_report_get_slot(report))->fault, is_capturing ? NULL : report};
    return is_capturing ? sp_graph_keep(stream->handle, leave_graph, report) : STREAMPOL_OK;
}

streampol_status sp_faults_end(streampol_stream *stream, const sp_fault_place *place) {
    if (!place->report)
        return STREAMPOL_OK;
    const streampol_status status = sp_report_follow(place->report, stream);
    sp_report_release(place->report);
    return status;
}
