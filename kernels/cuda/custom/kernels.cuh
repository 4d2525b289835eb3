// The kernels of a custom op, which NVRTC compiles. libsrc/backend/cuda/custom/program.c includes this in a
// namespace, and ends the program with one of the macros below. The op's source comes in between and may
// define any macro, so their words all start with "sp_".
#ifndef SP_KERNELS_CUDA_CUSTOM_KERNELS_CUH
#define SP_KERNELS_CUDA_CUSTOM_KERNELS_CUH

#include "kernels/cuda/custom/bounds.cuh"
#include "kernels/cuda/custom/checks.cuh"
#include "kernels/cuda/custom/fold.cuh"
#include "kernels/cuda/grouped/packed.cuh"
#include "kernels/cuda/grouped/tiles.cuh"
#include "kernels/cuda/whole.cuh"

namespace SP_TARGET {

template <class Op>
inline constexpr bool has_shifts<Custom<Op>> = is_present<typename Op::Bounds>;
template <class Op>
inline constexpr bool may_prefetch<Custom<Op>> = !has_shifts<Custom<Op>> && !is_present<typename Op::Load>;

template <class TheItem, class TheOutput, class TheCombine, class TheTransform, class TheLoad, class TheStore,
          class TheBounds>
struct Kernels {
    struct Op {
        using Item = TheItem;
        using Output = TheOutput;
        using Combine = TheCombine;
        using Transform = TheTransform;
        using Load = TheLoad;
        using Store = TheStore;
        using Bounds = TheBounds;
    };
    using Fold = Custom<Op>;
    static_assert(sizeof(Partial<Fold>) <= SP_CUSTOM_PARTIAL_BYTES(SP_VALUE_SIZE));

    SP_INLINE static void sp_direct(const sp_whole_args &args) { reduce_direct<Fold, TheItem>(args); }
    SP_INLINE static void sp_general(const sp_whole_args &args, const sp_walk &walk) {
        reduce_general<Fold>(args, walk);
    }
    SP_INLINE static void sp_tiles(const sp_grouped_args &args, const sp_tiles_args &tiles) {
        reduce_tiles<Running<Fold>>(args, tiles);
        if constexpr (SP_CHECKS_INDICES != 0)
            spoil_after_fault(args, 1);
    }
    SP_INLINE static void sp_packed(const sp_grouped_args &args, const sp_packed_args &packed) {
        reduce_packed<Running<Fold>>(args, packed);
    }
    SP_INLINE static void sp_pieces(const sp_grouped_args &args, const sp_pieces_args &pieces) {
        typename Running<Fold>::Memory none;
        work_through_share<Running<Fold>, false>(args, pieces, none);
        spoil_after_fault(args, pieces.segments);
    }
    SP_INLINE static void sp_plain_pieces(const sp_grouped_args &args, const sp_pieces_args &pieces) {
        typename Running<Fold>::Memory none;
        work_through_share<Running<Fold>, true>(args, pieces, none);
        spoil_after_fault(args, pieces.segments);
    }
    SP_INLINE static void sp_bounds(const sp_grouped_args &args, const sp_bounds_args &bounds) {
        lay_end_to_end<TheBounds>(bounds, args.fault);
        report_bad_index(args.fault);
    }

    SP_INLINE static void sp_start(const CustomValues &values) { start(values.words); }
    SP_INLINE static void sp_start(const sp_grouped_args &args) { start(args.custom.values.words); }

private:
    SP_INLINE static void start(const uint64_t *words) {
        clear_custom_checks();
        share_custom_values(words);
    }

    SP_INLINE static void spoil_after_fault(const sp_grouped_args &args, I64 groups) {
        report_bad_index(args.fault);
        if (!must_spoil(args.fault))
            return;
        begin_spoiling();
        Room<typename Fold::Result> spoiled;
        sp_spoil_value(spoiled.bytes, SP_VALUE_TYPE, SP_VALUE_SIZE);
        for_each_result(args, groups, [&](I64 group, I64 place) {
            Fold::write(bit_cast<typename Fold::Result>(spoiled),
                        finish_at(args, args.custom.target, args.strides, group, place));
        });
    }
};

} // namespace SP_TARGET

using sp_absent = SP_TARGET::Absent;
using sp_values = SP_TARGET::CustomValues;
template <class... Parts>
using sp_kernels_of = SP_TARGET::Kernels<Parts...>;

#define SP_CUSTOM_FUNCTION(role, ...)                                                                 \
    struct role {                                                                                     \
        template <class... sp_types>                                                                  \
        SP_INLINE static auto sp_call(sp_types... sp_all) -> decltype(__VA_ARGS__(sp_all...)) {       \
            return __VA_ARGS__(sp_all...);                                                            \
        }                                                                                             \
        struct sp_braced {                                                                            \
            template <class... sp_types>                                                              \
            __device__ static auto sp_call(sp_types... sp_all) -> decltype(__VA_ARGS__({sp_all}...)); \
        };                                                                                            \
    };

#define SP_CUSTOM_KERNEL                                                       \
    extern "C" __global__ void __launch_bounds__(sp_library::SP_BLOCK_THREADS, \
                                                 sp_library::SP_BLOCKS_PER_MULTIPROCESSOR)
#define SP_ARGUMENT(type) const __grid_constant__ sp_library::type

#define SP_DIRECT_KERNEL                                                                                     \
    SP_CUSTOM_KERNEL sp_direct_custom(SP_ARGUMENT(sp_whole_args) sp_first, SP_ARGUMENT(sp_values) sp_last) { \
        sp_kernels::sp_start(sp_last);                                                                       \
        sp_kernels::sp_direct(sp_first);                                                                     \
    }
#define SP_GENERAL_KERNEL                                                                                   \
    SP_CUSTOM_KERNEL sp_general_custom(SP_ARGUMENT(sp_whole_args) sp_first, SP_ARGUMENT(sp_walk) sp_second, \
                                       SP_ARGUMENT(sp_values) sp_last) {                                    \
        sp_kernels::sp_start(sp_last);                                                                      \
        sp_kernels::sp_general(sp_first, sp_second);                                                        \
    }
#define SP_GROUPED_KERNEL(family, body)                                      \
    SP_CUSTOM_KERNEL family##_custom(SP_ARGUMENT(sp_grouped_args) sp_first,  \
                                     SP_ARGUMENT(family##_args) sp_second) { \
        sp_kernels::sp_start(sp_first);                                      \
        sp_kernels::body(sp_first, sp_second);                               \
    }

#endif
