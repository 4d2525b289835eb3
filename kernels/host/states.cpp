// The folds' identity, merge and finish, for C.
#include "kernels/host/erased.h"
#include "kernels/matrix.h"

namespace SP_TARGET {
namespace {

// A fold whose states, merge and finish are those of `Fold`. Many value types then share one copy.
template <class Fold, class V = typename Fold::Value>
using Alike = Choose<
    is_same<Fold, Nonzero<V>>, Nonzero<U8>,
    Choose<is_same<Fold, Norm2<V>>, Norm2<F64>,
           Choose<is_same<Fold, Moments<V>>, Moments<Choose<is_complex<V>, C128, F64>>, HostFold<Fold>>>>;

struct FoldTable {
    sp_host_fold of[SP_FOLD_COUNT][SP_TYPE_COUNT];
};

constexpr FoldTable make_fold_table() {
    FoldTable table = {};
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are types
#define SP_ADD_FOLD(F, Item, V) table.of[SP_FOLD_##F][SP_TYPE_##V] = Erased<Alike<F<V>>>::functions();
#define SP_ADD_ALL(F) SP_DIRECT_##F(SP_ADD_FOLD)
    SP_FOLDS(SP_ADD_ALL)
    return table;
}

constexpr FoldTable fold_table = make_fold_table();
constexpr sp_host_fold running_sum = Erased<Sum<F64>>::functions();
constexpr sp_host_fold running_complex_sum = Erased<Sum<C128>>::functions();
constexpr sp_host_fold running_norm1 = Erased<Norm1<F64>>::functions();

} // namespace
} // namespace SP_TARGET

const sp_host_fold *sp_host_find_fold(sp_fold fold, sp_type value) {
    return &SP_TARGET::fold_table.of[fold][value];
}

const sp_host_fold *sp_host_find_running_fold(sp_fold fold, sp_type value) {
    if (fold == SP_FOLD_Sum && value == SP_TYPE_F64)
        return &SP_TARGET::running_sum;
    if (fold == SP_FOLD_Sum && value == SP_TYPE_C128)
        return &SP_TARGET::running_complex_sum;
    if (fold == SP_FOLD_Norm1 && value == SP_TYPE_F64)
        return &SP_TARGET::running_norm1;
    return sp_host_find_fold(fold, value);
}
