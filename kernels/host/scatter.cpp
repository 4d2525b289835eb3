// Sums of wide rows by key. A lane adds an item to its running total just as the scalar fold does, so the
// bits do not depend on which columns fill a vector.
#include "kernels/host/scan.h"
#include "kernels/host/vector.h"

namespace SP_TARGET {

// Adds a vector of items. False, with nothing changed, if that takes the scalar fold's care.
static bool add_vector(Total<F32> *totals, Vec<F64> items) {
    const Vec<F64> sums = load_bits<F64>(totals) + items;
    memcpy(static_cast<void *>(totals), &sums, sizeof sums);
    return true;
}

static bool add_vector(Total<F64> *totals, Vec<F64> items) {
    constexpr size_t half = lanes<F64> / 2;
    const Vec<F64> lower = load_bits<F64>(totals);
    const Vec<F64> upper = load_bits<F64>(totals + half);
    const Vec<F64> ours = pick<evens>(lower, upper);
    const Vec<F64> sums = ours + items;
    const Vec<F64> theirs = sums - ours;
    const Vec<F64> errors = pick<odds>(lower, upper) + ((ours - (sums - theirs)) + (items - theirs));
    if (any(either_is_nan(errors, errors)))
        return false;
    const Vec<F64> new_lower = pick<zipped<F64, 0>>(sums, errors);
    const Vec<F64> new_upper = pick<zipped<F64, 1>>(sums, errors);
    memcpy(static_cast<void *>(totals), &new_lower, vector_bytes);
    memcpy(static_cast<void *>(totals + half), &new_upper, vector_bytes);
    return true;
}

template <class V, bool OfMagnitudes>
SP_LOOP static void scatter_sums(const sp_host_keyed_rows *given, sp_host_states table) {
    using Float = PartOf<V>;
    const sp_host_keyed_rows rows = *given;
    const size_t width = is_complex<V> ? 2 * rows.width : rows.width;
    for (size_t row = 0; row < rows.height; row++) {
        if (rows.keys[row] < 0)
            continue;
        const Float *items = static_cast<const Float *>(rows.items) + (row * width);
        Total<Float> *totals = static_cast<Total<Float> *>(table.states) + (size_t(rows.keys[row]) * width);
        const auto add_each = [&](size_t first, size_t end) {
            for (size_t i = first; i < end; i++)
                totals[i] = totals[i] + Total<Float>::of(OfMagnitudes ? magnitude(items[i]) : items[i]);
        };
        size_t column = 0;
        for (; column + lanes<F64> <= width; column += lanes<F64>) {
            const Vec<F64> values = load<F64>(items + column);
            if (SP_RARELY(!add_vector(totals + column, OfMagnitudes ? magnitudes(values) : values)))
                add_each(column, column + lanes<F64>);
        }
        add_each(column, width);
    }
}

sp_host_scatter_kernel *find_scatter_kernel(sp_fold fold, sp_type value) {
    switch (key_of(fold, value, value)) {
    case SP_KEY_OF(Sum, F32, F32): return scatter_sums<F32, false>;
    case SP_KEY_OF(Sum, F64, F64): return scatter_sums<F64, false>;
    case SP_KEY_OF(Sum, C64, C64): return scatter_sums<C64, false>;
    case SP_KEY_OF(Sum, C128, C128): return scatter_sums<C128, false>;
    case SP_KEY_OF(Norm1, F32, F32): return scatter_sums<F32, true>;
    case SP_KEY_OF(Norm1, F64, F64): return scatter_sums<F64, true>;
    default: return nullptr;
    }
}

} // namespace SP_TARGET
