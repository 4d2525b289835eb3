/* What pool.h offers, for a GPU that has no memory pools, as some virtual ones are. */
#ifndef SP_BACKEND_CUDA_BLOCKS_H
#define SP_BACKEND_CUDA_BLOCKS_H

#include "backend/cuda/gpu.h"

/* Keeps up to `kept_bytes` of idle blocks. To give back more, it waits for the GPU. */
streampol_status sp_blocks_take(const sp_gpu *gpu, CUstream stream, size_t bytes, size_t kept_bytes,
                                CUdeviceptr *address);

/* The block serves another call once the work so far has run, or in a capture, once the graph is gone. */
streampol_status sp_blocks_return(const sp_gpu *gpu, CUstream stream, CUdeviceptr address);

#endif
