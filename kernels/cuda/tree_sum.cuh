// A float64 sum on its way through the tree of merges, which needs no compensation.
#ifndef SP_KERNELS_CUDA_TREE_SUM_CUH
#define SP_KERNELS_CUDA_TREE_SUM_CUH

#include "kernels/folds/sum.h"

namespace SP_TARGET {

// A shrunk copy stands in where the sum overflows. The two additions run side by side, with no test.
struct TreeSum {
    using Value = F64;
    struct State {
        F64 plain, shrunk;
    };

    SP_INLINE static State identity() { return {}; }
    SP_INLINE static State of(Total<F64> total) { return {total.rounded(), total.rounded_shrunk()}; }
    SP_INLINE static State merge(State a, State b) { return {a.plain + b.plain, a.shrunk + b.shrunk}; }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        const Total<F64> total =
            isfinite(state.plain) ? Total<F64>::of(state.plain) : Total<F64>::of_shrunk(state.shrunk, 0);
        Sum<F64>::finish(total, count, finish);
    }
};

} // namespace SP_TARGET

#endif
