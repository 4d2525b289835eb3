// The kernels for axes, segments and lists: of the fold that the build names in SP_FOLD, of any folds in the
// type that it names in SP_VALUE, or else of exact sums.
#include "kernels/cuda/grouped/entry.cuh"
#include "kernels/cuda/grouped/packed.cuh"

namespace SP_TARGET {

#define SP_EXPAND(macro, argument) macro(argument)

#if defined(SP_FOLD)
#define SP_OWN_KERNELS(F, V)                                                      \
    SP_KERNEL(tiles, F##_##V, SP_OWN_BLOCKS(SP_FOLD_##F), Single<SP_KIND(F, V)>)  \
    SP_KERNEL(packed, F##_##V, SP_OWN_BLOCKS(SP_FOLD_##F), Single<SP_KIND(F, V)>) \
    SP_KERNEL(pieces, F##_##V, SP_OWN_BLOCKS(SP_FOLD_##F), Single<SP_KIND(F, V)>)
#define SP_TWIN_KERNELS(F, V)                                                          \
    SP_KERNEL(tiles, twin_##F##_##V, SP_OWN_BLOCKS(SP_FOLD_##F), Twins<SP_KIND(F, V)>) \
    SP_KERNEL(packed, twin_##F##_##V, SP_OWN_BLOCKS(SP_FOLD_##F), Twins<SP_KIND(F, V)>)
#define SP_KERNELS_OF(F) SP_GROUPED_##F(SP_OWN_KERNELS) SP_TWINS_##F(SP_TWIN_KERNELS)
SP_EXPAND(SP_KERNELS_OF, SP_FOLD)
#elif defined(SP_VALUE)
#define SP_KERNELS_IN(V)                                                     \
    SP_KERNEL(tiles, any_##V, SP_ANY_BLOCKS(true, SP_TYPE_##V), Passes<V>)   \
    SP_KERNEL(packed, any_##V, SP_ANY_BLOCKS(false, SP_TYPE_##V), Passes<V>) \
    SP_KERNEL(pieces, any_##V, SP_ANY_BLOCKS(false, SP_TYPE_##V), Passes<V>)
SP_EXPAND(SP_KERNELS_IN, SP_VALUE)
#else
#define SP_EXACT_KERNELS(V)                                                          \
    static_assert(sizeof(Partial<Exact<V>>) <= SP_EXACT_PARTIAL_BYTES(SP_TYPE_##V)); \
    SP_KERNEL(tiles, exact_##V, SP_OWN_BLOCKS(SP_FOLD_Sum), ExactSum<V>)             \
    SP_KERNEL(pieces, exact_##V, SP_OWN_BLOCKS(SP_FOLD_Sum), ExactSum<V>)
SP_EXACT_TYPES(SP_EXACT_KERNELS)
#endif

} // namespace SP_TARGET
