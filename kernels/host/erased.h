// A fold's identity, merge and finish, as the functions of an sp_host_fold.
#ifndef SP_KERNELS_HOST_ERASED_H
#define SP_KERNELS_HOST_ERASED_H

#include "kernels/host/folds.h"
#include "kernels/host/kernels.h"

namespace SP_TARGET {

template <class Fold, class V = typename Fold::Value>
inline constexpr bool is_sum = is_same<Fold, Sum<V>> || is_same<Fold, PairwiseSum<V>>;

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

} // namespace SP_TARGET

#endif
