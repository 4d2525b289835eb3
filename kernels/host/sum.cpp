// Sum and Norm1 of integers, which add up without being widened, at a few instructions for a whole vector.
// Norm1 of complex items.
#include "kernels/host/range.h"
#include "kernels/host/scan.h"
#include "kernels/host/totals.h"

namespace SP_TARGET {

// The exact sum of term(the items of one vector), which gives unsigned lanes of the items' size.
template <class Item, class Term>
static I128 sum_unsigned(const Item *items, size_t count, Item pad, Term term) {
    if constexpr (sizeof(Item) == 1) {
        Vec<U64> sums = {};
        for_each_aligned_group<group_items<Item>>(items, count, pad, [&](const Item *group) {
            sums += join_group<Item>(group, [&](const Item *at) { return sum_bytes(term(at)); }, Plus());
        });
        return join_lanes(sums, Plus());
    } else {
        // A word holds two terms, or the halves of a 64-bit one. The words' sum wraps, but the sum of
        // their high halves does not, and the two together give the sum of the low halves.
        using Word = Choose<sizeof(Item) == 2, U32, U64>;
        constexpr int half = 4 * sizeof(Word);
        static_assert(SP_HOST_RUN_BYTES / vector_bytes <= U64(1) << half);
        Vec<Word> words = {};
        Vec<Word> highs = {};
        for_each_aligned_group<group_items<Item>>(items, count, pad, [&](const Item *group) {
#pragma GCC unroll 8
            for (int v = 0; v < group_vectors; v++) {
                const Vec<Word> terms = as<Word>(term(group + (v * lanes<Item>)));
                words += terms;
                highs += terms >> half;
            }
        });
        const auto total = [](Vec<Word> sums) {
            if constexpr (is_same<Word, U32>)
                return I128(join_lanes((as<U64>(sums) & 0xffffffff) + (as<U64>(sums) >> 32), Plus()));
            else
                return I128(join_lanes(sums, Plus()));
        };
        return total(words - (highs << half)) + (total(highs) << (sizeof(Item) == 8 ? half : 0));
    }
}

template <class V, class Item>
SP_LOOP static I128 sum_integers(const Item *items, size_t count) {
    if constexpr (is_signed<V>) {
        // Flipping the sign bit gives an item's distance from the lowest.
        const auto from_lowest = [](const V *at) { return as<BitsOf<V>>(load<V>(at) ^ lowest<V>()); };
        return sum_unsigned(items, count, lowest<V>(), from_lowest) + (I128(lowest<V>()) * I128(count));
    } else {
        return sum_unsigned(items, count, Item(), [](const Item *at) { return load<V>(at); });
    }
}

template <class V, class Item>
SP_LOOP static I128 sum_integer_magnitudes(const Item *items, size_t count) {
    return sum_unsigned(items, count, Item(), [](const Item *at) { return magnitudes(load<V>(at)); });
}

template <class Float>
SP_LOOP static F64 sum_scaled_moduli(const Complex<Float> *items, size_t count, Float scale) {
    const auto moduli = [&](const Complex<Float> *at) {
        const Vec<Float> a = load_bits<Float>(at) * scale;
        const Vec<Float> b = load_bits<Float>(at + (lanes<Float> / 2)) * scale;
        const Vec<Float> real = pick<evens>(a, b);
        const Vec<Float> imag = pick<odds>(a, b);
        return square_roots(multiply_add(real, real, imag * imag));
    };
    return sum_terms<Float>(items, count, moduli).total().rounded();
}

template <class Float>
static F64 sum_moduli(const Run<Complex<Float>> &run) {
    const F64 plain = sum_scaled_moduli(run.items, run.count, Float(1));
    const F64 mean = plain / F64(run.count);
    if (are_squares_safe<Float>(mean * mean))
        return plain;
    const Float largest = largest_magnitude<Float>(run.parts(), run.part_count());
    if (largest == 0)
        return plain;
    if (largest < highest<Float>()) {
        const int exponent = exponent_of(largest);
        return sum_scaled_moduli(run.items, run.count, power_of_two<Float>(-exponent)) *
               power_of_two<F64>(exponent);
    }
    // An infinite part makes an infinite modulus, even beside a NaN.
    F64 sum = 0;
    for (size_t i = 0; i < run.count; i++)
        sum += magnitude(run.items[i]);
    return sum;
}

template <class V, class Item>
static Scanned<Sum<V>> scan(Sum<V> /*fold*/, const Run<Item> &run) {
    return {{sum_integers<V>(run.items, run.count)}};
}

template <class V, class Item>
static Scanned<Norm1<V>> scan(Norm1<V> /*fold*/, const Run<Item> &run) {
    if constexpr (is_complex<V>)
        return {Total<PartOf<V>>::of(sum_moduli(run))};
    else if constexpr (is_signed<V>)
        return {{sum_integer_magnitudes<V>(run.items, run.count)}};
    else
        return {{sum_integers<V>(run.items, run.count)}};
}

SP_DEFINE_KERNELS(Sum)
SP_DEFINE_KERNELS(Norm1)

} // namespace SP_TARGET
