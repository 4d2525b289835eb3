/* Memory that is allocated and freed in a stream's order. */
#include <stdlib.h>

#include "state.h"

struct CUmemPoolHandle_st {
    CUmemoryPool next;
    int device;
    bool may_add_waits;
};

static CUmemoryPool pools;
static long loans;

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps) {
    ENTER(NEEDS_NO_CAPTURE);
    if (!has_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    *pool = allocate_zeroed(sizeof **pool);
    **pool = (struct CUmemPoolHandle_st){pools, poolProps->location.id, true};
    pools = *pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    ENTER(NEEDS_NO_CAPTURE);
    if (attr == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES)
        pool->may_add_waits = *(const int *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    ENTER(NEEDS_NO_CAPTURE);
    if (pool != pools)
        broken_rule("the double destroys only the newest pool");
    pools = pool->next;
    free(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    if (pool->device != queue_of(hStream)->context->device)
        broken_rule("the pool is another GPU's");
    if (pool->may_add_waits)
        broken_rule("this pool may make one stream wait for another");
    *dptr = allocate_device_memory(bytesize);
    loans++;
    return CUDA_SUCCESS;
}

static void give_back(const work *self) {
    free_device_memory((uintptr_t)self->target);
    loans--;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    const work freeing = {.run = give_back, .target = (void *)dptr};
    if (queue_of(hStream)->capture)
        give_back(&freeing);
    else
        queue_add(queue_of(hStream), freeing);
    return CUDA_SUCCESS;
}

long double_pool_loans(void) {
    LOCK();
    return loans;
}
