#include "backend/cuda/scratch.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "backend/cuda/graph.h"
#include "backend/device.h"

enum {
    /* With its counters in place of one more slot, a slab is 16 MiB. It serves twice the default pool. */
    SLOTS_PER_SLAB = 255,
    SLAB_BYTES = (SLOTS_PER_SLAB + 1) * SP_SCRATCH_BYTES,
    COUNTER_BYTES = SLOTS_PER_SLAB * sizeof(sp_scratch_counters),
    /* Often enough that the least recently used slot of a full slab has been counted several times. */
    NEW_STREAMS_PER_CENSUS = 32
};
static_assert(SLOTS_PER_SLAB * sizeof(sp_scratch_counters) <= SP_SCRATCH_BYTES,
              "the counters take the room of one slot");

static const uint64_t no_stream = UINT64_MAX;

struct sp_scratch_slot {
    uint64_t stream_id;
    uint64_t last_used;
    _Atomic uint64_t launched;
    atomic_bool in_graph;
    const volatile sp_scratch_counters *counted; /* the last census: late perhaps, but never ahead */
    sp_scratch memory;
};

typedef struct slab {
    struct slab *next;
    CUdeviceptr memory;
    sp_scratch_counters *census; /* pinned, so that copying to it does not wait */
    sp_scratch_slot slots[SLOTS_PER_SLAB];
} slab;

typedef struct pool {
    slab *slabs;
    uint64_t uses, new_streams;
} pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pool pools[SP_MAX_CUDA_DEVICES];

/* On a stream of its own, because the caller's may be capturing or far behind. */
static streampol_status clear_slab(CUdeviceptr memory) {
    CUstream stream;
    SP_TRY(SP_CU(StreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, INT32_MIN));
    streampol_status status = SP_CU(MemsetD8Async, memory, 0, SLAB_BYTES, stream);
    if (status == STREAMPOL_OK)
        status = SP_CU(StreamSynchronize, stream);
    (void)sp_cu.StreamDestroy(stream);
    return status;
}

static streampol_status fill_slab(slab *made) {
    SP_TRY(SP_CU(MemAlloc, &made->memory, SLAB_BYTES));
    SP_TRY(SP_CU(MemHostAlloc, (void **)&made->census, COUNTER_BYTES, 0));
    SP_TRY(clear_slab(made->memory));
    for (size_t i = 0; i < SLOTS_PER_SLAB; i++) {
        made->census[i] = (sp_scratch_counters){0};
        made->slots[i].stream_id = no_stream;
        made->slots[i].counted = &made->census[i];
        made->slots[i].memory = (sp_scratch){.counters = made->memory + (i * sizeof(sp_scratch_counters)),
                                             .partials = made->memory + ((i + 1) * SP_SCRATCH_BYTES)};
    }
    return STREAMPOL_OK;
}

static streampol_status add_slab(pool *self) {
    slab *made = calloc(1, sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("scratch slots");
    streampol_status status = fill_slab(made);
    if (status != STREAMPOL_OK) {
        if (made->census)
            (void)sp_cu.MemFreeHost(made->census);
        if (made->memory)
            (void)sp_cu.MemFree(made->memory);
        free(made);
        return status;
    }
    made->next = self->slabs;
    self->slabs = made;
    return STREAMPOL_OK;
}

static sp_scratch_slot *find_slot(const pool *self, uint64_t stream_id) {
    for (slab *each = self->slabs; each; each = each->next)
        for (int i = 0; i < SLOTS_PER_SLAB; i++)
            if (each->slots[i].stream_id == stream_id)
                return &each->slots[i];
    return NULL;
}

static bool is_idle(const sp_scratch_slot *slot) {
    return !atomic_load(&slot->in_graph) && slot->counted->finished == atomic_load(&slot->launched);
}

/* The idle slot that has gone unused for longest. */
static streampol_status take_idle_slot(pool *self, sp_scratch_slot **slot) {
    sp_scratch_slot *best = NULL;
    for (slab *each = self->slabs; each; each = each->next)
        for (int i = 0; i < SLOTS_PER_SLAB; i++)
            if ((!best || each->slots[i].last_used < best->last_used) && is_idle(&each->slots[i]))
                best = &each->slots[i];
    if (!best) {
        SP_TRY(add_slab(self));
        best = &self->slabs->slots[0];
    }
    best->stream_id = no_stream;
    best->last_used = 0;
    *slot = best;
    return STREAMPOL_OK;
}

static streampol_status queue_census(const pool *self, CUstream stream) {
    for (const slab *each = self->slabs; each; each = each->next)
        SP_TRY(SP_CU(MemcpyDtoHAsync, each->census, each->memory, COUNTER_BYTES, stream));
    return STREAMPOL_OK;
}

static streampol_status lend(pool *self, CUstream stream, uint64_t stream_id, sp_scratch_slot **slot) {
    *slot = find_slot(self, stream_id);
    if (!*slot) {
        if (++self->new_streams % NEW_STREAMS_PER_CENSUS == 0)
            SP_TRY(queue_census(self, stream));
        SP_TRY(take_idle_slot(self, slot));
        (*slot)->stream_id = stream_id;
    }
    (*slot)->last_used = ++self->uses;
    atomic_fetch_add(&(*slot)->launched, 1);
    return STREAMPOL_OK;
}

streampol_status sp_scratch_for_stream(const sp_gpu *gpu, CUstream stream, uint64_t stream_id,
                                       sp_scratch *scratch, sp_scratch_slot **slot) {
    pthread_mutex_lock(&lock);
    streampol_status status = lend(&pools[gpu->id], stream, stream_id, slot);
    pthread_mutex_unlock(&lock);
    SP_TRY(status);
    *scratch = (*slot)->memory;
    scratch->counts_finish = true;
    return STREAMPOL_OK;
}

void sp_scratch_cancel(sp_scratch_slot *slot) {
    atomic_fetch_sub(&slot->launched, 1);
}

static void CUDA_CB leave_graph(void *slot) {
    atomic_store(&((sp_scratch_slot *)slot)->in_graph, false);
}

streampol_status sp_scratch_for_graph(const sp_gpu *gpu, CUstream stream, sp_scratch *scratch) {
    sp_scratch_slot *slot;
    pthread_mutex_lock(&lock);
    streampol_status status = take_idle_slot(&pools[gpu->id], &slot);
    if (status == STREAMPOL_OK)
        atomic_store(&slot->in_graph, true);
    pthread_mutex_unlock(&lock);
    SP_TRY(status);

    *scratch = slot->memory;
    scratch->takes_turns = true;
    return sp_graph_keep(stream, leave_graph, slot);
}
