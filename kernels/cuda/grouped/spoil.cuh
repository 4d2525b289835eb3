// Replaces all the results of a call that has met a bad offset, key or index, with no launch of its own.
//
// A block may have written its results before another finds the fault. So each block counts itself done, in
// the word that also tells of a fault, and the last one learns both from one atomic addition.
#ifndef SP_KERNELS_CUDA_GROUPED_SPOIL_CUH
#define SP_KERNELS_CUDA_GROUPED_SPOIL_CUH

#include "kernels/cuda/grouped/results.cuh"
#include "kernels/spoil.h"

namespace SP_TARGET {

// True in every thread of the last block, if there was a fault. Its writes then come after all the others'.
// Every thread of the grid calls it.
SP_INLINE bool must_spoil(const sp_fault_line &line) {
    __syncthreads();
    bool is_last_after_fault = false;
    if (threadIdx.x == 0) {
        const U32 other_blocks = (gridDim.x * gridDim.y) - 1;
        U32 word = 0;
        if (other_blocks == 0)
            word = __ldcg(line.word);
        else
            asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;"
                         : "=r"(word)
                         : "l"(line.word)
                         : "memory");
        is_last_after_fault = word == (SP_FAULT_FOUND | other_blocks);
    }
    return __syncthreads_or(is_last_after_fault) != 0;
}

// Shares the calls of visit(group, place) among the threads of one block.
template <class Visit>
SP_INLINE void for_each_result(const sp_grouped_args &args, I64 groups, Visit visit) {
#pragma unroll 1
    for (I64 result = threadIdx.x; result < groups * args.kept_count; result += blockDim.x)
        visit(result / args.kept_count, result % args.kept_count);
}

SP_OUTLINE void spoil_result(const sp_grouped_args &args, I64 group, I64 place) {
#pragma unroll 1
    for (int i = 0; i < args.num_targets; i++) {
        const sp_target &target = args.targets[i];
        const sp_finish finish = finish_at(args, target, args.strides + target.first_stride, group, place);
        sp_spoil_result(&finish);
    }
}

} // namespace SP_TARGET

#endif
