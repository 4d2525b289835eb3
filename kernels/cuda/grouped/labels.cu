// Checks the offsets or the keys of a call whose output has no items, so that no other kernel reads them.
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

} // namespace SP_TARGET
