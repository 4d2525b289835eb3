// Norm2, in one pass over nearly any data. See range.h for the rest.
//
// Each lane adds the squares of a group as a tree, and then to a total of its own. The totals join by halves.
// The column kernel keeps as many totals for each column, and so gets the same bits without a transposition.
#include "kernels/host/float_mode.h"
#include "kernels/host/range.h"
#include "kernels/host/scan.h"
#include "kernels/host/sums.h"
#include "kernels/host/totals.h"
#include "kernels/host/tree/loader.h"

namespace SP_TARGET {

template <class V>
using SquareOf = Choose<is_integer<V>, F64, PartOf<V>>;
template <class Float>
using SquareSums = Sums<F64, is_same<Float, F64>>;

// Float32 terms fill two vectors of totals.
template <class Float>
static Vec<F64> widened_half(Vec<Float> terms, size_t half) {
    if constexpr (is_same<Float, F32>)
        return widen_half(terms, half);
    else
        return terms;
}

template <size_t Distance = lanes<F64> / 2, class AnySums>
static F64 joined_by_halves(AnySums sums) {
    if constexpr (Distance == 0) {
        return sums.rounded()[0];
    } else {
        sums.add(sums.template picked<flipped<Distance>>());
        return joined_by_halves<Distance / 2>(sums);
    }
}

template <class Float, bool Scaled, class Item>
SP_LOOP static F64 sum_squares(const Item *items, size_t count, Float scale) {
    SquareSums<Float> lower;
    SquareSums<Float> upper;
    for_each_group_of_terms<Float>(
        items, count, [&](const Item *at) { return Scaled ? load<Float>(at) * scale : load<Float>(at); },
        [&](const Vec<Float> *terms) {
            const Vec<Float> squares = sum_of_squares_of_group(terms);
            lower.add(widened_half<Float>(squares, 0));
            if constexpr (is_same<Float, F32>)
                upper.add(widened_half<Float>(squares, 1));
        });
    if constexpr (is_same<Float, F32>)
        lower.add(upper);
    return joined_by_halves(lower);
}

template <class V>
static bool needs_scale(F64 plain) {
    return !is_integer<V> && !are_squares_safe<SquareOf<V>>(plain) && !is_nan(plain);
}

template <class Float, class Part>
static Squares scaled_squares(const Part *parts, size_t count) {
    const Float largest = largest_magnitude<Float>(parts, count);
    if (largest == 0)
        return Squares::none();
    const int exponent = exponent_of(largest);
    return {sum_squares<Float, true>(parts, count, power_of_two<Float>(-exponent)), exponent};
}

template <class V, class Item>
static Scanned<Norm2<V>> scan(Norm2<V> /*fold*/, const Run<Item> &run) {
    const F64 plain = sum_squares<SquareOf<V>, false>(run.parts(), run.part_count(), 1);
    if constexpr (!is_integer<V>) {
        if (needs_scale<V>(plain))
            return {scaled_squares<SquareOf<V>>(run.parts(), run.part_count())};
    }
    return {{plain, 0}};
}

SP_DEFINE_KERNELS(Norm2)

namespace {

// A row of totals for each lane of the kernel for runs.
template <class Float>
struct TotalRows {
    F64 *sums, *errors;

    SquareSums<Float> read(size_t at) const {
        SquareSums<Float> totals;
        memcpy(&totals.sum, sums + at, vector_bytes);
        if constexpr (is_same<Float, F64>)
            memcpy(&totals.error, errors + at, vector_bytes);
        return totals;
    }

    template <class Terms>
    void add(size_t at, Terms terms) const {
        SquareSums<Float> totals = read(at);
        totals.add(terms);
        memcpy(sums + at, &totals.sum, vector_bytes);
        if constexpr (is_same<Float, F64>)
            memcpy(errors + at, &totals.error, vector_bytes);
    }

    // Leaves each column's rounded total in `sums`.
    SP_LOOP static void join(TotalRows rows, size_t width) {
        for (size_t half = lanes<Float> / 2 * width; half >= width; half /= 2)
            for (size_t at = 0; at < half; at += lanes<F64>)
                rows.add(at, rows.read(half + at));
        for (size_t at = 0; is_same<Float, F64> && at < width; at += lanes<F64>) {
            const Vec<F64> rounded = rows.read(at).rounded();
            memcpy(rows.sums + at, &rounded, vector_bytes);
        }
    }
};

template <class Item, class V>
struct SquaredColumns {
    using Float = SquareOf<V>;
    using Load = Loader<Item, Arithmetic<HostFold<Norm1<Float>>, false>>;
    using GroupRows = const char *[group_vectors];
    // Long rows are prefetched this far ahead. Short ones prefetch the next group.
    static constexpr size_t lead_bytes = 512;

    // Adds the squares of `count` items from each row to the totals from `to` on. The others gain zeros.
    SP_LOOP static void add_group(const GroupRows &given, I64 lead, size_t count, TotalRows<Float> totals,
                                  size_t to) {
        const Item *rows[group_vectors];
        memcpy(rows, given, sizeof rows);
        const auto add = [&](size_t at, auto load_at) {
            Vec<Float> terms[group_vectors];
#pragma GCC unroll 8
            for (int v = 0; v < group_vectors; v++)
                terms[v] = load_at(rows[v] + at).items;
            const Vec<Float> squares = sum_of_squares_of_group(terms);
            totals.add(to + at, widened_half<Float>(squares, 0));
            if constexpr (is_same<Float, F32>)
                totals.add(to + at + lanes<F64>, widened_half<Float>(squares, 1));
        };
        size_t at = 0;
        for (; at + lanes<Float> <= count; at += lanes<Float>) {
            if (at * sizeof(Item) % 64 == 0) {
#pragma GCC unroll 8
                for (const Item *row : rows)
                    __builtin_prefetch(reinterpret_cast<const char *>(row + at) + lead, 0, 2);
            }
            add(at, Load::whole);
        }
        if (at < count)
            add(at, [&](const Item *from) { return Load::first(from, int(count - at)); });
    }

    static void fold(const sp_host_tile *tile, sp_host_states to) {
        const size_t width = tile->width;
        const size_t height = size_t(tile->height);
        const size_t room = lanes<Float> * (width + 1);
        const TotalRows<Float> totals = {static_cast<F64 *>(tile->lanes),
                                         static_cast<F64 *>(tile->lanes) + room};
        // It stands in for the rows past the end, and later holds a column that needs scaling.
        char *zeros = reinterpret_cast<char *>(is_same<Float, F64> ? totals.errors + room : totals.errors);
        memset(tile->lanes, 0, size_t(zeros - static_cast<char *>(tile->lanes)) + (width * sizeof(Item)));

        (void)sp_float_take(SP_FLOAT_UNDERFLOW);
        const bool are_adjacent = !tile->rows && tile->pitch == I64(width * sizeof(Item));
        for (size_t top = 0; top < height; top += group_items<Float>) {
            const bool is_whole = top + group_items<Float> <= height;
            // Adjacent rows are read as one long row for all the lanes, so narrow ones fill the vectors too.
            const size_t at_once = are_adjacent && is_whole ? lanes<Float> : 1;
            const bool is_short = at_once * width * sizeof(Item) < 2 * lead_bytes;
            const I64 lead =
                is_short && is_whole && !tile->rows ? I64(group_items<Float>) * tile->pitch : lead_bytes;
            for (size_t lane = 0; lane < lanes<Float>; lane += at_once) {
                GroupRows rows;
                for (size_t v = 0, row = top + lane; v < group_vectors; v++, row += lanes<Float>)
                    rows[v] = row < height ? sp_tile_row(tile, I64(row)) : zeros;
                add_group(rows, lead, at_once * width, totals, lane * width);
            }
        }
        // Without an underflow, a sum of zero means a column of zeros, which needs no second look.
        const bool has_underflowed = sp_float_take(SP_FLOAT_UNDERFLOW);
        TotalRows<Float>::join(totals, width);

        auto *states = static_cast<Squares *>(to.states);
        for (size_t column = 0; column < width; column++) {
            const F64 plain = totals.sums[column];
            states[column] = {plain, 0};
            if constexpr (!is_integer<V>) {
                if (SP_RARELY(needs_scale<V>(plain)))
                    states[column] = plain == 0 && !has_underflowed
                                         ? Squares::none()
                                         : scaled_column(*tile, column, reinterpret_cast<Item *>(zeros));
            }
        }
    }

    __attribute__((noinline)) static Squares scaled_column(const sp_host_tile &tile, size_t column,
                                                           Item *items) {
        for (I64 row = 0; row < tile.height; row++)
            items[row] = reinterpret_cast<const Item *>(sp_tile_row(&tile, row))[column];
        return scaled_squares<Float>(items, size_t(tile.height));
    }
};

} // namespace

sp_host_column_kernel *find_block_column_kernel(sp_fold fold, sp_type item, sp_type value) {
#define SP_SQUARED_CASE(Item, V) \
    case SP_KEY_OF(Norm2, Item, V): return SquaredColumns<Item, V>::fold
    switch (key_of(fold, item, value)) {
        SP_SQUARED_CASE(I32, I32);
        SP_SQUARED_CASE(I64, I64);
        SP_SQUARED_CASE(F16, F32);
        SP_SQUARED_CASE(BF16, F32);
        SP_SQUARED_CASE(F32, F32);
        SP_SQUARED_CASE(F64, F64);
    default: return nullptr;
    }
}

} // namespace SP_TARGET
