// The exact sum as a fold, for the kernels of axes, segments and lists. Its state lives in local memory,
// so a leaf is added in place, where the other folds make a state of it and merge that.
#ifndef SP_KERNELS_CUDA_EXACT_FOLD_CUH
#define SP_KERNELS_CUDA_EXACT_FOLD_CUH

#include "kernels/cuda/exact/terms.cuh"
#include "kernels/exact/running.h"

namespace SP_TARGET {

template <class V>
struct Exact {
    using Value = V;
    using State = exact::Running<exact::RangeOf<V>>;

    SP_INLINE static State identity() { return State::none(); }
    // Calls visit(term) for a few terms with the sum of the items, or of their magnitudes, whose bits are set
    // in `mask`.
    template <int N, class Visit>
    SP_INLINE static void for_each_term(const V (&items)[N], U32 mask, bool takes_magnitudes, Visit visit) {
        if constexpr (is_integer<V>) {
            const auto term = [&](int i) {
                return takes_magnitudes ? I128(magnitude(items[i])) : I128(items[i]);
            };
            visit(tree<N>([&](int i) { return (mask >> i) & 1 ? term(i) : 0; }, Plus()));
        } else {
            V terms[N];
            SP_UNROLL
            for (int i = 0; i < N; i++)
                terms[i] = takes_magnitudes ? magnitude(items[i]) : items[i];
            if (mask != (1U << N) - 1) {
                SP_UNROLL
                for (int i = 0; i < N; i++)
                    terms[i] = (mask >> i) & 1 ? terms[i] : V(-0.0);
            }
            exact::for_each_term(terms, visit);
        }
    }
    template <int N>
    SP_INLINE static void add(State &state, const V (&items)[N], U32 mask, bool takes_magnitudes) {
        for_each_term(items, mask, takes_magnitudes, [&](auto term) { add_term(state, term); });
    }
    SP_OUTLINE static void add_term(State &state, F64 term) { state.add(term); }
    SP_INLINE static void add_term(State &state, I128 term) { state.add(term); }

    SP_INLINE static State merge(State a, const State &b) {
        a.add(b);
        return a;
    }
    // Those that `take` merge the state of the lane `distance` further on. Only the digits that are in use
    // travel.
    template <class Digits>
    SP_INLINE static void merge_lane_ahead(Digits &state, int distance, bool takes) {
        const int own_first = state.first;
        const int own_count = state.end - own_first;
        const U32 theirs =
            __shfl_down_sync(~0U, (state.flags << 16) | (own_count << 8) | own_first, distance);
        const int first = theirs & 0xff;
        const int count = takes ? (theirs >> 8) & 0xff : 0;
        if (takes) {
            state.flags |= theirs >> 16;
            state.reach(first, first + count);
        }
        I64 carry = 0;
#pragma unroll 1
        for (int i = 0; __any_sync(~0U, i < count); i++) {
            const I32 digit = __shfl_down_sync(~0U, i < own_count ? state.digit(own_first + i) : 0, distance);
            if (i < count)
                carry = state.add_to_digit(first + i, digit + carry);
        }
        state.carry_up(first + count, carry);
    }
    SP_INLINE static void finish(const State &state, U64 count, const sp_finish &finish) {
        exact::deliver(state.total(count), finish);
    }
};

template <>
struct Exact<C128> {
    using Value = C128;
    using Part = Exact<F64>;
    using State = Complex<Part::State>;

    SP_INLINE static State identity() { return {Part::identity(), Part::identity()}; }
    template <int N>
    SP_INLINE static void add(State &state, const C128 (&items)[N], U32 mask, bool /*takes_magnitudes*/) {
        F64 real[N];
        F64 imag[N];
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            real[i] = items[i].real;
            imag[i] = items[i].imag;
        }
        Part::add(state.real, real, mask, false);
        Part::add(state.imag, imag, mask, false);
    }
    SP_INLINE static void add(State &state, const State &other) {
        state.real.add(other.real);
        state.imag.add(other.imag);
    }
    SP_INLINE static void merge_lane_ahead(State &state, int distance, bool takes) {
        Part::merge_lane_ahead(state.real, distance, takes);
        Part::merge_lane_ahead(state.imag, distance, takes);
    }
    SP_INLINE static void finish(const State &state, U64 count, const sp_finish &finish) {
        exact::deliver(state.real.total(count), state.imag.total(count), finish);
    }
};

template <class Fold>
inline constexpr bool is_exact = false;
template <class V>
inline constexpr bool is_exact<Exact<V>> = true;

} // namespace SP_TARGET

#endif
