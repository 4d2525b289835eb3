// The kernels for Sum add floats as they are, which is fastest and nearly always safe. A total that comes out
// infinite or NaN may have overflowed, so its items are added again, from the cache, in a way that cannot.
#ifndef SP_KERNELS_HOST_LARGE_SUMS_H
#define SP_KERNELS_HOST_LARGE_SUMS_H

#include "kernels/host/float_mode.h"
#include "kernels/host/totals.h"

namespace SP_TARGET {

template <class Float>
inline bool is_suspect(Total<Float> total) {
    if constexpr (is_same<Float, F64>)
        return !isfinite(total.sum + total.error);
    else
        return !isfinite(total.sum);
}

// Calls an SP_LOOP that writes many totals, and says whether any addition overflowed. The processor's flag
// costs less than a look at each total, and NaNs among the items do not raise it.
template <class Loop>
inline bool overflows(Loop loop) {
    (void)sp_float_take_overflow();
    loop();
    return sp_float_take_overflow();
}

// Items as float64 terms whose sum cannot overflow, and the total of the items from that of such terms.
template <class Float>
inline Vec<F64> as_safe_terms(Vec<F64> items) {
    return is_same<Float, F64> ? items * shrink : items;
}

template <class Float>
inline Total<Float> from_safe_terms(Total<Float> total) {
    if constexpr (is_same<Float, F64>)
        return Total<F64>::of_shrunk(total.sum, total.error);
    else
        return total;
}

// The totals of the items in even places and in odd places.
template <class Float, class Item>
SP_LOOP Complex<Total<Float>> sum_large_parts(const Item *items, size_t count) {
    const auto terms = [](const Item *at) { return as_safe_terms<Float>(load<F64>(at)); };
    const Complex<Total<F64>> parts = sum_terms<F64>(items, count, terms).parts();
    if constexpr (is_same<Float, F64>)
        return {from_safe_terms(parts.real), from_safe_terms(parts.imag)};
    else
        return {{parts.real.sum}, {parts.imag.sum}};
}

// In place of a suspect total.
template <class Float, class Item>
SP_LOOP Total<Float> sum_large_items(const Item *items, size_t count) {
    // A NaN is the usual cause, and where they are common, the search ends early.
    const size_t nan = find_first<Float>(items, count, [](const Item *at) {
        const Vec<Float> values = load<Float>(at);
        return either_is_nan(values, values);
    });
    if (nan < count)
        return Total<Float>::of(convert<F64>(items[nan]));
    const Complex<Total<Float>> parts = sum_large_parts<Float>(items, count);
    return parts.real + parts.imag;
}

} // namespace SP_TARGET

#endif
