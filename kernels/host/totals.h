// Sums of floats: each group adds up as a tree, into a Total in each lane.
#ifndef SP_KERNELS_HOST_TOTALS_H
#define SP_KERNELS_HOST_TOTALS_H

#include "kernels/folds/sum.h"
#include "kernels/host/groups.h"

namespace SP_TARGET {

// Total<Float>, lane by lane. Even lanes never mix with odd ones, so it sums complex numbers too.
template <class Float>
struct LaneTotals {
    Vec<F64> sum = {};
    Vec<F64> error = {};

    void add(Vec<Float> terms) {
        if constexpr (is_same<Float, F32>) {
            sum += widen_half(terms, 0) + widen_half(terms, 1);
        } else {
            add_compensated(terms);
        }
    }

    // The totals of the even lanes and of the odd lanes.
    template <size_t Distance = lanes<F64> / 2>
    Complex<Total<Float>> parts() const {
        if constexpr (Distance > 1) {
            LaneTotals joined = *this;
            const Vec<F64> others = pick<flipped<Distance>>(sum, sum);
            if constexpr (is_same<Float, F32>) {
                joined.sum += others;
            } else {
                joined.error += pick<flipped<Distance>>(error, error);
                joined.add_compensated(others);
            }
            return joined.template parts<Distance / 2>();
        } else if constexpr (is_same<Float, F32>) {
            return {{sum[0]}, {sum[1]}};
        } else {
            return {{sum[0], error[0]}, {sum[1], error[1]}};
        }
    }

    Total<Float> total() const {
        const Complex<Total<Float>> both = parts();
        return both.real + both.imag;
    }

private:
    void add_compensated(Vec<F64> terms) {
        const Vec<F64> total = sum + terms;
        const Vec<F64> theirs = total - sum;
        error += (sum - (total - theirs)) + (terms - theirs);
        sum = total;
    }
};

// Calls add(the terms of a group) for each group, where term(items) gives the terms of one vector of
// items. The terms past the run's end are zero.
template <class Float, class Item, class Term, class Add>
inline void for_each_group_of_terms(const Item *items, size_t count, Term term, Add add) {
    constexpr size_t size = group_items<Float>;
    const size_t rest = count % size;
    for (const Item *end = items + (count - rest); items != end; items += size) {
        add(map_group<Float>(items, term).terms);
    }
    if (rest > 0) {
        Item last[size] = {};
        memcpy(last, items, rest * sizeof(Item));
        Vec<Float> last_terms[group_vectors] = {};
        for (size_t first = 0; first < rest; first += lanes<Float>)
            last_terms[first / lanes<Float>] = keep_first(term(last + first), int(rest - first));
        add(last_terms);
    }
}

template <class Vector>
inline Vector sum_of_group(const Vector *terms) {
    return tree<group_vectors>([&](int v) { return terms[v]; }, Plus());
}

template <class Vector>
inline Vector sum_of_squares_of_group(const Vector *terms) {
    const auto pair = [&](size_t p) {
        return multiply_add(terms[2 * p], terms[2 * p], terms[(2 * p) + 1] * terms[(2 * p) + 1]);
    };
    return tree<group_vectors / 2>(pair, Plus());
}

template <class Float, class Item, class Term>
inline LaneTotals<Float> sum_terms(const Item *items, size_t count, Term term) {
    LaneTotals<Float> totals;
    for_each_group_of_terms<Float>(items, count, term,
                                   [&](const Vec<Float> *terms) { totals.add(sum_of_group(terms)); });
    return totals;
}

} // namespace SP_TARGET

#endif
