#include "backend/cuda/pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "backend/cuda/blocks.h"
#include "backend/device.h"

/* What a pool keeps for the next call when the GPU goes idle. Mapping it again takes milliseconds. */
enum { KEPT_BYTES = 512 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUmemoryPool pools[SP_MAX_CUDA_DEVICES];

static streampol_status set_up_pool(CUmemoryPool pool) {
    /* Otherwise the driver may make one stream wait for another, to reuse its memory. */
    SP_TRY(SP_CU(MemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
    return SP_CU(MemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){KEPT_BYTES});
}

static streampol_status add_pool(int32_t gpu_id) {
    if (atomic_load(&pools[gpu_id]))
        return STREAMPOL_OK;
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu_id}};
    CUmemoryPool pool;
    SP_TRY(SP_CU(MemPoolCreate, &pool, &properties));
    streampol_status status = set_up_pool(pool);
    if (status == STREAMPOL_OK)
        atomic_store(&pools[gpu_id], pool);
    else
        (void)sp_cu.MemPoolDestroy(pool);
    return status;
}

static streampol_status take_from_pool(const sp_gpu *gpu, CUstream stream, size_t bytes,
                                       CUdeviceptr *address) {
    if (!atomic_load(&pools[gpu->id])) {
        pthread_mutex_lock(&lock);
        streampol_status status = add_pool(gpu->id);
        pthread_mutex_unlock(&lock);
        SP_TRY(status);
    }
    return SP_CU(MemAllocFromPoolAsync, address, bytes, atomic_load(&pools[gpu->id]), stream);
}

streampol_status sp_pool_allocate(const sp_gpu *gpu, CUstream stream, size_t bytes, CUdeviceptr *address) {
    const streampol_status status = gpu->has_pools ? take_from_pool(gpu, stream, bytes, address)
                                                   : sp_blocks_take(gpu, stream, bytes, KEPT_BYTES, address);
    if (status != STREAMPOL_OK)
        return SP_FAIL(status, "%s, for %zu bytes of GPU memory", streampol_last_error(), bytes);
    return STREAMPOL_OK;
}

streampol_status sp_pool_free(const sp_gpu *gpu, CUstream stream, CUdeviceptr address,
                              streampol_status status) {
    if (!gpu->has_pools) {
        const streampol_status returned = sp_blocks_return(gpu, stream, address);
        return status == STREAMPOL_OK ? returned : status;
    }
    const CUresult result = sp_cu.MemFreeAsync(address, stream);
    return status == STREAMPOL_OK ? sp_driver_check("cuMemFreeAsync", result) : status;
}
