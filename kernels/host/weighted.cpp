// The weighted folds, for C.
#include "kernels/folds/weighted.h"

#include "kernels/host/erased.h"

namespace SP_TARGET {
namespace {

template <class Fold, class P = Unweighted<typename Fold::Value>>
typename Fold::State tree_of(const P *items, const P *weights, size_t count) {
    constexpr size_t size = 16;
    if (count > size) {
        const size_t left = size_t(1) << (63 - __builtin_clzll(count - 1));
        return Fold::merge(tree_of<Fold>(items, weights, left),
                           tree_of<Fold>(items + left, weights + left, count - left));
    }
    Weighted<P> batch[size] = {};
    for (size_t i = 0; i < count; i++)
        batch[i] = {items[i], weights[i]};
    return Fold::of(batch, nullptr);
}

template <class Fold, class P = Unweighted<typename Fold::Value>>
void run(const void *items, const void *weights, size_t count, sp_host_partial *partial) {
    const auto state = tree_of<Fold>(static_cast<const P *>(items), static_cast<const P *>(weights), count);
    memcpy(partial->state, &state, sizeof state);
    partial->count = count;
}

template <class P>
constexpr sp_host_weighted mean = {Erased<WeightedMean<P>>::functions(), nullptr};
template <class Fold>
constexpr sp_host_weighted with_kernel = {Erased<Fold>::functions(), run<Fold>};

} // namespace
} // namespace SP_TARGET

const sp_host_weighted *sp_host_find_weighted(sp_fold fold, sp_type value) {
    using namespace SP_TARGET;
    if (fold == SP_FOLD_WeightedLogSumExp)
        return &with_kernel<WeightedLogSumExp<F64>>;
    if (fold == SP_FOLD_WeightedMoments)
        return value == SP_TYPE_C128 ? &with_kernel<WeightedMoments<C128>>
                                     : &with_kernel<WeightedMoments<F64>>;
    if (value == SP_TYPE_F32)
        return &mean<F32>;
    return value == SP_TYPE_C128 ? &mean<C128> : &mean<F64>;
}
