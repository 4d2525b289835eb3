/* Memory that is allocated and freed in a stream's order, from a pool of the library's own, so that no call
 * waits. In a capture, the graph owns it. The GPU's context must be current. */
#ifndef SP_BACKEND_CUDA_POOL_H
#define SP_BACKEND_CUDA_POOL_H

#include "backend/cuda/gpu.h"

streampol_status sp_pool_allocate(const sp_gpu *gpu, CUstream stream, size_t bytes, CUdeviceptr *address);

/* Returns `status`, or its own failure if that is STREAMPOL_OK. */
streampol_status sp_pool_free(const sp_gpu *gpu, CUstream stream, CUdeviceptr address,
                              streampol_status status);

#endif
