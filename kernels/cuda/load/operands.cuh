// Loads a leaf through an index, under a mask and with weights, or of float8 items. The folds then see what
// they would without those: values and a mask. A value is an item times its weight, or the two as a Weighted.
//
// All the loads are under way before the first is used, unless one has to be converted.
#ifndef SP_KERNELS_CUDA_LOAD_OPERANDS_CUH
#define SP_KERNELS_CUDA_LOAD_OPERANDS_CUH

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/load/full.cuh"

namespace SP_TARGET {

// Which loaders a kernel has.
enum class Loads { items, either, operands };

// The types whose kernels for any folds have this one.
template <class V>
inline constexpr bool has_operand_loader =
    is_float<V> || is_same<V, C128> || (is_integer<V> && sizeof(V) == 8);

// As load_items, for every type that converts to V.
template <class V, int N, class Next>
SP_INLINE void load_any(sp_type type, Next next, int count, V (&values)[N]) {
    if constexpr (!is_integer<V>) {
        if (SP_IS_FLOAT8(type)) {
            U32 bytes[N];
            load_as<U8>(next, count, bytes);
            SP_UNROLL
            for (int i = 0; i < N; i++)
                values[i] = convert<V>(float8_to_float(bytes[i], type));
            return;
        }
    }
    if constexpr (is_same<V, F32>) {
        if (type < SP_TYPE_F16) {
            with_narrow_type<I32>(type, [&](auto zero) { load_as<decltype(zero)>(next, count, values); });
            return;
        }
    }
    load_items(type, next, count, values);
}

// A leaf's bools, as they arrive: a byte for each slot.
template <int N>
struct Bools {
    U32 words[SP_LEAF_GROUPS] = {};

    template <class Next>
    SP_INLINE void load(Next next, int count) {
        constexpr int group = N / SP_LEAF_GROUPS;
        U32 bytes[N];
        load_as<U8>(next, count, bytes);
        SP_UNROLL
        for (int i = 0; i < N; i++)
            words[i / group] |= bytes[i] << (i % group * 8);
    }
    SP_INLINE Mask mask() const {
        U32 bits = 0;
        SP_UNROLL
        for (int g = 0; g < SP_LEAF_GROUPS; g++) {
            const U32 tops = (((words[g] & 0x7f7f7f7f) + 0x7f7f7f7f) | words[g]) & 0x80808080;
            bits |= (tops * 0x00204081 >> 28) << (g * N / SP_LEAF_GROUPS);
        }
        return {bits};
    }
};

// The slots of a leaf in a run. The whole warp calls its functions.
template <int N>
struct RunSlots {
    static constexpr int group = LeafPlace<N>::group;

    LeafPlace<N> place;

    SP_INLINE RunSlots listed() const { return *this; }
    SP_INLINE int count() const { return place.count; }
    SP_INLINE void follow(const sp_operands & /*operands*/, I64 /*first_row*/) const {} // a run has no index

    template <class V>
    SP_INLINE void load(const char *start, I64 stride, sp_type type, V (&values)[N]) const {
        bool has_vectors = false;
        if constexpr (is_float<V>)
            has_vectors = load_vectors<V>(type == code_of<V>, start, stride, values);
        if constexpr (is_same<V, F32>) {
            U32 bytes[N];
            has_vectors = has_vectors || load_vectors<BF16>(type == SP_TYPE_BF16, start, stride, values) ||
                          load_vectors<F16>(type == SP_TYPE_F16, start, stride, values);
            if (load_vectors<U8>(SP_IS_FLOAT8(type), start, stride, bytes)) {
                SP_UNROLL
                for (int i = 0; i < N; i++)
                    values[i] = float8_to_float(bytes[i], type);
                return;
            }
        }
        if (!has_vectors)
            load_any(type, addresses(start, stride), place.count, values);
    }

    SP_INLINE void load(const char *start, I64 stride, Bools<N> &bools) const {
        if (!are_vectors<1>(start, stride)) {
            bools.load(addresses(start, stride), place.count);
            return;
        }
        SP_UNROLL
        for (int g = 0; g < SP_LEAF_GROUPS; g++)
            bools.words[g] = vector_at<1>(start, g);
    }

private:
    SP_INLINE Grouped<group> addresses(const char *start, I64 stride) const {
        return {start + (U32(place.first) * stride), stride, (place.gap - group + 1) * stride};
    }
    template <int Size>
    SP_INLINE bool are_vectors(const char *start, I64 stride) const {
        return stride == Size &&
               __all_sync(~0U, place.count == N && reinterpret_cast<uintptr_t>(start) % (group * Size) == 0);
    }
    template <int Size>
    SP_INLINE auto vector_at(const char *start, int g) const {
        return __ldg(reinterpret_cast<const Vector<group * Size> *>(
            start + (I64(place.first + (g * place.gap)) * Size)));
    }
    template <class Item, class V>
    SP_INLINE bool load_vectors(bool has_type, const char *start, I64 stride, V (&values)[N]) const {
        if (!has_type || !are_vectors<sizeof(Item)>(start, stride))
            return false;
        Vector<group * sizeof(Item)> vectors[SP_LEAF_GROUPS];
        SP_UNROLL
        for (int g = 0; g < SP_LEAF_GROUPS; g++)
            vectors[g] = vector_at<sizeof(Item)>(start, g);
        SP_UNROLL
        for (int i = 0; i < N; i++)
            values[i] = convert<V>(item_in<Item>(vectors[i / group], i % group));
        return true;
    }
};

// The same for a full leaf, of arrays that suit a FullLoader.
template <int N>
struct FullSlots {
    int leaf, gap;

    template <class V>
    SP_INLINE static bool suit(sp_type type, I64 stride) {
        const bool is_narrow =
            is_same<V, F32> ? type == SP_TYPE_F16 || type == SP_TYPE_BF16 : type == SP_TYPE_F32;
        return (type == code_of<V> || is_narrow) && stride == int(stride);
    }

    SP_INLINE FullSlots listed() const { return *this; }
    SP_INLINE int count() const { return N; }
    SP_INLINE void follow(const sp_operands & /*operands*/, I64 /*first_row*/) const {}

    template <class V>
    SP_INLINE void load(const char *start, I64 stride, sp_type type, V (&values)[N]) const {
        FullLoader<V>::of({start, stride}, gap, type).load(leaf, 0, reinterpret_cast<V(&)[1][N]>(values));
    }
    SP_INLINE void load(const char *start, I64 stride, Bools<N> &bools) const {
        RunSlots<N>{{LeafPlace<N>::first_of(leaf), gap, N}}.load(start, stride, bools);
    }
};

// The slots of a leaf in a segment, each with the number of its row.
template <int N>
struct ListedSlots {
    U32 rows[N];
    int filled;

    SP_INLINE ListedSlots(LeafPlace<N> place, const U32 *order) : filled(place.count) {
        SP_UNROLL
        for (int i = 0; i < N; i++)
            rows[i] = place.position_of(i);
        if (order)
            load_as<U32>(addresses(reinterpret_cast<const char *>(order), sizeof(U32)), filled, rows);
    }

    SP_INLINE int count() const { return filled; }

    // A bad index becomes row 0. Another kernel reports it.
    SP_INLINE void follow(const sp_operands &operands, I64 first_row) {
        const sp_labels &index = operands.index;
        if (!index.first)
            return;
        I64 named[N];
        load_items(
            index.type == SP_TYPE_U64 ? SP_TYPE_I64 : index.type,
            addresses(static_cast<const char *>(index.first) + (first_row * index.stride), index.stride),
            filled, named);
        SP_UNROLL
        for (int i = 0; i < N; i++)
            rows[i] = U64(named[i]) < U64(operands.source_rows) ? U32(named[i]) : 0;
        filled = operands.source_rows > 0 ? filled : 0;
    }

    template <class V>
    SP_INLINE void load(const char *start, I64 stride, sp_type type, V (&values)[N]) const {
        load_any(type, addresses(start, stride), filled, values);
    }
    SP_INLINE void load(const char *start, I64 stride, Bools<N> &bools) const {
        bools.load(addresses(start, stride), filled);
    }

private:
    SP_INLINE auto addresses(const char *start, I64 stride) const {
        return [this, start, stride](int i) { return start + (rows[i] * stride); };
    }
};

template <int N>
struct SegmentSlots {
    LeafPlace<N> place;
    const U32 *order; // NULL, or the rows at the segment's positions

    SP_INLINE ListedSlots<N> listed() const { return {place, order}; }
};

// Where a result's arrays are, from the row that its slots count from.
struct Sources {
    const char *items; // with an index, from the input's first row
    I64 stride;
    sp_type type, weight_type;
    I64 where_offset, weight_offset; // in bytes
    I64 first_row;
    bool skip_nan;
    // NULL, or a second number for each item, which stands in for its weight.
    const char *second_parts;

    SP_INLINE static Sources at(const char *items, I64 stride, sp_type type, const sp_operands &operands,
                                bool skip_nan) {
        return {items, stride, type, sp_type(operands.weight_type), 0, 0, 0, skip_nan, nullptr};
    }
    // Takes steps along one of the call's digits.
    SP_INLINE void move(const sp_operands &operands, int digit, I64 steps) {
        where_offset += steps * operands.where.strides[digit];
        weight_offset += steps * operands.weights.strides[digit];
    }
    SP_INLINE const char *start_of(const sp_operand &operand, I64 offset) const {
        return static_cast<const char *>(operand.first) + offset + (first_row * operand.stride);
    }
};

SP_INLINE bool has_strides(const sp_operands &operands) {
    return operands.where.first || operands.weights.first;
}

template <class Value, bool HasSecondParts = false, class Slots>
SP_INLINE Leaf<Value> load_with_operands(const sp_operands &operands, const Sources &from, Slots given) {
    using V = Unweighted<Value>;
    constexpr int size = leaf_items<V>;
    auto slots = given.listed();
    Bools<size> bools;
    V items[size];
    V weights[size] = {};
    if (operands.where.first)
        slots.load(from.start_of(operands.where, from.where_offset), operands.where.stride, bools);
    if (operands.weights.first)
        slots.load(from.start_of(operands.weights, from.weight_offset), operands.weights.stride,
                   from.weight_type, weights);
    slots.follow(operands, from.first_row);
    if constexpr (HasSecondParts) {
        if (from.second_parts)
            slots.load(from.second_parts, from.stride, from.type, weights);
    }
    slots.load(from.items, from.stride, from.type, items);

    Leaf<Value> leaf;
    leaf.mask = {(1U << slots.count()) - 1};
    if (operands.where.first)
        leaf.mask.bits &= bools.mask().bits;
    if (from.skip_nan) {
        SP_UNROLL
        for (int i = 0; i < size; i++)
            leaf.mask.bits &= is_nan(items[i]) || is_nan(weights[i]) ? ~(1U << i) : ~0U;
    }
    if (operands.where.first || from.skip_nan) {
        SP_UNROLL
        for (int i = 0; i < size; i++) {
            items[i] = leaf.mask(i) ? items[i] : V();
            weights[i] = leaf.mask(i) ? weights[i] : V();
        }
    }
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        if constexpr (is_weighted<Value>)
            leaf.values[i] = {items[i], weights[i]};
        else
            leaf.values[i] = operands.weights.first ? product_of(items[i], weights[i]) : items[i];
    }
    return leaf;
}

} // namespace SP_TARGET

#endif
