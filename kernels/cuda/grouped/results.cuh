// Writes one result to each of the call's outputs.
#ifndef SP_KERNELS_CUDA_GROUPED_RESULTS_CUH
#define SP_KERNELS_CUDA_GROUPED_RESULTS_CUH

#include "kernels/cuda/grouped/digits.cuh"

namespace SP_TARGET {

// The target's finish for the result of `group` at `place` among the kept dimensions, if there are any.
template <bool HasOnePlace = false>
SP_INLINE sp_finish finish_at(const sp_grouped_args &args, const sp_target &target, const I64 *strides,
                              I64 group, I64 place) {
    I64 offset = group * target.group_stride;
    if constexpr (!HasOnePlace)
        for_each_digit(args.digits, args.num_kept_digits, place,
                       [&](int d, I64 steps) { offset += steps * strides[d]; });
    sp_finish finish = target.finish;
    finish.out = static_cast<char *>(finish.out) + offset;
    return finish;
}

template <bool HasOnePlace = false, class Fold>
SP_INLINE void write_results(const Partial<Fold> &partial, const sp_grouped_args &args, const sp_pass &pass,
                             I64 group, I64 place, bool is_empty) {
    int i = pass.first_target;
#pragma unroll 1
    do {
        const sp_target &target = args.targets[i];
        sp_finish finish =
            finish_at<HasOnePlace>(args, target, args.strides + target.first_stride, group, place);
        finish.has_init = finish.has_init || (is_empty && finish.init_is_identity);
        Fold::finish(partial.state, partial.count, finish);
    } while (++i < pass.end_target);
}

} // namespace SP_TARGET

#endif
