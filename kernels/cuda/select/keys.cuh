// Finds a result's items and its place in the output, and loads the items as keys.
//
// An item that is missing or left out gets a key that no number's is above. So it changes no rank that counts.
#ifndef SP_KERNELS_CUDA_SELECT_KEYS_CUH
#define SP_KERNELS_CUDA_SELECT_KEYS_CUH

#include "kernels/cuda/grouped/digits.cuh"
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/select/arguments.h"
#include "kernels/select/quantile.h"

namespace SP_TARGET {

template <class Key>
inline constexpr int vector_keys = SP_SELECT_VECTOR_BYTES / sizeof(Key);

// Row 0 of the input and of `where`, at one place among the kept dimensions.
struct Column {
    const char *items, *mask;
};

SP_INLINE Column column_at(const sp_select_args &args, I64 place) {
    Column column = {args.in, args.where};
    for_each_digit(args.digits, args.num_kept_digits, place, [&](int d, I64 steps) {
        column.items += steps * args.digits[d].stride;
        column.mask += steps * args.where_strides[d];
    });
    return column;
}

SP_INLINE char *result_at(const sp_select_args &args, I64 group, I64 place) {
    I64 offset = group * args.group_stride;
    for_each_digit(args.digits, args.num_kept_digits, place,
                   [&](int d, I64 steps) { offset += steps * args.out_strides[d]; });
    return static_cast<char *>(args.selection.finish.out) + offset;
}

SP_OUTLINE I64 label_at(const sp_labels &labels, I64 position) {
    return load_label(labels, position);
}

// Calls visit(Item()) with the signed integer of the items' size.
template <class Key, class Visit>
SP_INLINE void with_item_size(const sp_select_args &args, Visit visit) {
    const int size = args.selection.order.item_size;
    if constexpr (sizeof(Key) == 8)
        visit(I64());
    else if (size == 4)
        visit(I32());
    else if (size == 2)
        visit(I16());
    else
        visit(I8());
}

template <class Key, int N>
SP_INLINE void make_keys(const sp_select_args &args, const SignedKey<Key> (&items)[N], Key (&keys)[N]) {
    SP_UNROLL
    for (int i = 0; i < N; i++)
        keys[i] = keep_narrow(key_of<Key>(args.selection.order, items[i]));
}

// The first `count` vectors from `first` on, `step` vectors apart.
template <class Key, int N>
SP_INLINE void load_vectors(const sp_select_args &args, const char *first, int step, int count,
                            SignedKey<Key> (&items)[N]) {
    constexpr int width = vector_keys<Key>;
    with_item_size<Key>(args, [&](auto zero) {
        using Item = decltype(zero);
        using Packed = Vector<width * sizeof(Item)>;
        const U64 missing[] = {args.missing_items, args.missing_items};
        Strided next = {first, step * I64(sizeof(Packed))};
        Packed vectors[N / width];
        SP_UNROLL
        for (int v = 0; v < N / width; v++) {
            const char *at = next(v);
            memcpy(&vectors[v], missing, sizeof(Packed));
            if (v < count)
                vectors[v] = __ldg(reinterpret_cast<const Packed *>(at));
        }
        SP_UNROLL
        for (int i = 0; i < N; i++)
            items[i] = item_in<Item>(vectors[i / width], i % width);
    });
}

// Through sorted keys, an index or several dimensions.
template <class Key>
SP_OUTLINE int load_scattered(const sp_select_args &args, Column column, I64 first, int step, int count,
                              SignedKey<Key> *items) {
    constexpr int in_flight = 4;
    const sp_digit *digits = args.digits + args.num_kept_digits;
    const I64 *where_strides = args.where_strides + args.num_kept_digits;
    int present = 0;
#pragma unroll 1
    for (int start = 0; start < count; start += in_flight) {
        I64 rows[in_flight];
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            rows[i] = first + (min(start + i, count - 1) * step);
            rows[i] = args.order ? __ldg(args.order + rows[i]) : rows[i];
        }
        Column at[in_flight];
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            at[i] = {column.items, column.mask};
            U64 left = rows[i];
            int d = 0;
#pragma unroll 1
            for (; d < args.num_reduced_digits - 1; d++) {
                const U64 rest = quotient_by(digits[d], left);
                const I64 steps = I64(left - (rest * digits[d].extent));
                at[i] = {at[i].items + (steps * digits[d].stride), at[i].mask + (steps * where_strides[d])};
                left = rest;
            }
            const I64 row = args.index.first ? label_at(args.index, I64(left)) : I64(left);
            const bool is_inside = !args.index.first || U64(row) < U64(args.source_rows);
            at[i] = {is_inside ? at[i].items + (row * digits[d].stride) : nullptr,
                     at[i].mask + (I64(left) * where_strides[d])};
        }
        SignedKey<Key> loaded[in_flight] = {};
        with_item_size<Key>(args, [&](auto zero) {
            SP_UNROLL
            for (int i = 0; i < in_flight; i++)
                if (at[i].items)
                    loaded[i] = load_item<decltype(zero)>(at[i].items);
        });
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            const bool is_present = start + i < count && (!args.where || load_item<U8>(at[i].mask) != 0);
            items[start + i] = is_present ? loaded[i] : SignedKey<Key>(args.missing_item);
            present += is_present;
        }
    }
    return present;
}

// The rows `first`, `first + step`, ..., `count` in all. Returns how many of them `where` leaves.
template <class Key, int N>
SP_INLINE int load_rows(const sp_select_args &args, Column column, I64 first, int step, int count,
                        SignedKey<Key> (&items)[N]) {
    SP_UNROLL
    for (auto &item : items)
        item = SignedKey<Key>(args.missing_item);
    if (!args.is_spaced) {
        SignedKey<Key> loaded[N];
        const int present = load_scattered<Key>(args, column, first, step, count, loaded);
        SP_UNROLL
        for (int i = 0; i < N; i++)
            if (i < count)
                items[i] = loaded[i];
        return present;
    }
    U32 present = U32((U64(1) << count) - 1);
    if (args.where) {
        const I64 stride = args.where_strides[args.num_kept_digits];
        U32 truths[N];
        load_as<U8>(Strided{column.mask + (first * stride), step * stride}, count, truths);
        present = 0;
        SP_UNROLL
        for (int i = 0; i < N; i++)
            present |= min(truths[i], 1U) << i;
    }
    const I64 stride = args.digits[args.num_kept_digits].stride;
    with_item_size<Key>(args, [&](auto zero) {
        Strided next = {column.items + (first * stride), step * stride};
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            if (i == N / 4 && present >> i == 0)
                break;
            const char *at = next(i);
            if ((present >> i) & 1)
                items[i] = load_item<decltype(zero)>(at);
        }
    });
    return __popc(present);
}

} // namespace SP_TARGET

#endif
