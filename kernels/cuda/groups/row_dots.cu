// Products of pairs of rows that are anywhere in memory: a sampled product of two dense matrices.
//
// A team of adjacent lanes takes one head of four pairs, and adjacent teams take adjacent heads. So a row
// comes in whole cache lines, and a lane has eight loads under way before it needs the first.
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/launch.h"
#include "kernels/row_dots.h"

namespace SP_TARGET {

inline constexpr int lane_items = SP_DOTS_LANE_ITEMS;
inline constexpr int in_flight = SP_DOTS_IN_FLIGHT;

template <class Item>
struct alignas(lane_items * sizeof(Item) < 16 ? lane_items * sizeof(Item) : 16) LaneItems {
    Item of[lane_items];
};

// The heads of a team's rows in one of the arrays. Row 0 stands in for one that is outside.
struct Heads {
    const char *starts[in_flight];
    U32 outside = 0;

    SP_INLINE Heads(const sp_dot_side &side, I64 first_pair, int count, I64 head) {
        I64 rows[in_flight];
        load_labels(side.index, first_pair, 1, count, rows);
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            const bool is_inside = U64(rows[i]) < U64(side.rows);
            outside |= U32(!is_inside) << i;
            starts[i] =
                side.first + ((is_inside ? rows[i] : 0) * side.row_stride) + (head * side.head_stride);
        }
    }
};

// Items past `width` are zero.
template <class Item, bool IsAligned>
SP_INLINE LaneItems<Item> load_lane(const char *start, I64 stride, I64 first, I64 width) {
    LaneItems<Item> items = {};
    if constexpr (IsAligned) {
        constexpr int bytes = alignof(LaneItems<Item>);
        const auto *vectors = reinterpret_cast<const Vector<bytes> *>(start + (first * sizeof(Item)));
        SP_UNROLL
        for (int i = 0; i < int(sizeof items) / bytes; i++) {
            const Vector<bytes> vector = __ldg(vectors + i);
            memcpy(reinterpret_cast<char *>(&items) + (i * bytes), &vector, bytes);
        }
    } else {
        SP_UNROLL
        for (int i = 0; i < lane_items; i++)
            if (first + i < width)
                items.of[i] = *reinterpret_cast<const Item *>(start + ((first + i) * stride));
    }
    return items;
}

template <class Item, bool IsAligned, class Value>
SP_INLINE void add_products(const sp_row_dots &dots, const Heads &u, const Heads &v, int lane, int lanes,
                            Value (&sums)[in_flight]) {
#pragma unroll 1
    for (I64 first = I64(lane) * lane_items; first < dots.width; first += I64(lanes) * lane_items) {
        LaneItems<Item> a[in_flight];
        LaneItems<Item> b[in_flight];
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            a[i] = load_lane<Item, IsAligned>(u.starts[i], dots.u.item_stride, first, dots.width);
            b[i] = load_lane<Item, IsAligned>(v.starts[i], dots.v.item_stride, first, dots.width);
        }
        SP_UNROLL
        for (int i = 0; i < in_flight; i++) {
            SP_UNROLL
            for (int k = 0; k < lane_items; k++)
                sums[i] = fma(convert<Value>(a[i].of[k]), convert<Value>(b[i].of[k]), sums[i]);
        }
    }
}

template <class Item, class Value>
SP_INLINE void dot_rows(const sp_row_dots &dots, int lane_bits, bool is_aligned) {
    const I64 team = ((I64(blockIdx.x) * SP_BLOCK_THREADS) + threadIdx.x) >> lane_bits;
    const int lanes = 1 << lane_bits;
    const int lane = int(threadIdx.x) & (lanes - 1);
    const I64 head = team % dots.heads;
    const I64 first_pair = team / dots.heads * in_flight;
    const int count = items_within<in_flight>(max(dots.pairs - first_pair, I64(0)), 1);
    const Heads u(dots.u, first_pair, count, head);
    const Heads v(dots.v, first_pair, count, head);
    Value sums[in_flight] = {};
    if (is_aligned)
        add_products<Item, true>(dots, u, v, lane, lanes, sums);
    else
        add_products<Item, false>(dots, u, v, lane, lanes, sums);
#pragma unroll 1
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        SP_UNROLL
        for (Value &sum : sums)
            sum += __shfl_xor_sync(~0U, sum, distance);
    }
    char *out = dots.out + (first_pair * dots.pair_stride) + (head * dots.head_stride);
    SP_UNROLL
    for (int i = 0; i < in_flight; i++)
        if (lane == 0 && i < count)
            *reinterpret_cast<Item *>(out + (i * dots.pair_stride)) =
                rounded_to<Item>((u.outside | v.outside) >> i & 1 ? Value(0) : sums[i]);
}

#define SP_KERNEL(Item, Value)                                                                        \
    extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)                                    \
        sp_row_dots_##Item(const __grid_constant__ sp_row_dots dots, int lane_bits, int is_aligned) { \
        dot_rows<Item, Value>(dots, lane_bits, is_aligned != 0);                                      \
    }
SP_KERNEL(F16, F32)
SP_KERNEL(BF16, F32)
SP_KERNEL(F32, F32)
SP_KERNEL(F64, F64)

} // namespace SP_TARGET
