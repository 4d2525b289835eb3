// Loads four adjacent columns of rows that are anywhere in memory, half a leaf of rows at a time.
#ifndef SP_KERNELS_CUDA_LOAD_ROWS_CUH
#define SP_KERNELS_CUDA_LOAD_ROWS_CUH

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/cuda/load/leaf.cuh"

namespace SP_TARGET {

inline constexpr int lane_columns = SP_ROWS_LANE_COLUMNS;
inline constexpr int leaf_rows = leaf_items<F32>;
inline constexpr int batch_rows = leaf_rows / 2;

// The slots of a batch. Every four lanes hold them between them, to spare registers.
struct BatchSlots {
    static constexpr int lanes = 1 << SP_ROWS_LEAST_LANE_BITS;

    sp_row_slot own[batch_rows / lanes]; // zero past `count`
    int count;

    template <class Position>
    SP_INLINE static BatchSlots load(const sp_row_slot *slots, int count, Position position_of) {
        BatchSlots all = {{}, count};
        SP_UNROLL
        for (int k = 0; k < batch_rows / lanes; k++) {
            const int slot = (k * lanes) + int(threadIdx.x % lanes);
            if (slot < count)
                all.own[k] =
                    bit_cast<sp_row_slot>(__ldg(reinterpret_cast<const uint2 *>(slots + position_of(slot))));
        }
        return all;
    }

    // The whole warp calls these two.
    SP_INLINE U32 row(int slot) const { return __shfl_sync(~0U, own[slot / lanes].row, slot % lanes, lanes); }
    SP_INLINE F32 weight(int slot) const {
        return __shfl_sync(~0U, own[slot / lanes].weight, slot % lanes, lanes);
    }
};

template <class Item>
struct RowBatch {
    static constexpr int size = lane_columns * sizeof(Item) / 4;

    U32 words[batch_rows][size]; // another's where there is no row or no column
    BatchSlots slots;

    SP_INLINE F32 product(int row, int column, F32 weight) const {
        return row < slots.count ? item(row, column) * weight : 0;
    }
    SP_INLINE F32 item(int row, int column) const {
        constexpr int in_word = 4 / sizeof(Item);
        return convert<F32>(item_in<Item>(words[row][column / in_word], column % in_word));
    }
};

template <class Item>
struct RowLoader {
    using Batch = RowBatch<Item>;

    const char *start;
    U32 stride;
    int bytes; // of its columns

    // Every row is aligned to `Bytes`. The whole warp calls it. If a load had a condition, the compiler would
    // wait for the data before it starts the next ones.
    template <int Bytes>
    SP_INLINE Batch load(const BatchSlots &slots) const {
        Batch batch = {{}, slots};
        SP_UNROLL
        for (int i = 0; i < batch_rows; i++) {
            const auto *vectors =
                reinterpret_cast<const Vector<Bytes> *>(start + (U64(slots.row(i)) * stride));
            SP_UNROLL
            for (int v = 0; v < 4 * Batch::size / Bytes; v++) {
                const Vector<Bytes> vector = __ldg(vectors + (v * Bytes < bytes ? v : 0));
                memcpy(&batch.words[i][v * Bytes / 4], &vector, Bytes);
            }
        }
        return batch;
    }
};

} // namespace SP_TARGET

#endif
