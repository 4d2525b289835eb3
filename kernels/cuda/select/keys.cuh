// Finds a result's items and its place in the output, and loads the items as keys.
//
// An item that is missing or left out gets a key that no number's is above. So it changes no rank that
// counts.
#ifndef SP_KERNELS_CUDA_SELECT_KEYS_CUH
#define SP_KERNELS_CUDA_SELECT_KEYS_CUH

#include "kernels/cuda/grouped/digits.cuh"
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/select/arguments.h"
#include "kernels/select/quantile.h"

namespace SP_TARGET {

template <class Key>
inline constexpr int vector_keys = SP_SELECT_VECTOR_BYTES / sizeof(Key);

// The items at one place among the kept dimensions, from some row on. If they are evenly spaced, the
// addresses are that row's. Otherwise they are row 0's.
struct Column {
    const char *items, *mask;
    I64 first_row;
};

SP_INLINE Column column_at(const sp_select_args &args, I64 place, I64 first_row) {
    Column column = {args.in, args.where, first_row};
    const auto advance = [&](int d, I64 steps) {
        column.items += steps * args.digits[d].stride;
        column.mask += steps * args.where_strides[d];
    };
    for_each_digit(args.digits, args.num_kept_digits, place, advance);
    if (args.is_spaced && first_row > 0)
        advance(args.num_kept_digits, first_row);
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
    if constexpr (sizeof(Key) == 8)
        visit(I64());
    else
        with_one_of<I32, I16, I8>(sp_type(args.loaded_type), visit);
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
            items[i] = convert<SignedKey<Key>>(item_in<Item>(vectors[i / width], i % width));
    });
}

// A row's bytes from row 0, in the input and in `where`, through an index or several dimensions. False if the
// index is bad.
SP_INLINE bool find_row(const sp_select_args &args, U64 row, I64 &in_items, I64 &in_mask) {
    in_items = in_mask = 0;
    int d = args.num_kept_digits;
#pragma unroll 1
    for (; d < args.num_kept_digits + args.num_reduced_digits - 1; d++) {
        const U64 rest = quotient_by(args.digits[d], row);
        const I64 steps = I64(row - (rest * args.digits[d].extent));
        in_items += steps * args.digits[d].stride;
        in_mask += steps * args.where_strides[d];
        row = rest;
    }
    in_mask += I64(row) * args.where_strides[d];
    if (args.index.first)
        row = label_at(args.index, I64(row));
    in_items += I64(row) * args.digits[d].stride;
    return !args.index.first || row < U64(args.source_rows);
}

// As load_rows, for rows that are not evenly spaced.
template <class Key>
SP_INLINE int load_scattered(const sp_select_args &args, Column column, int first, int step, int count,
                             SignedKey<Key> *items) {
    constexpr int in_flight = 4;
    int present = 0;
#pragma unroll 1
    for (int start = 0; start < count; start += in_flight) {
        const auto position = [&](int i) {
            return column.first_row + first + (min(start + i, count - 1) * step);
        };
        U32 rows[in_flight] = {};
        SP_UNROLL
        for (int i = 0; i < in_flight; i++)
            if (args.order)
                rows[i] = __ldg(args.order + position(i));
        SignedKey<Key> loaded[in_flight] = {};
        I32 truths[in_flight];
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            I64 in_items = 0;
            I64 in_mask = 0;
            if (find_row(args, args.order ? rows[i] : position(i), in_items, in_mask))
                with_item_size<Key>(
                    args, [&](auto zero) { loaded[i] = load_item<decltype(zero)>(column.items + in_items); });
            truths[i] = args.where ? load_item<U8>(column.mask + in_mask) : 1;
        }
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            const bool is_present = start + i < count && truths[i] != 0;
            items[start + i] = is_present ? loaded[i] : SignedKey<Key>(args.missing_item);
            present += is_present;
        }
    }
    return present;
}

// The column's rows `first`, `first + step`, ..., `count` in all. Returns how many of them `where` leaves.
template <class Key, int N>
SP_INLINE int load_rows(const sp_select_args &args, Column column, int first, int step, int count,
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
