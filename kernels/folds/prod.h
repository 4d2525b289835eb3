// Prod. A float product keeps its exponent apart, so no order of the factors overflows on the way.
#ifndef SP_KERNELS_FOLDS_PROD_H
#define SP_KERNELS_FOLDS_PROD_H

#include "kernels/folds/output.h"
#include "kernels/folds/scaling.h"

namespace SP_TARGET {

struct Times {
    template <class V>
    SP_INLINE V operator()(V a, V b) const {
        if constexpr (is_complex<V>)
            return {(a.real * b.real) - (a.imag * b.imag), (a.real * b.imag) + (a.imag * b.real)};
        else
            return a * b;
    }
};

template <class V>
struct IntegerProd {
    using Value = V;
    using State = U64;

    SP_INLINE static State identity() { return 1; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        // 32-bit multiplies are cheaper, and this many narrow factors cannot overflow one.
        constexpr int group = is_narrow<V> && N >= 4 ? int(4 / sizeof(V)) : 1;
        using Factor = Choose<is_narrow<V>, Choose<is_signed<V>, I32, U32>, V>;
        const auto group_product = [&](int g) {
            return U64(
                keep_narrow(tree<group>([&](int i) { return Factor(items[(g * group) + i]); }, Times())));
        };
        return tree<N / group>(group_product, Times());
    }
    SP_INLINE static State merge(State a, State b) { return a * b; }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        store_integer(finish, finish.has_init ? state * finish.init_integer : state);
    }
};

template <class V>
struct FloatProd {
    using Value = V;
    using Wide = Choose<is_complex<V>, C128, F64>;
    // The product is mantissa * 2^exponent.
    struct State {
        Wide mantissa;
        I64 exponent;
    };

    // Leaves the mantissa between 2^-52 and 4, unless it is zero or not finite.
    SP_INLINE static State split(Wide value, I64 exponent) {
        if constexpr (is_complex<V>) {
            const int own = larger(exponent_of(value.real), exponent_of(value.imag));
            const F64 scale = power_of_two<F64>(-own);
            return {{value.real * scale, value.imag * scale}, exponent + own};
        } else {
            const int own = exponent_of(value);
            return {value * power_of_two<F64>(-own), exponent + own};
        }
    }

    SP_INLINE static State identity() { return {convert<Wide>(1.0), 0}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        // Four float32 factors stay inside float64's range, and so do sixteen split mantissas.
        constexpr int group = is_same<PartOf<V>, F32> && N >= 4 ? 4 : 1;
        static_assert(N / group <= 16);
        const auto group_product = [&](int g) {
            const auto factor = [&](int i) { return convert<Wide>(items[g + (i * (N / group))]); };
            return split(halving<group>(factor, Times()), 0);
        };
        return halving<N / group>(group_product, [](State a, State b) {
            return State{Times()(a.mantissa, b.mantissa), a.exponent + b.exponent};
        });
    }
    SP_INLINE static State merge(State a, State b) {
        // Multiplying by 1 + 0i would make a NaN of an infinity, and change the sign of a zero.
        if constexpr (is_complex<V>)
            if (b.mantissa.real == 1 && b.mantissa.imag == 0 && b.exponent == 0)
                return a;
        return split(Times()(a.mantissa, b.mantissa), a.exponent + b.exponent);
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if (finish.has_init) {
            if constexpr (is_complex<V>)
                state = merge(state, split({finish.init_real, finish.init_imag}, 0));
            else
                state = merge(state, split(finish.init_real, 0));
        }
        // Any exponent past this gives zero or infinity alike.
        constexpr I64 limit = 4096;
        const int exponent = int(state.exponent > limit ? limit : larger(state.exponent, -limit));
        if constexpr (is_complex<V>)
            store_float(finish, ldexp(state.mantissa.real, exponent), ldexp(state.mantissa.imag, exponent));
        else
            store_float(finish, ldexp(state.mantissa, exponent));
    }
};

template <class V>
using Prod = Choose<is_integer<V>, IntegerProd<V>, FloatProd<V>>;

} // namespace SP_TARGET

#endif
