// Moments (var, std): two passes over each batch, and the pairwise update of Chan, Golub and LeVeque
// between batches. Nothing subtracts one large square from another, so nothing cancels.
#ifndef SP_KERNELS_FOLDS_MOMENTS_H
#define SP_KERNELS_FOLDS_MOMENTS_H

#include "kernels/folds/norm2.h"

namespace SP_TARGET {

// Which items of a batch count. Those that do not must be copies of one that does.
struct FullMask {
    SP_INLINE constexpr bool operator()(int /*i*/) const { return true; }
    SP_INLINE static constexpr int count(int of) { return of; }
};

// Of two counts. In a tree they are mostly equal, and a GPU's division is slow.
SP_INLINE F64 share_of(F64 part, F64 whole) {
#ifdef __CUDACC__
    if (!SP_RARELY(part + part != whole))
        return 0.5;
#endif
    return part / whole;
}

// Describes the values (item / 2^exponent), with the exponent chosen as for Squares. Their mean is
// pivot + offset: held apart, the two keep the digits in which large and nearly equal items differ.
struct Spread {
    F64 count;
    F64 pivot, offset;
    F64 squares; // of the distances from the mean
    int exponent;
    int padding = 0; // nvcc would carry unnamed padding along byte by byte

    // From a batch's exact sums. Its count is a power of two, so the divisions are exact as well.
    template <int N>
    SP_INLINE static Spread of_sums(I64 sum, I64 sum_of_squares) {
        static_assert((N & (N - 1)) == 0);
        return {N, F64(sum) / N, 0, F64((N * sum_of_squares) - (sum * sum)) / N, 0};
    }

    template <class V, int N, class AnyMask = FullMask>
    SP_INLINE static Spread of(const V (&items)[N], AnyMask mask = {}) {
        if constexpr (is_narrow<V>) {
            static_assert(is_same<AnyMask, FullMask>);
            return of_sums<N>(tree<N>([&](int i) { return I32(items[i]); }, Plus()),
                              Squares::exact_sum(items));
        } else if constexpr (is_integer<V> && sizeof(V) == 4) {
            const F64 pivot = items[0];
            return around<N, F64>(pivot, 0, mask, [&](int i) { return F64(items[i]) - pivot; });
        } else if constexpr (is_integer<V>) {
            // Without its low 11 bits, any 64-bit integer is a float64.
            const V pivot = items[0] & ~V(0x7ff);
            return around<N, F64>(F64(pivot), 0, mask, [&](int i) {
                const U64 difference = U64(items[i]) - U64(pivot);
                const F64 distance = F64(items[i] < pivot ? U64(0) - difference : difference);
                return items[i] < pivot ? -distance : distance;
            });
        } else {
            const int exponent = exponent_of(items);
            const V scale = power_of_two<V>(-exponent);
            const V pivot = items[0] * scale;
            return around<N, V>(pivot, exponent, mask, [&](int i) { return (items[i] * scale) - pivot; });
        }
    }

    SP_INLINE Spread operator+(Spread other) const {
        if (count == 0)
            return other;
        if (other.count == 0)
            return *this;
        const int common = larger(exponent, other.exponent);
        return of_both(rescaled(common), other.rescaled(common));
    }
    SP_INLINE Spread rescaled(int to) const {
        const F64 ratio = power_of_two<F64>(exponent - to);
        return {count, pivot * ratio, offset * ratio, squares * ratio * ratio, to};
    }
    // Neither is empty, and they have one exponent.
    SP_INLINE static Spread of_both(Spread a, Spread b) {
        const F64 gap = (b.pivot - a.pivot) + (b.offset - a.offset);
        const F64 shift = gap * share_of(b.count, a.count + b.count);
        return {a.count + b.count, a.pivot, a.offset + shift, a.squares + b.squares + (gap * shift * a.count),
                a.exponent};
    }

    // With `init` as one more item, if the call has one.
    SP_INLINE Spread joined(F64 init, const sp_finish &finish) const {
        const F64 extra[] = {init};
        return finish.has_init ? *this + of(extra) : *this;
    }

    // var or std. With no degrees of freedom, NumPy's var divides by zero and its nanvar gives NaN.
    SP_INLINE F64 result(const sp_finish &finish) const {
        const F64 freedom = larger(count - finish.ddof, 0.0);
        const bool is_defined = count > 0 && (freedom > 0 || !finish.skips_nan);
        const F64 variance = is_defined ? squares / freedom : F64(NAN);
        const F64 scale = power_of_two<F64>(exponent);
        return (finish.op == STREAMPOL_OP_STD ? sqrt(variance) : variance * scale) * scale;
    }

private:
    template <int N, class Float, class AnyMask, class FromPivot>
    SP_INLINE static Spread around(F64 pivot, int exponent, AnyMask mask, FromPivot from_pivot) {
        const Float offset =
            tree<N>([&](int i) { return mask(i) ? from_pivot(i) : 0; }, Plus()) / Float(mask.count(N));
        const auto square = [&](int i) {
            const Float distance = mask(i) ? from_pivot(i) - offset : 0;
            return distance * distance;
        };
        return {F64(mask.count(N)), pivot, offset, tree<N>(square, Plus()), exponent};
    }
};

template <class V>
struct Moments {
    using Value = V;
    using State = Spread;

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const V (&items)[N], IndexOf /*index_of*/) {
        return Spread::of(items);
    }
    template <int N, class AnyMask>
    SP_INLINE static State of_masked(const V (&items)[N], AnyMask mask) {
        return Spread::of(items, mask);
    }
    SP_INLINE static State merge(State a, State b) { return a + b; }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        store_float(finish, state.joined(finish.init_real, finish).result(finish));
    }
};

template <class Part>
struct Moments<Complex<Part>> {
    using Value = Complex<Part>;
    using State = Complex<Spread>;

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf /*index_of*/) {
        return of_masked(items, FullMask());
    }
    template <int N, class AnyMask>
    SP_INLINE static State of_masked(const Value (&items)[N], AnyMask mask) {
        Part real[N];
        Part imag[N];
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            real[i] = items[i].real;
            imag[i] = items[i].imag;
        }
        return {Spread::of(real, mask), Spread::of(imag, mask)};
    }
    SP_INLINE static State merge(State a, State b) { return {a.real + b.real, a.imag + b.imag}; }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        State all = {state.real.joined(finish.init_real, finish),
                     state.imag.joined(finish.init_imag, finish)};
        // Over zero, a spread in either part makes the whole infinite, so the other must not give 0 / 0.
        if (all.real.count <= finish.ddof)
            all.real.squares = all.imag.squares = all.real.squares + all.imag.squares;
        const F64 real = all.real.result(finish);
        const F64 imag = all.imag.result(finish);
        const bool add = finish.op == STREAMPOL_OP_VAR || is_nan(real + imag);
        store_float(finish, add ? real + imag : hypot(real, imag));
    }
};

} // namespace SP_TARGET

#endif
