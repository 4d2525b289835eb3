// Turns keys into segments: a stable radix sort by key, and the offset of each key in it. What moves with a
// key is its payload: the row's one item, or else the row's number.
//
// Each block has a run of the rows. In a pass it counts their digits; then, knowing every block's counts,
// it moves them a tile at a time. A tile is put in order in shared memory first, so the writes are in runs.
#include "kernels/cuda/grouped/keys.h"
#include "kernels/cuda/grouped/labels.cuh"

namespace SP_TARGET {

static_assert(SP_SORT_MOST_DIGITS == 2 * SP_BLOCK_THREADS);

SP_INLINE U32 digit_of(U32 key, const sp_sort_args &args) {
    return (key >> args.shift) & ((1U << args.digit_bits) - 1);
}

SP_INLINE I64 block_end(const sp_sort_args &args) {
    return min((blockIdx.x + 1) * args.block_rows, args.keys.rows);
}

// A thread's rows of one tile. They are a warp apart, and a warp's are adjacent.
template <int N>
struct Hand {
    I64 first;
    int count;
    U32 keys[N];

    SP_INLINE Hand(const sp_sort_args &args, I64 tile_start)
        : first(tile_start + (threadIdx.x / warp_threads * warp_threads * N) + lane()),
          count(items_within<N>(block_end(args) - first, warp_threads)) {
        const sp_keys &all = args.keys;
        I64 labels[N];
        load_labels(all.labels, first, warp_threads, count, labels);
        bool is_ordinary = true;
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            is_ordinary &= U64(labels[i]) < U64(all.groups);
            keys[i] = U32(U64(labels[i]) < U64(all.groups) ? labels[i] : all.groups);
        }
        // After the first pass, the keys are our own.
        if (is_ordinary || args.shift > 0)
            return;
#pragma unroll 1
        for (I64 row = first; row < first + (count * warp_threads); row += warp_threads)
            accept_key(load_label(all.labels, row), row, all.labels, all.groups, all.fault);
    }

    template <class Payload>
    SP_INLINE void load_payloads(const sp_sort_args &args, Payload (&payloads)[N]) const {
        const Strided next = {static_cast<const char *>(args.payloads) + (first * args.payload_stride),
                              warp_threads * args.payload_stride};
        if (!args.payloads) {
            SP_UNROLL
            for (int i = 0; i < N; i++)
                payloads[i] = U32(first) + (i * warp_threads);
        } else if (args.payload_bytes == sizeof(Payload)) {
            load_as<Payload>(next, count, payloads);
        } else if (args.payload_bytes == 2) {
            load_as<U16>(next, count, payloads);
        } else {
            load_as<U8>(next, count, payloads);
        }
    }
};

template <class Payload>
struct Stage {
    static constexpr int thread_rows = SP_SORT_THREAD_ROWS(sizeof(Payload));
    static constexpr int rows = thread_rows * SP_BLOCK_THREADS;

    union {
        // For each digit, 16 bits: the warp's count, and then the place in the tile of its first such row.
        U32 of_warp[block_warps][SP_SORT_MOST_DIGITS / 2];
        struct {
            Payload payloads[rows];
            U32 keys[rows];
        } tile;
    };
    uint2 moves[SP_SORT_MOST_DIGITS / 2]; // for each digit, from a place in the tile to one in the output
    U32 warp_sums[block_warps];
};

// The sum of `value` over the threads before this one. The whole block calls it.
SP_INLINE U32 sum_before(U32 value, U32 (&warp_sums)[block_warps]) {
    U32 upto = value;
    SP_UNROLL
    for (int distance = 1; distance < warp_threads; distance *= 2) {
        const U32 before = __shfl_up_sync(~0U, upto, distance);
        upto += lane() >= distance ? before : 0;
    }
    if (lane() == warp_threads - 1)
        warp_sums[threadIdx.x / warp_threads] = upto;
    __syncthreads();
    SP_UNROLL
    for (U32 warp = 0; warp < block_warps - 1; warp++)
        upto += warp < threadIdx.x / warp_threads ? warp_sums[warp] : 0;
    return upto - value;
}

// Where this block's first rows with the thread's two digits go.
SP_INLINE uint2 first_destinations(const sp_sort_args &args, U32 (&warp_sums)[block_warps]) {
    const U32 pairs = 1U << (args.digit_bits - 1);
    uint2 in_all = {};
    uint2 in_earlier_blocks = {};
    if (threadIdx.x < pairs) {
#pragma unroll 16
        for (U32 block = 0; block < gridDim.x; block++) {
            const uint2 counts =
                __ldg(reinterpret_cast<const uint2 *>(args.counts) + (block * pairs) + threadIdx.x);
            in_earlier_blocks = block == blockIdx.x ? in_all : in_earlier_blocks;
            in_all = {in_all.x + counts.x, in_all.y + counts.y};
        }
    }
    const U32 before = sum_before(in_all.x + in_all.y, warp_sums);
    return {before + in_earlier_blocks.x, before + in_all.x + in_earlier_blocks.y};
}

// The lanes whose digit has the same bit as this one's.
SP_INLINE U32 lanes_with_same(U32 digit, U32 bit) {
    U32 lanes = 0;
    asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1;"
                 "@!p not.b32 %0, %0; }"
                 : "=r"(lanes)
                 : "r"(digit), "r"(bit));
    return lanes;
}

// Counts the warp's digits in `pairs`. ranks[i] is the number of its rows with that digit before row i.
template <int N>
SP_INLINE void rank_in_warp(const Hand<N> &hand, const sp_sort_args &args, U32 *pairs, U32 (&ranks)[N]) {
    const U32 lanes_before = (1U << lane()) - 1;
    volatile U16 *counts = reinterpret_cast<U16 *>(pairs);
#pragma unroll 4
    for (int pair = lane(); pair < 1 << (args.digit_bits - 1); pair += warp_threads)
        static_cast<volatile U32 *>(pairs)[pair] = 0;
    SP_UNROLL
    for (int i = 0; i < N; i++) {
        const U32 digit = digit_of(hand.keys[i], args);
        U32 alike = __ballot_sync(~0U, i < hand.count);
        SP_UNROLL
        for (int bit = 0; bit < SP_SORT_MOST_DIGIT_BITS; bit++)
            alike &= lanes_with_same(digit, 1U << bit);
        __syncwarp();
        ranks[i] = counts[digit] + __popc(alike & lanes_before);
        __syncwarp();
        if (i < hand.count && alike >> lane() == 1)
            counts[digit] = U16(ranks[i] + 1);
    }
}

// Turns the warps' counts into places, and moves `destinations` past the tile. The whole block calls it.
template <class Payload>
SP_INLINE void place_digits(Stage<Payload> &stage, const sp_sort_args &args, uint2 &destinations) {
    const bool has_digits = threadIdx.x < 1U << (args.digit_bits - 1);
    U32 counts = 0;
    if (has_digits) {
        SP_UNROLL
        for (const auto &pairs : stage.of_warp)
            counts += pairs[threadIdx.x];
    }
    const uint2 in_tile = {counts & 0xffff, counts >> 16};
    const U32 start = sum_before(in_tile.x + in_tile.y, stage.warp_sums);
    if (!has_digits)
        return;
    stage.moves[threadIdx.x] = {destinations.x - start, destinations.y - start - in_tile.x};
    destinations = {destinations.x + in_tile.x, destinations.y + in_tile.y};
    U32 places = start | ((start + in_tile.x) << 16);
    SP_UNROLL
    for (auto &pairs : stage.of_warp) {
        const U32 own = pairs[threadIdx.x];
        pairs[threadIdx.x] = places;
        places += own;
    }
}

template <class Stored, class Payload>
SP_INLINE void write_tile(const Stage<Payload> &stage, const sp_sort_args &args, U32 rows) {
#pragma unroll 7
    for (U32 place = threadIdx.x; place < rows; place += SP_BLOCK_THREADS) {
        const U32 key = stage.tile.keys[place];
        const U32 to = place + reinterpret_cast<const U32 *>(stage.moves)[digit_of(key, args)];
        static_cast<Stored *>(args.sorted_payloads)[to] = Stored(stage.tile.payloads[place]);
        if (args.sorted_keys)
            args.sorted_keys[to] = key;
    }
}

SP_INLINE void prefetch_rows(const sp_sort_args &args, I64 row) {
    if (row >= block_end(args))
        return;
    prefetch(static_cast<const char *>(args.keys.labels.first) + (row * args.keys.labels.stride));
    if (args.payloads)
        prefetch(static_cast<const char *>(args.payloads) + (row * args.payload_stride));
}

extern __shared__ U64 stage_words[];

template <class Payload>
SP_INLINE void move_rows(const sp_sort_args &args) {
    constexpr int size = Stage<Payload>::thread_rows;
    constexpr int tile_rows = Stage<Payload>::rows;
    static_assert(sizeof(Stage<Payload>) <= SP_SORT_SHARED_BYTES);
    auto &stage = *reinterpret_cast<Stage<Payload> *>(stage_words);
    U32 *of_this_warp = stage.of_warp[warp_in_block()];
    uint2 destinations = first_destinations(args, stage.warp_sums);
    if (!args.sorted_keys && blockIdx.x == 0) {
        if (2 * threadIdx.x <= args.keys.groups)
            args.offsets[2 * threadIdx.x] = destinations.x;
        if (2 * threadIdx.x < args.keys.groups)
            args.offsets[(2 * threadIdx.x) + 1] = destinations.y;
    }

    for (I64 start = blockIdx.x * args.block_rows; start < block_end(args); start += tile_rows) {
        const Hand<size> hand(args, start);
        prefetch_rows(args, start + tile_rows + (threadIdx.x * size));
        U32 places[size];
        __syncthreads();
        rank_in_warp(hand, args, of_this_warp, places);
        __syncthreads();
        place_digits(stage, args, destinations);
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < size; i++)
            places[i] += reinterpret_cast<volatile U16 *>(of_this_warp)[digit_of(hand.keys[i], args)];
        Payload payloads[size];
        hand.load_payloads(args, payloads);
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < size; i++) {
            if (i < hand.count) {
                stage.tile.keys[places[i]] = hand.keys[i];
                stage.tile.payloads[places[i]] = payloads[i];
            }
        }
        __syncthreads();
        const U32 rows = U32(min(block_end(args) - start, I64(tile_rows)));
        if (args.payload_bytes == sizeof(Payload))
            write_tile<Payload>(stage, args, rows);
        else if (args.payload_bytes == 2)
            write_tile<U16>(stage, args, rows);
        else
            write_tile<U8>(stage, args, rows);
    }
}

#define SP_KERNEL extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS, SP_BLOCKS_PER_MULTIPROCESSOR)

SP_KERNEL sp_sort_count(const __grid_constant__ sp_sort_args args) {
    constexpr int size = 16;
    auto *counts = reinterpret_cast<U32 *>(stage_words);
    const U32 digits = 1U << args.digit_bits;
    for (U32 digit = threadIdx.x; digit < digits; digit += SP_BLOCK_THREADS)
        counts[digit] = 0;
    __syncthreads();
    for (I64 start = blockIdx.x * args.block_rows; start < block_end(args);
         start += size * SP_BLOCK_THREADS) {
        const Hand<size> hand(args, start);
        SP_UNROLL
        for (int i = 0; i < size; i++)
            if (i < hand.count)
                atomicAdd(&counts[digit_of(hand.keys[i], args)], 1);
    }
    __syncthreads();
    for (U32 digit = threadIdx.x; digit < digits; digit += SP_BLOCK_THREADS)
        args.counts[(blockIdx.x * digits) + digit] = counts[digit];
}

SP_KERNEL sp_sort_move_U32(const __grid_constant__ sp_sort_args args) {
    move_rows<U32>(args);
}

SP_KERNEL sp_sort_move_U64(const __grid_constant__ sp_sort_args args) {
    move_rows<U64>(args);
}

SP_KERNEL sp_sort_offsets(const __grid_constant__ sp_sort_args args) {
    const I64 key = (I64(blockIdx.x) * SP_BLOCK_THREADS) + threadIdx.x;
    if (key > args.keys.groups)
        return;
    I64 low = 0;
    for (I64 high = args.keys.rows; low < high;) {
        const I64 middle = (low + high) / 2;
        if (args.sorted_keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    args.offsets[key] = U32(low);
}

} // namespace SP_TARGET
