// Copies the rows that an index names.
//
// The output is cut into the widest vectors that its rows allow, and adjacent threads take adjacent ones. So
// narrow rows fill a warp as wide ones do, and all stores are of whole cache lines.
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/row_copies.h"

namespace SP_TARGET {

template <int Bytes>
SP_INLINE void copy_rows(const sp_row_copies &copies) {
    constexpr int size = SP_COPIES_IN_FLIGHT;
    const U32 in_a_row = U32(copies.row_bytes / Bytes);
    const U64 start = U64(blockIdx.x) * SP_BLOCK_THREADS * size;
    const I64 first_row = I64(start / in_a_row);
    const U32 first = U32(start % in_a_row) + threadIdx.x;
    I64 rows[size];
    I64 named[size];
    U32 columns[size];
    int count = 0;
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        const U32 vector = first + (i * SP_BLOCK_THREADS);
        rows[i] = first_row + (vector / in_a_row);
        columns[i] = vector % in_a_row;
        count += rows[i] < copies.out_rows;
    }
    load_labels_at(copies.index, rows, count, named);
    Vector<Bytes> vectors[size] = {};
    SP_UNROLL
    for (int i = 0; i < size; i++)
        if (i < count && U64(named[i]) < U64(copies.in_rows))
            vectors[i] =
                __ldg(reinterpret_cast<const Vector<Bytes> *>(copies.in + (named[i] * copies.in_stride)) +
                      columns[i]);
    SP_UNROLL
    for (int i = 0; i < size; i++)
        if (i < count)
            __stcs(reinterpret_cast<Vector<Bytes> *>(copies.out + (rows[i] * copies.out_stride)) + columns[i],
                   vectors[i]);
}

extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)
    sp_take_rows(const __grid_constant__ sp_row_copies copies, int vector_bytes) {
    switch (vector_bytes) {
    case 16: copy_rows<16>(copies); break;
    case 8: copy_rows<8>(copies); break;
    case 4: copy_rows<4>(copies); break;
    case 2: copy_rows<2>(copies); break;
    default: copy_rows<1>(copies);
    }
}

} // namespace SP_TARGET
