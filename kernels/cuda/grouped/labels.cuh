// Loads offsets and keys, and reports the bad ones.
#ifndef SP_KERNELS_CUDA_GROUPED_LABELS_CUH
#define SP_KERNELS_CUDA_GROUPED_LABELS_CUH

#include "kernels/cuda/grouped/fault.h"
#include "kernels/cuda/load/items.cuh"
#include "kernels/grouped.h"

namespace SP_TARGET {

// A uint64 keeps its bits.
SP_INLINE sp_type type_to_load(const sp_labels &labels) {
    return labels.type == SP_TYPE_U64 ? SP_TYPE_I64 : labels.type;
}

// The labels at the first `count` positions.
template <int N>
SP_INLINE void load_labels_at(const sp_labels &labels, const I64 (&positions)[N], int count,
                              I64 (&values)[N]) {
    const auto at = [&](int i) {
        return static_cast<const char *>(labels.first) + (positions[i] * labels.stride);
    };
    load_items(type_to_load(labels), at, count, values);
}

// Labels number `first`, `first + step`, ..., `count` in all.
template <int N>
SP_INLINE void load_labels(const sp_labels &labels, I64 first, int step, int count, I64 (&values)[N]) {
    const char *start = static_cast<const char *>(labels.first) + (first * labels.stride);
    load_items(type_to_load(labels), Strided{start, step * labels.stride}, count, values);
}

SP_INLINE I64 load_label(const sp_labels &labels, I64 position) {
    I64 value[1];
    load_labels(labels, position, 0, 1, value);
    return value[0];
}

SP_OUTLINE void report_fault(const sp_fault_line &line, const sp_labels &labels, sp_fault_kind kind,
                             I64 position, I64 value, I64 bound) {
    if (__ldcg(line.word) & SP_FAULT_FOUND || atomicOr(line.word, SP_FAULT_FOUND) & SP_FAULT_FOUND)
        return;
    volatile sp_fault *fault = line.fault;
    if (!fault || fault->is_set) // an earlier call's may still have to be read
        return;
    fault->position = position;
    fault->value = value;
    fault->bound = bound;
    fault->kind = I16(kind);
    fault->is_unsigned = labels.type == SP_TYPE_U64;
    __threadfence_system();
    fault->is_set = 1;
}

// Of a segment whose offsets leave the input or decrease.
SP_OUTLINE void report_offsets(const sp_fault_line &line, const sp_labels &offsets, I64 segment, I64 begin,
                               I64 end, I64 rows) {
    if (line.has_sorted_keys)
        report_fault(line, offsets, SP_FAULT_SORTED_KEYS, 0, 0, 0);
    else if (U64(begin) > U64(rows))
        report_fault(line, offsets, SP_FAULT_OFFSET_OUTSIDE, segment, begin, rows);
    else if (U64(end) > U64(rows))
        report_fault(line, offsets, SP_FAULT_OFFSET_OUTSIDE, segment + 1, end, rows);
    else
        report_fault(line, offsets, SP_FAULT_OFFSET_DECREASES, segment + 1, end, begin);
}

// Whether a key names a row of the output. One that is past the output is reported.
SP_INLINE bool accept_key(I64 key, I64 position, const sp_labels &keys, I64 groups,
                          const sp_fault_line &line) {
    if (U64(key) < U64(groups))
        return true;
    if (key >= 0 || keys.type == SP_TYPE_U64)
        report_fault(line, keys, SP_FAULT_KEY, position, key, groups);
    return false;
}

} // namespace SP_TARGET

#endif
