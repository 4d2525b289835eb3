// Min, Max, ArgMin, ArgMax and AbsMax. NaN beats every number, and complex numbers compare part by part.
#ifndef SP_KERNELS_FOLDS_EXTREME_H
#define SP_KERNELS_FOLDS_EXTREME_H

#include "kernels/folds/output.h"

namespace SP_TARGET {

template <bool Greatest>
struct Order {
    template <class V>
    SP_INLINE static V worst() {
        return Greatest ? lowest<V>() : highest<V>();
    }

    // Strictly: two NaNs tie, and so do the two zeros.
    template <class V>
    SP_INLINE static bool beats(V a, V b) {
        if constexpr (is_complex<V>)
            return !is_nan(b) &&
                   (is_nan(a) || beats(a.real, b.real) || (a.real == b.real && beats(a.imag, b.imag)));
        else
            return !is_nan(b) && !(Greatest ? a <= b : a >= b);
    }

    // The better of two, with -0.0 below +0.0.
    template <class V>
    SP_INLINE V operator()(V a, V b) const {
#if __CUDA_ARCH__ >= 800
        if constexpr (is_same<V, F32>) {
            F32 best;
            if constexpr (Greatest)
                asm("max.NaN.f32 %0, %1, %2;" : "=f"(best) : "f"(a), "f"(b));
            else
                asm("min.NaN.f32 %0, %1, %2;" : "=f"(best) : "f"(a), "f"(b));
            return best;
        }
#endif
        if constexpr (is_float<V>) {
            using Bits = Choose<is_same<V, F32>, U32, U64>;
            const Bits x = bit_cast<Bits>(a);
            const Bits y = bit_cast<Bits>(b);
            if (a == b)
                return bit_cast<V>(Greatest ? x & y : x | y);
        }
        return beats(b, a) ? b : a;
    }
};

template <class V, bool Greatest>
struct Extreme {
    using Value = V;
    using State = V;
    using Best = Order<Greatest>;

    SP_INLINE static State identity() { return Best::template worst<V>(); }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        using Register = Choose<is_narrow<V>, I32, V>;
        return V(tree<N>([&](int i) { return Register(items[i]); }, Best()));
    }
    SP_INLINE static State merge(State a, State b) { return Best()(a, b); }
    SP_INLINE static void finish(State state, U64 count, const sp_finish &finish) {
        if constexpr (is_integer<V>) {
            if (wants_integer(finish)) {
                store_integer(finish, with_init(I128(state), integer_init(finish), count, finish));
                return;
            }
        }
        if constexpr (is_complex<V>) {
            const C128 item = count > 0 ? convert<C128>(state) : C128{NAN, NAN};
            const C128 best = with_init(item, C128{finish.init_real, finish.init_imag}, count, finish);
            store_float(finish, best.real, best.imag);
        } else {
            const F64 best = with_init(count > 0 ? F64(state) : F64(NAN), finish.init_real, count, finish);
            if constexpr (is_float<V>)
                store_any_float(finish, best);
            else
                store_float(finish, best);
        }
    }

private:
    template <class Wide>
    SP_INLINE static Wide with_init(Wide item, Wide init, U64 count, const sp_finish &finish) {
        if (!finish.has_init)
            return item;
        return count > 0 ? Best()(init, item) : init;
    }
};

template <class V, bool Greatest>
struct ArgExtreme {
    using Value = V;
    using Best = Order<Greatest>;
    struct State {
        V value;
        U64 index;
    };

    // Every item has a lower index, so it wins a tie with this. Read as signed, it is -1.
    SP_INLINE static State identity() { return {Best::template worst<V>(), ~U64(0)}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf index_of) {
        if constexpr (is_narrow<V>) {
            // With the position in the low byte, one comparison finds the best item and where it is.
            static_assert(N <= 256);
            const I32 key =
                tree<N>([&](int i) { return (I32(items[i]) * 256) + (Greatest ? 255 - i : i); }, Best());
            return {V(key >> 8), U64(index_of(Greatest ? 255 - (key & 255) : key & 255))};
        } else {
            const V best = tree<N>([&](int i) { return items[i]; }, Best());
            int first = N - 1;
            if (is_nan(best)) {
                SP_UNROLL
                for (int i = N - 2; i >= 0; i--)
                    first = is_nan(items[i]) ? i : first;
            } else {
                SP_UNROLL
                for (int i = N - 2; i >= 0; i--)
                    first = equal(items[i], best) ? i : first;
            }
            return {best, U64(index_of(first))};
        }
    }
    SP_INLINE static State merge(State a, State b) {
        const bool take_b =
            b.index < a.index ? !Best::beats(a.value, b.value) : Best::beats(b.value, a.value);
        return take_b ? b : a;
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        store_integer(finish, finish.has_init && !beats_init(state.value, finish) ? -1 : I64(state.index));
    }

private:
    SP_INLINE static bool equal(V a, V b) {
        if constexpr (is_complex<V>)
            return a.real == b.real && a.imag == b.imag;
        else
            return a == b;
    }
    SP_INLINE static bool beats_init(V value, const sp_finish &finish) {
        if constexpr (is_integer<V>)
            return Best::beats(I128(value), integer_init(finish));
        else if constexpr (is_complex<V>)
            return Best::beats(convert<C128>(value), C128{finish.init_real, finish.init_imag});
        else
            return Best::beats(F64(value), finish.init_real);
    }
};

template <class V>
struct AbsMax {
    using Value = V;
    // A complex item's magnitude is the same in a kernel that widens it.
    using State = decltype(magnitude(Choose<is_complex<V>, C128, V>()));
    using Best = Order<true>;

    SP_INLINE static State identity() { return 0; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return tree<N>([&](int i) { return magnitude(convert<Choose<is_complex<V>, C128, V>>(items[i])); },
                       Best());
    }
    SP_INLINE static State merge(State a, State b) { return Best()(a, b); }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        const F64 init = is_complex<V> ? hypot(finish.init_real, finish.init_imag) : fabs(finish.init_real);
        store_float(finish, Best()(F64(state), init));
    }
};

template <class V>
using Min = Extreme<V, false>;
template <class V>
using Max = Extreme<V, true>;
template <class V>
using ArgMin = ArgExtreme<V, false>;
template <class V>
using ArgMax = ArgExtreme<V, true>;

// Whether a fold reads its items' indices.
template <class Fold>
inline constexpr bool uses_index = false;
template <class V, bool Greatest>
inline constexpr bool uses_index<ArgExtreme<V, Greatest>> = true;

} // namespace SP_TARGET

#endif
