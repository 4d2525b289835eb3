// How a fold gets vector kernels for runs, in place of those of scalar.cpp. Its file overloads
//
//     Scanned<HostFold<Fold>> scan(Fold, const Run<Item> &run)
//
// and names the fold in SP_DEFINE_KERNELS, which compiles `scan` for the fold's triples in matrix.h.
// SP_SCANNED_FOLDS lists those folds. Sums and products that follow the tree are in tree/ instead.
#ifndef SP_KERNELS_HOST_SCAN_H
#define SP_KERNELS_HOST_SCAN_H

#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"
#include "kernels/matrix.h"

namespace SP_TARGET {

// See sp_host_run.
template <class Item>
struct Run {
    const Item *items;
    size_t count;
    streampol_op op;
    bool skip_nan;

    // A run of complex items as twice as many real ones. A real run as it is.
    const PartOf<Item> *parts() const { return reinterpret_cast<const PartOf<Item> *>(items); }
    size_t part_count() const { return is_complex<Item> ? 2 * count : count; }
};

template <class Fold>
struct Scanned {
    typename Fold::State state;
    bool is_settled = false;
    // Every item was a skipped NaN. The kernels that skip NaNs themselves do not count them, since their
    // folds ask only whether there was an item.
    bool is_empty = false;
};

template <class Fold, class Item>
void kernel(const sp_host_run *run, sp_host_partial *partial) {
    const Scanned<HostFold<Fold>> scanned =
        scan(Fold(), Run<Item>{static_cast<const Item *>(run->items), run->count, run->op, run->skip_nan});
    memcpy(partial->state, &scanned.state, sizeof scanned.state);
    partial->count = scanned.is_empty ? 0 : run->count;
    partial->is_settled = scanned.is_settled;
}

template <class Fold, class Item>
constexpr sp_host_kernel *kernel_unless_tree() {
    if constexpr (is_tree<Fold>)
        return nullptr;
    else
        return kernel<Fold, Item>;
}

// A triple as one number, for a switch.
constexpr int key_of(sp_fold fold, sp_type item, sp_type value) {
    return (((fold * SP_TYPE_COUNT) + item) * SP_TYPE_COUNT) + value;
}
#define SP_KEY_OF(F, Item, V) key_of(SP_FOLD_##F, SP_TYPE_##Item, SP_TYPE_##V)

// See sp_host_target.
sp_host_batch_kernels find_lane_kernels(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
sp_host_column_kernel *find_block_column_kernel(sp_fold fold, sp_type item, sp_type value);
sp_host_column_kernel *find_running_kernel(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
void add_exactly(sp_exact_sum *sum, const F64 *items, size_t count, bool takes_magnitudes);

// clang-format off
#define SP_SCANNED_FOLDS(X) \
    X(Sum) X(Prod) X(Min) X(Max) X(ArgMin) X(ArgMax) X(Moments) X(Norm1) X(Norm2) X(LogSumExp) \
    X(Nonzero) X(AbsMax) X(BitAnd) X(BitOr) X(BitXor)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define SP_DECLARE_KERNELS(F) sp_host_kernel *find_##F##_kernel(sp_type item, sp_type value);
SP_SCANNED_FOLDS(SP_DECLARE_KERNELS)

#define SP_KERNEL_CASE(F, Item, V) \
    case (SP_TYPE_##Item * SP_TYPE_COUNT) + SP_TYPE_##V: return kernel_unless_tree<F<V>, Item>();

#define SP_DEFINE_KERNELS_FOR(F, TRIPLES)                                                             \
    sp_host_kernel *find_##F##_kernel(sp_type item, sp_type value) {                                  \
        switch ((item * SP_TYPE_COUNT) + value) { TRIPLES(SP_KERNEL_CASE) default : return nullptr; } \
    }
#define SP_DEFINE_KERNELS(F) SP_DEFINE_KERNELS_FOR(F, SP_DIRECT_##F)

// NOLINTEND(bugprone-macro-parentheses)

} // namespace SP_TARGET

#endif
