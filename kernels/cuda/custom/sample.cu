// A program like those that NVRTC gets, so that the linters see the headers which no other file includes.
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "bindings/python/streampol/compute/_prelude.cuh"

#define SP_VALUE_TYPE SP_TYPE_F32
#define SP_VALUE_SIZE 4
#define SP_CONTEXT_SIZE 0
#define SP_CHECKS_INDICES 1
namespace sp_library {
#include "kernels/cuda/custom/kernels.cuh"
using sp_item = sp_cuda::Raw<sp_cuda::F32, 4, 4>;
} // namespace sp_library

__device__ static float add(float a, float b) {
    return numbers::plus(a, b);
}

SP_CUSTOM_FUNCTION(sp_op_combine, add)
using sp_none = sp_library::sp_absent;
using sp_kernels = sp_library::sp_kernels_of<sp_library::sp_item, sp_library::sp_item, sp_op_combine, sp_none,
                                             sp_none, sp_none, sp_none>;
SP_DIRECT_KERNEL
