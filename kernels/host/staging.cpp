#include "kernels/host/staging.h"

#include "kernels/folds/folds.h"
#include "kernels/host/groups.h"

namespace SP_TARGET {

// Strides are in bytes.
template <size_t Size>
static void copy_items(char *to, I64 to_stride, const char *from, I64 from_stride, I64 count) {
#pragma GCC unroll 8
    for (I64 i = 0; i < count; i++)
        memcpy(to + (i * to_stride), from + (i * from_stride), Size);
}

template <size_t Lanes>
static constexpr size_t thirds_of_two(size_t i) {
    return 3 * i < 2 * Lanes ? 3 * i : 0;
}
template <size_t Lanes>
static constexpr size_t thirds_of_last(size_t i) {
    return 3 * i < 2 * Lanes ? i : (3 * i) - Lanes;
}

// A vector of words that lie Step words apart. It loads the gap after each one, too.
template <class Word, int Step>
static Vec<Word> load_spaced(const char *from) {
    if constexpr (Step == -1) {
        const Vec<Word> backwards = load_bits<Word>(from + sizeof(Word) - vector_bytes);
        return pick<flipped<lanes<Word> - 1>>(backwards, backwards);
    } else if constexpr (Step == 1) {
        return load_bits<Word>(from);
    } else if constexpr (Step == 3) {
        const Vec<Word> first = load_bits<Word>(from);
        const Vec<Word> two = pick<thirds_of_two<lanes<Word>>>(first, load_bits<Word>(from + vector_bytes));
        return pick<thirds_of_last<lanes<Word>>>(two, load_bits<Word>(from + (2 * vector_bytes)));
    } else {
        const Vec<Word> first = load_spaced<Word, Step / 2>(from);
        return pick<evens>(first, load_spaced<Word, Step / 2>(from + (Step / 2 * vector_bytes)));
    }
}

// Stops short of the last item, whose gap is outside the array. Returns how many items it copied.
template <class Word, int Step>
static I64 copy_spaced(char *to, const char *from, I64 count) {
    constexpr I64 size = sizeof(Word);
    constexpr I64 each = lanes<Word>;
    I64 done = 0;
    for (; done + each + (Step > 0) <= count; done += each) {
        const char *at = from + (done * Step * size);
        const Vec<Word> items = load_spaced<Word, Step>(at);
        memcpy(to + (done * size), &items, sizeof items);
    }
    return done;
}

// Reversed arrays, and columns of pairs, points and pixels, move a vector at a time.
template <class Word>
static I64 copy_vectors(char *to, const char *from, I64 stride, I64 count) {
    constexpr I64 size = sizeof(Word);
    switch (stride) {
    case -size: return copy_spaced<Word, -1>(to, from, count);
    case 2 * size: return copy_spaced<Word, 2>(to, from, count);
    case 3 * size: return copy_spaced<Word, 3>(to, from, count);
    case 4 * size: return copy_spaced<Word, 4>(to, from, count);
    default: return 0;
    }
}

template <class Item>
SP_LOOP static void gather_items(char *to, const char *from, sp_dim row, I64 rows, I64 row_stride) {
    // A loop along a shorter row would spend its time starting and stopping.
    constexpr I64 shortest_row = 8;
    constexpr I64 size = sizeof(Item);
    const I64 row_bytes = row.extent * size;
    if (row.extent < shortest_row && rows > row.extent) {
        for (I64 column = 0; column < row.extent; column++)
            copy_items<size>(to + (column * size), row_bytes, from + (column * row.stride), row_stride, rows);
        return;
    }
    for (I64 r = 0; r < rows; r++) {
        char *row_to = to + (r * row_bytes);
        const char *row_from = from + (r * row_stride);
        if (row.stride == size) {
            memcpy(row_to, row_from, size_t(row_bytes));
            continue;
        }
        I64 done = 0;
        if constexpr (is_integer<Item>)
            done = copy_vectors<Item>(row_to, row_from, row.stride, row.extent);
        if (done < row.extent)
            copy_items<size>(row_to + (done * size), size, row_from + (done * row.stride), row.stride,
                             row.extent - done);
    }
}

void gather(void *to, const void *from, size_t item_size, const sp_dim *row, size_t rows,
            int64_t row_stride) {
    const auto gather_as = [&](auto item) {
        gather_items<decltype(item)>(static_cast<char *>(to), static_cast<const char *>(from), *row,
                                     I64(rows), row_stride);
    };
    switch (item_size) {
    case 1: gather_as(U8()); break;
    case 2: gather_as(U16()); break;
    case 4: gather_as(U32()); break;
    case 8: gather_as(U64()); break;
    default: gather_as(C128());
    }
}

template <class V, class Item>
SP_LOOP static void widen_items(V *to, const Item *from, size_t count) {
    size_t i = 0;
    for (; i + lanes<V> <= count; i += lanes<V>) {
        const Vec<V> values = load<V>(from + i);
        memcpy(to + i, &values, sizeof values);
    }
    for (; i < count; i++)
        to[i] = convert<V>(from[i]);
}

void widen(void *to, sp_type value, const void *from, sp_type item, size_t count) {
    const auto widen_to = [&](auto wide) {
        using V = decltype(wide);
        with_item_type<V>(item, [&](auto narrow) {
            using Item = decltype(narrow);
            widen_items(static_cast<PartOf<V> *>(to), static_cast<const PartOf<Item> *>(from),
                        is_complex<V> ? 2 * count : count);
        });
    };
    switch (value) {
    case SP_TYPE_I64: widen_to(I64()); break;
    case SP_TYPE_U64: widen_to(U64()); break;
    case SP_TYPE_F32:
        with_one_of<F16, BF16>(item, [&](auto half) {
            widen_items(static_cast<F32 *>(to), static_cast<const decltype(half) *>(from), count);
        });
        break;
    case SP_TYPE_F64: widen_to(F64()); break;
    default: widen_to(C128());
    }
}

template <class Item>
static bool is_nan_item(Item item) {
    if constexpr (is_same<Item, F16>)
        return (item.bits & 0x7fff) > 0x7c00;
    else if constexpr (is_same<Item, BF16>)
        return (item.bits & 0x7fff) > 0x7f80;
    else
        return is_nan(item);
}

// A vector without a NaN moves as one. The others go item by item, with no branch to mispredict.
template <class Item>
SP_LOOP static size_t drop_nan_items(Item *to, const Item *from, size_t count) {
    using Float = Choose<sizeof(PartOf<Item>) == 8, F64, F32>;
    constexpr size_t step = is_complex<Item> ? lanes<Item> : lanes<Float>;
    size_t kept = 0;
    const auto sift = [&](const Item *items, size_t number) {
#pragma GCC unroll 4
        for (size_t i = 0; i < number; i++) {
            const Item item = items[i];
            to[kept] = item;
            kept += !is_nan_item(item);
        }
    };
    size_t i = 0;
    for (; i + step <= count; i += step) {
        const Vec<Float> values = load<Float>(reinterpret_cast<const PartOf<Item> *>(from + i));
        if (any(either_is_nan(values, values))) {
            sift(from + i, step);
        } else {
            const auto bytes = load_bits<U8, step * sizeof(Item)>(from + i);
            memcpy(to + kept, &bytes, sizeof bytes);
            kept += step;
        }
    }
    sift(from + i, count - i);
    return kept;
}

size_t drop_nans(void *to, const void *from, sp_type item, size_t count) {
    const auto drop_as = [&](auto type) {
        using Item = decltype(type);
        return drop_nan_items(static_cast<Item *>(to), static_cast<const Item *>(from), count);
    };
    switch (item) {
    case SP_TYPE_F16: return drop_as(F16());
    case SP_TYPE_BF16: return drop_as(BF16());
    case SP_TYPE_F32: return drop_as(F32());
    case SP_TYPE_F64: return drop_as(F64());
    case SP_TYPE_C64: return drop_as(C64());
    default: return drop_as(C128());
    }
}

} // namespace SP_TARGET
