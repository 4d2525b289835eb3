// Writes one result to each of the call's outputs.
#ifndef SP_KERNELS_CUDA_GROUPED_RESULTS_CUH
#define SP_KERNELS_CUDA_GROUPED_RESULTS_CUH

#include "kernels/cuda/grouped/digits.cuh"
#include "kernels/spoil.h"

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

SP_INLINE const I64 *fill_of(const sp_grouped_args &args, const sp_target &target) {
    return args.strides + target.first_stride + args.num_kept_digits;
}

SP_OUTLINE void store_fill(void *out, int size, const I64 *fill) {
    sp_store_fill(out, size, fill);
}

// `is_empty` says that the group has no rows, not even of skipped NaNs.
template <bool HasOnePlace = false, class Fold>
SP_INLINE void write_results(const Partial<Fold> &partial, const sp_grouped_args &args, const sp_pass &pass,
                             I64 group, I64 place, bool is_empty) {
    int i = pass.first_target;
#pragma unroll 1
    do {
        const sp_target &target = args.targets[i];
        sp_finish finish =
            finish_at<HasOnePlace>(args, target, args.strides + target.first_stride, group, place);
        const bool has_none = is_empty || (args.has_where && partial.count == 0);
        finish.has_init = finish.has_init || (has_none && finish.init_is_identity);
        if (SP_RARELY(finish.has_fill) && partial.count == 0)
            store_fill(finish.out, finish.out_size, fill_of(args, target));
        else
            Fold::finish(partial.state, partial.count, finish);
    } while (++i < pass.end_target);
}

} // namespace SP_TARGET

#endif
