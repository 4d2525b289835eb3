// Checks an index, and the offsets or the keys of a call whose output has no items.
#include "kernels/cuda/grouped/keys.h"
#include "kernels/cuda/grouped/labels.cuh"

namespace SP_TARGET {

extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)
    sp_check_labels(const __grid_constant__ sp_keys args, bool are_keys) {
    const I64 count = are_keys ? args.rows : args.groups + 1;
    for (I64 position = (I64(blockIdx.x) * SP_BLOCK_THREADS) + threadIdx.x; position < count;
         position += I64(gridDim.x) * SP_BLOCK_THREADS) {
        const I64 label = load_label(args.labels, position);
        if (are_keys) {
            accept_key(label, position, args.labels, args.groups, args.fault);
            continue;
        }
        const I64 next = load_label(args.labels, min(position + 1, args.groups));
        if (U64(label) > U64(next) || U64(next) > U64(args.rows))
            report_offsets(args.fault, args.labels, position, label, next, args.rows);
    }
}

// The loaders only keep a bad index from doing harm. They do not see those of rows that are left out.
extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)
    sp_check_index(const __grid_constant__ sp_keys args) {
    const I64 first = (I64(blockIdx.x) * SP_BLOCK_THREADS * SP_CHECKED_BY_A_THREAD) + threadIdx.x;
    const int count = items_within<SP_CHECKED_BY_A_THREAD>(args.rows - first, SP_BLOCK_THREADS);
    I64 rows[SP_CHECKED_BY_A_THREAD];
    load_labels(args.labels, first, SP_BLOCK_THREADS, count, rows);
    SP_UNROLL
    for (int i = 0; i < SP_CHECKED_BY_A_THREAD; i++)
        if (i < count && U64(rows[i]) >= U64(args.groups))
            report_fault(args.fault, args.labels, SP_FAULT_ROW, first + (i * SP_BLOCK_THREADS), rows[i],
                         args.groups);
}

} // namespace SP_TARGET
