// Medians and quantiles. Items of any type become keys of 32 or 64 bits, so four kernels serve them all.
#include "kernels/cuda/select/histograms.cuh"
#include "kernels/cuda/select/lists.cuh"

namespace SP_TARGET {

#define SP_KERNEL extern "C" __global__ void __launch_bounds__(SP_SELECT_THREADS, SP_SELECT_BLOCKS)

SP_KERNEL sp_select_lists_U32(const __grid_constant__ sp_select_args args) {
    select_by_lists<U32>(args);
}

SP_KERNEL sp_select_lists_U64(const __grid_constant__ sp_select_args args) {
    select_by_lists<U64>(args);
}

SP_KERNEL sp_select_histograms_U32(const __grid_constant__ sp_select_args args) {
    select_by_histograms<U32>(args);
}

SP_KERNEL sp_select_histograms_U64(const __grid_constant__ sp_select_args args) {
    select_by_histograms<U64>(args);
}

} // namespace SP_TARGET
