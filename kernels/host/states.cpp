// The folds' identity, merge and finish, for C.
#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"
#include "kernels/matrix.h"

namespace SP_TARGET {
namespace {

template <class Fold, class V = typename Fold::Value>
constexpr bool is_sum = is_same<Fold, Sum<V>> || is_same<Fold, PairwiseSum<V>>;

template <class Fold>
struct Erased {
    using State = typename Fold::State;
    static_assert(sizeof(State) <= sizeof(sp_host_partial::state));

    static State state_of(const sp_host_partial *partial) {
        State state;
        memcpy(&state, partial->state, sizeof state);
        return state;
    }

    static void clear(sp_host_partial *partial) {
        const State state = Fold::identity();
        memcpy(partial->state, &state, sizeof state);
        partial->count = 0;
        partial->is_settled = false;
    }

    static void merge(sp_host_partial *partial, const sp_host_partial *later) {
        State state = Fold::merge(state_of(partial), state_of(later));
        if constexpr (is_same<Fold, FloatProd<typename Fold::Value>>) {
            // A broadcast can repeat its items so often that the exponent would wrap.
            constexpr I64 limit = I64(1) << 61;
            state.exponent = state.exponent > limit ? limit : larger(state.exponent, -limit);
        }
        memcpy(partial->state, &state, sizeof state);
        partial->count += later->count;
        partial->is_settled = partial->is_settled || later->is_settled;
    }

    __attribute__((noinline)) static void finish_one(const State &state, U64 count, const sp_finish &how) {
        Fold::finish(state, count, how);
    }

    static void finish(const sp_host_partial *partial, const sp_finish *how) {
        finish_one(state_of(partial), partial->count, *how);
    }

    static void clear_each(void *states, size_t number) {
        for (size_t i = 0; i < number; i++)
            static_cast<State *>(states)[i] = Fold::identity();
    }

    static void merge_each(void *states, const void *later, size_t number) {
        State *ours = static_cast<State *>(states);
        for (size_t i = 0; i < number; i++)
            ours[i] = Fold::merge(ours[i], static_cast<const State *>(later)[i]);
    }

    // With only a few items to each result, the finish is most of the work. Here its options are constants.
    __attribute__((flatten)) static void finish_plainly(sp_host_results results, sp_finish how,
                                                        I64 out_stride) {
        using V = typename Fold::Value;
        const State *states = static_cast<const State *>(results.states);
        size_t done = 0;
        if constexpr (is_same<Fold, Sum<F32>>) {
            using Wide = F64 __attribute__((vector_size(4 * sizeof(F64))));
            using Narrow = F32 __attribute__((vector_size(4 * sizeof(F32))));
            const bool is_dense =
                how.op == STREAMPOL_OP_SUM && results.state_step == 1 && out_stride == sizeof(F32);
            for (; is_dense && done + 4 <= results.number; done += 4) {
                Wide sums;
                memcpy(&sums, states + done, sizeof sums);
                Narrow rounded = __builtin_convertvector(sums, Narrow) + 0.0F;
                // NOLINTNEXTLINE(misc-redundant-expression)
                rounded = rounded == rounded ? rounded : settled(F32(NAN)) - Narrow{};
                memcpy(static_cast<F32 *>(how.out) + done, &rounded, sizeof rounded);
            }
        }
        sp_finish own = {};
        own.op = how.op;
        own.out_type = is_integer<V> ? SP_TYPE_I64 : code_of<V>; // a uint64 gets the same bits
        for (; done < results.number; done++) {
            own.out = static_cast<char *>(how.out) + (I64(done) * out_stride);
            Fold::finish(states[done * results.state_step], results.counts[done * results.count_step], own);
        }
    }

    static void finish_each(const sp_host_results *results, const sp_finish *how, I64 out_stride) {
        const State *states = static_cast<const State *>(results->states);
        if constexpr (is_float<typename Fold::Value> &&
                      (is_sum<Fold> || is_same<State, typename Fold::Value>)) {
            if (how->out_type == code_of<typename Fold::Value> && !how->has_init) {
                finish_plainly(*results, *how, out_stride);
                return;
            }
        }
        if constexpr (is_integer<typename Fold::Value> && is_sum<Fold>) {
            if ((how->out_type == SP_TYPE_I64 || how->out_type == SP_TYPE_U64) && !how->has_init) {
                finish_plainly(*results, *how, out_stride);
                return;
            }
        }
        sp_finish own = *how;
        for (size_t i = 0; i < results->number; i++) {
            own.out = static_cast<char *>(how->out) + (I64(i) * out_stride);
            finish_one(states[i * results->state_step], results->counts[i * results->count_step], own);
        }
    }

    static constexpr sp_host_fold functions() {
        size_t index_offset = 0;
        if constexpr (uses_index<Fold>)
            index_offset = offsetof(State, index);
        return {clear, merge, finish, clear_each, merge_each, finish_each, sizeof(State), index_offset};
    }
};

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
