// From an item to its key, from q to a rank, and from the keys at that rank to a result.
#ifndef SP_KERNELS_SELECT_QUANTILE_H
#define SP_KERNELS_SELECT_QUANTILE_H

#include "kernels/folds/output.h"
#include "kernels/select/selection.h"
#include "kernels/spoil.h"

namespace SP_TARGET {

template <class Key>
using SignedKey = Choose<sizeof(Key) == 4, I32, I64>;

// It undoes itself.
template <class Key>
SP_INLINE Key flip_if_negative(const sp_key_order &order, Key bits) {
    return bits ^ (Key(SignedKey<Key>(bits) >> ((8 * sizeof(Key)) - 1)) & Key(order.flip));
}

template <class Key>
SP_INLINE Key key_of(const sp_key_order &order, SignedKey<Key> item) {
    return flip_if_negative(order, Key(item)) - Key(order.least);
}

// A quantile lies `fraction` of the way from the item of rank `below` to the next.
template <class Count>
struct Rank {
    Count below;
    F64 fraction;
};

template <class Count>
SP_INLINE Rank<Count> rank_of(streampol_quantile_method method, F64 q, Count numbers) {
    const F64 place = F64(numbers - 1) * q;
    const Count below = smaller(Count(place), numbers - 1);
    const F64 fraction = below < numbers - 1 ? place - F64(below) : 0;
    if (method == STREAMPOL_QUANTILE_LINEAR || fraction == 0)
        return {below, fraction};
    if (method == STREAMPOL_QUANTILE_MIDPOINT)
        return {below, 0.5};
    const bool is_nearer_above = fraction > 0.5 || (fraction == 0.5 && below % 2 != 0);
    const bool goes_up =
        method == STREAMPOL_QUANTILE_HIGHER || (method == STREAMPOL_QUANTILE_NEAREST && is_nearer_above);
    return {below + goes_up, 0};
}

// What a result has met: the items that `where` leaves, and those of them that are no NaN.
struct Census {
    I64 items, numbers;
};

// If not, write_without_rank has the result.
SP_INLINE bool has_ranks(const sp_selection &selection, Census census) {
    return census.numbers > 0 && (census.numbers == census.items || selection.finish.skips_nan);
}

SP_INLINE sp_finish finish_into(const sp_selection &selection, void *out) {
    sp_finish finish = {};
    finish.out = out;
    finish.out_type = selection.finish.out_type;
    return finish;
}

SP_OUTLINE void write_without_rank(const sp_selection &selection, Census census, void *out) {
    const sp_finish finish = finish_into(selection, out);
    if (selection.finish.has_fill && (census.items == 0 || selection.finish.skips_nan))
        sp_store_fill(out, selection.finish.out_size, selection.fill);
    else if (wants_integer(finish))
        store_integer(finish, 0);
    else
        store_any_float(finish, NAN);
}

SP_INLINE I128 integer_of(const sp_selection &selection, U64 key) {
    if (selection.item == SP_TYPE_B8)
        return key != 0;
    return I128(key) + I64(selection.order.least);
}

template <class Key>
SP_INLINE F64 float_of(const sp_selection &selection, Key key) {
    const Key bits = flip_if_negative(selection.order, Key(key + Key(selection.order.least)));
    if constexpr (sizeof(Key) == 8)
        return bit_cast<F64>(bits);
    else if (selection.item == SP_TYPE_F32)
        return bit_cast<F32>(bits);
    else if (selection.item == SP_TYPE_F16)
        return convert<F32>(F16{U16(bits)});
    else if (selection.item == SP_TYPE_BF16)
        return convert<F32>(BF16{U16(bits)});
    else
        return float8_to_float(bits & 0xff, selection.item);
}

// NumPy's formula, which starts from the nearer end.
template <class Float>
SP_INLINE Float interpolate(Float a, Float b, Float gap, F64 fraction) {
    return fraction < 0.5 ? a + (gap * Float(fraction)) : b - (gap * Float(1 - fraction));
}

// Each step rounds as in NumPy. Where that would overflow, both ends are weighed instead.
SP_INLINE F64 between(const sp_selection &selection, F64 a, F64 b, F64 gap, F64 fraction) {
    const sp_type out = sp_type(selection.finish.out_type);
    const bool has_narrow_floats = selection.item >= SP_TYPE_F16 && selection.item <= SP_TYPE_F32;
    F64 result = 0;
    if (selection.finish.op == STREAMPOL_OP_MEDIAN)
        result = (a + b) / 2;
    else if (!has_narrow_floats)
        result = interpolate(a, b, gap, fraction);
    else if (out == SP_TYPE_F64 || out == SP_TYPE_C128)
        result = interpolate<F64>(a, b, F32(b) - F32(a), fraction);
    else
        result = interpolate<F32>(F32(a), F32(b), F32(b) - F32(a), fraction);
    return magnitude(result) < INFINITY ? result : (a * (1 - fraction)) + (b * fraction);
}

// `next` counts only where there is a fraction.
template <class Key>
SP_INLINE void write_quantile(const sp_selection &selection, Key key, Key next, F64 fraction, void *out) {
    const sp_finish finish = finish_into(selection, out);
    const bool is_item = fraction == 0 || key == next;
    if (selection.item >= SP_TYPE_F16) {
        const F64 a = float_of(selection, key);
        const F64 b = float_of(selection, next);
        store_any_float(finish, is_item ? a : between(selection, a, b, b - a, fraction));
        return;
    }
    const I128 a = integer_of(selection, key);
    const I128 b = integer_of(selection, next);
    const auto as_float = [](I128 value) { return value < 0 ? F64(I64(value)) : F64(U64(value)); };
    if (is_item)
        store_integer(finish, a);
    else
        store_float(finish, between(selection, as_float(a), as_float(b), F64(U64(b - a)), fraction));
}

} // namespace SP_TARGET

#endif
