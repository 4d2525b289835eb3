// Kernels for many short runs. A run's last vector is a masked load, so a run of a few items costs a few
// instructions and no branch that depends on its length.
#include "kernels/host/lanes.h"
#include "kernels/host/large_sums.h"
#include "kernels/host/scan.h"
#include "kernels/host/totals.h"

namespace SP_TARGET {

template <class Float>
static const Float *items_of(const sp_host_runs &runs, size_t run) {
    return static_cast<const Float *>(runs.items) + (runs.starts[run] - runs.first_index);
}

template <class Float>
SP_LOOP static void mend_runs(const sp_host_runs &runs, Total<Float> *totals) {
    for (size_t i = 0; i < runs.number; i++)
        if (is_suspect(totals[i]))
            totals[i] =
                sum_large_items<Float>(items_of<Float>(runs, i), size_t(runs.ends[i] - runs.starts[i]));
}

template <class Float>
SP_LOOP static void sum_runs_plainly(const sp_host_runs *given, sp_host_states to) {
    const sp_host_runs runs = *given;
    for (size_t i = 0; i < runs.number; i++) {
        const Float *items = items_of<Float>(runs, i);
        size_t left = size_t(runs.ends[i] - runs.starts[i]);
        to.counts[i] = left;
        LaneTotals<Float> totals;
        for (; left > 2 * lanes<Float>; left -= 2 * lanes<Float>, items += 2 * lanes<Float>)
            totals.add(load<Float>(items) + load<Float>(items + lanes<Float>));
        const size_t lower = left < lanes<Float> ? left : lanes<Float>;
        totals.add(load_first(items, lower) + load_first(items + lower, left - lower));

        Total<Float> total = Total<Float>::of(join_lanes(totals.sum, Plus()));
        if constexpr (is_same<Float, F64>)
            total.error = join_lanes(totals.error, Plus());
        static_cast<Total<Float> *>(to.states)[i] = total;
    }
}

template <class Float>
static void sum_runs(const sp_host_runs *runs, sp_host_states to) {
    if (overflows([&] { sum_runs_plainly<Float>(runs, to); }))
        mend_runs(*runs, static_cast<Total<Float> *>(to.states));
}

sp_host_runs_kernel *find_runs_kernel(sp_fold fold, sp_type value) {
    if (fold == SP_FOLD_Sum && value == SP_TYPE_F32)
        return sum_runs<F32>;
    if (fold == SP_FOLD_Sum && value == SP_TYPE_F64)
        return sum_runs<F64>;
    return nullptr;
}

} // namespace SP_TARGET
