// min, max and the arg ops by keys, in one read and with no sort.
//
// Each item becomes an unsigned number that is greater for a better item, and a key's result is the greatest
// of its numbers. That is the same in any order, so atomics give the same bits on every run. Few items beat
// the best so far, so a plain read spares nearly all the atomics. Where the keys are few, each block has a
// table of its own in shared memory.
#include "kernels/cuda/grouped/keys.h"
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/grouped/spoil.cuh"

namespace SP_TARGET {

extern __shared__ U64 block_table[];

// For the items that have no number. A table's second half has these bits.
enum Trace : U64 { trace_skipped_nan = 1, trace_worst_item = 2 };

// Zero is no item. A 32-bit item fills the upper half, and below it an earlier row has a greater number.
template <class V>
struct Ranking {
    using Bits = Choose<sizeof(V) == 4, U32, U64>;
    static constexpr Bits top = Bits(1) << ((8 * sizeof(V)) - 1);

    bool is_greatest, has_index;

    SP_INLINE explicit Ranking(int fold)
        : is_greatest(fold == SP_FOLD_Max || fold == SP_FOLD_ArgMax),
          has_index(fold == SP_FOLD_ArgMin || fold == SP_FOLD_ArgMax) {}

    SP_INLINE U64 number_of(V item, I64 row) const {
        // For the arg ops the two zeros tie.
        Bits bits = bit_cast<Bits>(is_float<V> && has_index && item == 0 ? V(0) : item);
        if constexpr (is_float<V>)
            bits ^= bits & top ? ~Bits(0) : top;
        else if constexpr (is_signed<V>)
            bits ^= top;
        bits = is_greatest ? bits : ~bits;
        bits = is_nan(item) ? ~Bits(0) : bits;
        if constexpr (sizeof(V) == 4)
            return (U64(bits) << 32) | (has_index ? ~U32(row) : 1);
        else
            return bits;
    }

    SP_INLINE V item_of(U64 number) const {
        Bits bits = Bits(number >> (64 - (8 * sizeof(V))));
        bits = is_greatest ? bits : ~bits;
        if constexpr (is_float<V>) // either end of the range is a NaN
            bits ^= bits & top ? top : ~Bits(0);
        else if constexpr (is_signed<V>)
            bits ^= top;
        return bit_cast<V>(bits);
    }
};

SP_INLINE void raise_to(U64 *best, U64 number) {
    atomicMax(reinterpret_cast<unsigned long long *>(best), number);
}

// A thread's rows of one round are a block apart.
template <class V, bool IsShared>
SP_INLINE void rank_round(const sp_grouped_args &args, const sp_extremes_args &more, const char *column,
                          U64 *table, I64 first_row) {
    constexpr int size = SP_BINS_THREAD_ROWS;
    const sp_keys &keys = more.keys;
    const Ranking<V> ranking(args.passes[0].fold);
    const int count = items_within<size>(keys.rows - first_row, SP_BINS_THREADS);
    I64 labels[size];
    V items[size];
    load_labels(keys.labels, first_row, SP_BINS_THREADS, count, labels);
    load_items(sp_type(args.source.item),
               Strided{column + (first_row * args.source.stride), SP_BINS_THREADS * args.source.stride},
               count, items);
    const I64 next_round = first_row + (SP_BINS_THREADS * size) + (threadIdx.x * (size - 1));
    if (next_round < keys.rows) {
        prefetch(column + (next_round * args.source.stride));
        prefetch(static_cast<const char *>(keys.labels.first) + (next_round * keys.labels.stride));
    }

    // A stale best is too low, which costs only an atomic.
    U64 bests[size];
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        bests[i] = ~U64(0);
        if (i < count &&
            accept_key(labels[i], first_row + (i * SP_BINS_THREADS), keys.labels, keys.groups, keys.fault))
            bests[i] = IsShared ? static_cast<volatile U64 *>(block_table)[U32(labels[i])]
                                : __ldcg(table + labels[i]);
    }
    SP_UNROLL
    for (int i = 0; i < size; i++) {
        const U64 number = ranking.number_of(items[i], first_row + (i * SP_BINS_THREADS));
        if (number <= bests[i] && (sizeof(V) == 4 || bests[i] != 0))
            continue;
        U64 *traces = table + keys.groups + labels[i];
        const U64 trace =
            is_nan(items[i]) && args.skip_nan ? trace_skipped_nan : trace_worst_item * (number == 0);
        if (trace == 0)
            raise_to(IsShared ? block_table + U32(labels[i]) : table + labels[i], number);
        else if (bests[i] == 0 && !(__ldcg(traces) & trace))
            atomicOr(reinterpret_cast<unsigned long long *>(traces), trace);
    }
}

template <class V>
SP_INLINE void rank_rows(const sp_grouped_args &args, const sp_extremes_args &more) {
    const I64 begin = blockIdx.x * more.block_rows;
    const I64 end = min(begin + more.block_rows, more.keys.rows);
    const I64 shared_keys = more.is_shared ? more.keys.groups : 0;
    U64 *table = more.tables + (blockIdx.y * 2 * more.keys.groups);
    const char *column = static_cast<const char *>(args.source.in) + offset_of_place(args, blockIdx.y);
    for (U32 key = threadIdx.x; key < shared_keys; key += SP_BINS_THREADS)
        block_table[key] = 0;
    __syncthreads();
#pragma unroll 1
    for (I64 row = begin; row < end; row += SP_BINS_THREADS * SP_BINS_THREAD_ROWS) {
        if (more.is_shared)
            rank_round<V, true>(args, more, column, table, row + threadIdx.x);
        else
            rank_round<V, false>(args, more, column, table, row + threadIdx.x);
    }
    __syncthreads();
    for (U32 key = threadIdx.x; key < shared_keys; key += SP_BINS_THREADS)
        if (block_table[key] > __ldcg(table + key))
            raise_to(table + key, block_table[key]);
}

template <class V, bool Greatest>
SP_INLINE void write_best(const sp_grouped_args &args, const sp_extremes_args &more, I64 key) {
    const Ranking<V> ranking(args.passes[0].fold);
    const U64 *table = more.tables + (blockIdx.y * 2 * more.keys.groups);
    const U64 number = table[key];
    const U64 traces = table[more.keys.groups + key];
    const bool has_item = number != 0 || traces & trace_worst_item;
    const bool is_empty = number == 0 && traces == 0;
    if (ranking.has_index) {
        auto partial = Partial<ArgExtreme<V, Greatest>>::none();
        if (has_item)
            partial = {{ranking.item_of(number), ~U32(number)}, 1};
        write_results(partial, args, args.passes[0], key, blockIdx.y, is_empty);
    } else {
        auto partial = Partial<Extreme<V, Greatest>>::none();
        if (has_item)
            partial = {ranking.item_of(number), 1};
        write_results(partial, args, args.passes[0], key, blockIdx.y, is_empty);
    }
}

template <class V>
SP_INLINE void write_bests(const sp_grouped_args &args, const sp_extremes_args &more) {
    const I64 key = (I64(blockIdx.x) * blockDim.x) + threadIdx.x;
    if (key >= more.keys.groups)
        return;
    if (Ranking<V>(args.passes[0].fold).is_greatest)
        write_best<V, true>(args, more, key);
    else
        write_best<V, false>(args, more, key);
    if (*more.keys.fault.word != 0)
        spoil_result(args, key, blockIdx.y);
}

#define SP_KERNEL(name, body)                                                                               \
    extern "C" __global__ void __launch_bounds__(SP_BINS_THREADS)                                           \
        name(const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_extremes_args more) { \
        body(args, more);                                                                                   \
    }
#define SP_KERNELS(V) \
    SP_KERNEL(sp_extremes_##V, rank_rows<V>) SP_KERNEL(sp_extremes_finish_##V, write_bests<V>)
SP_KERNELS(I32)
SP_KERNELS(I64)
SP_KERNELS(U32)
SP_KERNELS(U64)
SP_KERNELS(F32)
SP_KERNELS(F64)

} // namespace SP_TARGET
