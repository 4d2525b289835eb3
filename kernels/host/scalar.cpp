// The kernels that need nothing but a fold's scalar definition. They serve a fold that has no vector kernels,
// and work that has no shape for vectors: ragged short runs, scattered rows and complex columns.
#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"
#include "kernels/matrix.h"

namespace SP_TARGET {
namespace {

// Whether a fold may take one item at a time: its state is exact or wider than its items, and its merge is
// cheap. The others need batches and a tree.
template <class Fold, template <class> class... Folds>
constexpr bool is_one_of = (is_same<Fold, Folds<typename Fold::Value>> || ...);
template <class Fold>
constexpr bool can_run =
    is_one_of<Fold, Sum, Prod, Min, Max, ArgMin, ArgMax, Norm1, Nonzero, AbsMax, BitAnd, BitOr, BitXor>;

// See sp_host_keyed_rows.
template <class V>
struct UnguardedSum : Sum<V> {
    using State = typename Sum<V>::State;

    static State merge(State a, State b) {
        if constexpr (is_complex<V>)
            return {Total<F64>::two_sum(a.real, b.real), Total<F64>::two_sum(a.imag, b.imag)};
        else
            return State::two_sum(a, b);
    }
};

template <class Fold>
struct Scalar {
    using V = typename Fold::Value;
    using State = typename Fold::State;
    static constexpr int batch = sizeof(V) > 8 ? 4 : 8;

    template <int N>
    static State of(const V *items, I64 index = 0) {
        V copies[N];
        memcpy(copies, items, sizeof copies);
        return Fold::of(copies, [&](int i) { return index + i; });
    }

    // `count` is not 0.
    __attribute__((noinline)) static State tree_of(const V *items, size_t count) {
        if (count == batch)
            return of<batch>(items);
        if (count == 2)
            return of<2>(items);
        if (count == 1)
            return of<1>(items);
        if constexpr (batch > 4) {
            if (count == 4)
                return of<4>(items);
        }
        const size_t left = size_t(1) << (63 - __builtin_clzll(count - 1));
        return Fold::merge(tree_of(items, left), tree_of(items + left, count - left));
    }

    __attribute__((noinline)) static Partial<Fold> tree_without_nans(const V *items, size_t count) {
        constexpr size_t most = 64;
        if (count > most)
            return tree_without_nans(items, count / 2) +
                   tree_without_nans(items + (count / 2), count - (count / 2));
        V numbers[most];
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            numbers[kept] = items[i];
            kept += !is_nan(items[i]);
        }
        return {kept > 0 ? tree_of(numbers, kept) : Fold::identity(), kept};
    }

    static Partial<Fold> of_run(const V *items, size_t count, I64 first_index, I64 index_step,
                                bool skip_nan) {
        Partial<Fold> partial = Partial<Fold>::none();
        if constexpr (can_run<Fold>) {
            for (size_t i = 0; i < count; i++)
                partial.add_item(items[i], first_index + (I64(i) * index_step), skip_nan);
        } else if (!is_integer<V> && skip_nan) {
            partial = tree_without_nans(items, count);
        } else if (count > 0) {
            partial = {tree_of(items, count), count};
        }
        return partial;
    }

    static void run(const sp_host_run *given, sp_host_partial *to) {
        const Partial<Fold> partial =
            of_run(static_cast<const V *>(given->items), given->count, 0, 1, given->skip_nan);
        memcpy(to->state, &partial.state, sizeof partial.state);
        to->count = partial.count;
        to->is_settled = false;
    }

    static void runs(const sp_host_runs *given, sp_host_states to) {
        const sp_host_runs all = *given;
        for (size_t i = 0; i < all.number; i++) {
            const I64 start = all.starts[i];
            const Partial<Fold> partial =
                of_run(static_cast<const V *>(all.items) + (start - all.first_index),
                       size_t(all.ends[i] - start), start, 1, all.skip_nan);
            static_cast<State *>(to.states)[i] = partial.state;
            to.counts[i] = partial.count;
        }
    }

    static void columns(const sp_host_tile *tile, sp_host_states to) {
        for (size_t column = 0; column < tile->width; column++) {
            V items[SP_HOST_TILE_ROWS];
            for (int row = 0; row < tile->height; row++)
                items[row] = reinterpret_cast<const V *>(tile->rows[row])[column];
            const Partial<Fold> partial = of_run(items, size_t(tile->height), tile->first_index,
                                                 tile->index_step, to.counts != nullptr);
            static_cast<State *>(to.states)[column] = partial.state;
            if (to.counts)
                to.counts[column] = partial.count;
        }
    }

    static void scatter(const sp_host_keyed_rows *given, sp_host_states table) {
        if constexpr (is_same<Fold, Sum<F64>> || is_same<Fold, Sum<C128>>) {
            if (!given->may_overflow) {
                Scalar<UnguardedSum<V>>::scatter(given, table);
                return;
            }
        }
        const sp_host_keyed_rows rows = *given;
        const V *items = static_cast<const V *>(rows.items);
        State *states = static_cast<State *>(table.states);
        const auto join = [&](size_t cell, size_t item, size_t row) {
            states[cell] = Fold::merge(states[cell], of<1>(items + item, rows.first_index + I64(row)));
        };
        if (rows.width == 1 && !table.counts) {
            constexpr size_t ahead = 32; // a large table misses the cache at every row
            for (size_t row = 0; row < rows.height; row++) {
                if (row + ahead < rows.height && rows.keys[row + ahead] >= 0)
                    __builtin_prefetch(states + rows.keys[row + ahead], 1);
                if (rows.keys[row] >= 0)
                    join(size_t(rows.keys[row]), row, row);
            }
            return;
        }
        for (size_t row = 0; row < rows.height; row++) {
            const I64 key = rows.keys[row];
            for (size_t column = 0; key >= 0 && column < rows.width; column++) {
                const size_t cell = (size_t(key) * rows.width) + column;
                const size_t item = (row * rows.width) + column;
                if (!is_integer<V> && table.counts) {
                    if (is_nan(items[item]))
                        continue;
                    table.counts[cell]++;
                }
                join(cell, item, row);
            }
        }
    }

    static constexpr sp_host_scalar_kernels kernels() {
        sp_host_scalar_kernels found = {};
        if constexpr (!is_tree<Fold>)
            found = {run, {runs, columns}, nullptr};
        if constexpr (can_run<Fold>)
            found.scatter = scatter;
        return found;
    }
};

struct KernelTable {
    sp_host_scalar_kernels of[SP_FOLD_COUNT][SP_TYPE_COUNT];
};

constexpr KernelTable make_kernel_table() {
    KernelTable table = {};
#define SP_ADD(F, Item, V) table.of[SP_FOLD_##F][SP_TYPE_##V] = Scalar<F<V>>::kernels();
#define SP_ADD_WIDEST(F) SP_WIDEST_##F(SP_ADD)
    SP_FOLDS(SP_ADD_WIDEST)
#define SP_ADD_FLOAT32(F) SP_ADD(F, F32, F32)
    SP_ADD_FLOAT32(Sum)
    SP_ADD_FLOAT32(Prod)
    SP_ADD_FLOAT32(Min)
    SP_ADD_FLOAT32(Max)
    SP_ADD_FLOAT32(ArgMin)
    SP_ADD_FLOAT32(ArgMax)
    SP_ADD_FLOAT32(Norm1)
    SP_ADD_FLOAT32(Nonzero)
    SP_ADD_FLOAT32(AbsMax)
#define SP_ADD_COMPLEX64(F) SP_ADD(F, C64, C64)
    SP_ADD_COMPLEX64(Sum)
    SP_ADD_COMPLEX64(Prod)
    SP_ADD_COMPLEX64(Moments)
    SP_ADD_COMPLEX64(Norm1)
    SP_ADD_COMPLEX64(Norm2)
    return table;
}

constexpr KernelTable kernel_table = make_kernel_table();

} // namespace
} // namespace SP_TARGET

const sp_host_scalar_kernels *sp_host_find_scalar_kernels(sp_fold fold, sp_type value) {
    return &SP_TARGET::kernel_table.of[fold][value];
}
