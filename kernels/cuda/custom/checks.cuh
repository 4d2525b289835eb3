// A custom op's own checks of its indices, and what its `store` may ask about a result.
//
// A bad index is only noted in shared memory, which takes no branch and no call. So the loads that a
// function guards with the answer still overlap. The block reports it at its end.
#ifndef SP_KERNELS_CUDA_CUSTOM_CHECKS_CUH
#define SP_KERNELS_CUDA_CUSTOM_CHECKS_CUH

#include "kernels/cuda/grouped/labels.cuh"

namespace SP_TARGET {

struct CustomChecks {
    I64 index, length;
    bool has_bad_index, is_spoiling;
};

__shared__ __align__(16) CustomChecks custom_checks; // NOLINT(misc-definitions-in-headers)

// A barrier must follow.
SP_INLINE void clear_custom_checks() {
    if (threadIdx.x == 0)
        custom_checks.has_bad_index = custom_checks.is_spoiling = false;
}

// NOLINTBEGIN(misc-definitions-in-headers): LTO-IR may call them too
#if SP_CHECKS_INDICES
extern "C" __device__ int streampol_custom_check_index(long long index, long long length) {
    const bool is_inside = index >= 0 && index < length;
    if (!is_inside) {
        custom_checks.index = index;
        custom_checks.length = length;
        custom_checks.has_bad_index = true;
    }
    return is_inside;
}
#endif

extern "C" __device__ int streampol_custom_is_spoiled() {
    return custom_checks.is_spoiling;
}
// NOLINTEND(misc-definitions-in-headers)

// The whole block calls these two.
SP_INLINE void report_bad_index(const sp_fault_line &line) {
    if constexpr (SP_CHECKS_INDICES != 0) {
        __syncthreads();
        if (threadIdx.x == 0 && custom_checks.has_bad_index)
            report_fault(line, {}, SP_FAULT_INDEX, 0, custom_checks.index, custom_checks.length);
    }
}

SP_INLINE void begin_spoiling() {
    if (threadIdx.x == 0)
        custom_checks.is_spoiling = true;
    __syncthreads();
}

} // namespace SP_TARGET

#endif
