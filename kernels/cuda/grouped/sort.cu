// Turns keys into segments: a stable radix sort by key, and the offset of each key in it. What moves with a
// key is its payload: the row's one item, or else the row's number.
//
// A pass first counts the digits, with a block for each run of tiles. It then moves the rows, with a block
// for each tile, which is put in order in shared memory. A digit has only a few rows in a tile, but adjacent
// tiles move at about the same time, so their writes join in the L2 cache.
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/grouped/keys.h"
#include "kernels/cuda/grouped/labels.cuh"

namespace SP_TARGET {

static_assert(SP_SORT_MOST_DIGITS == 2 * SP_BLOCK_THREADS);

SP_INLINE U32 digit_of(U32 key, const sp_sort_args &args) {
    return (key >> args.shift) & ((1U << args.digit_bits) - 1);
}

// A thread's rows of one tile. They are a warp apart, and a warp's are adjacent.
template <int N>
struct Hand {
    I64 first;
    int count;
    U32 keys[N]; // past `count` they have the last digit, and so end up past the rows

    SP_INLINE Hand(const sp_sort_args &args, I64 tile_start)
        : first(tile_start + (threadIdx.x / warp_threads * warp_threads * N) + lane()),
          count(items_within<N>(args.keys.rows - first, warp_threads)) {
        const sp_keys &all = args.keys;
        I64 labels[N];
        load_labels(all.labels, first, warp_threads, count, labels);
        bool is_ordinary = true;
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            is_ordinary &= U64(labels[i]) < U64(all.groups);
            keys[i] = U32(U64(labels[i]) < U64(all.groups) ? labels[i] : all.groups);
            keys[i] = i < count ? keys[i] : ~0U;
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

// Digits 2 t and 2 t + 1 are thread t's.
SP_INLINE bool has_digits(const sp_sort_args &args) {
    return threadIdx.x < 1U << (args.digit_bits - 1);
}
SP_INLINE uint2 *own_pair(U32 *table, U32 row, const sp_sort_args &args) {
    return reinterpret_cast<uint2 *>(table + (U64(row) << args.digit_bits)) + threadIdx.x;
}
SP_INLINE uint2 operator+(uint2 a, uint2 b) {
    return {a.x + b.x, a.y + b.y};
}

extern __shared__ U64 stage_words[];

// For the last block. Turns the count of each run into that of the runs before it.
SP_INLINE void add_up_runs(const sp_sort_args &args) {
    constexpr int batch = 12;
    uint2 total = {};
    for (int first = 0; first < args.runs && has_digits(args); first += batch) {
        uint2 counts[batch];
        SP_UNROLL
        for (int i = 0; i < batch; i++)
            counts[i] = first + i < args.runs ? __ldcg(own_pair(args.in_runs, first + i, args)) : uint2();
        SP_UNROLL
        for (int i = 0; i < batch && first + i < args.runs; i++) {
            *own_pair(args.in_runs, first + i, args) = total;
            total = total + counts[i];
        }
    }
    const U32 lower = sum_before(total.x + total.y, *reinterpret_cast<U32(*)[block_warps]>(stage_words));
    if (has_digits(args))
        *own_pair(args.in_runs, args.runs, args) = {lower, lower + total.x};
}

template <int N>
SP_INLINE void count_digits(const sp_sort_args &args) {
    constexpr int tile_rows = N * SP_BLOCK_THREADS;
    auto *counts = reinterpret_cast<uint2 *>(stage_words);
    counts[threadIdx.x] = {};
    const U32 first = blockIdx.x * args.run_tiles;
    for (U32 tile = first; tile < first + args.run_tiles && I64(tile) * tile_rows < args.keys.rows; tile++) {
        const I64 ahead = (I64(tile + 1) * tile_rows) + (threadIdx.x * N);
        if (ahead < args.keys.rows)
            prefetch(static_cast<const char *>(args.keys.labels.first) + (ahead * args.keys.labels.stride));
        const Hand<N> hand(args, I64(tile) * tile_rows);
        __syncthreads();
        if (has_digits(args))
            *own_pair(args.in_tiles, tile, args) = counts[threadIdx.x];
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < N; i++)
            if (i < hand.count)
                atomicAdd(reinterpret_cast<U32 *>(counts) + digit_of(hand.keys[i], args), 1);
    }
    __syncthreads();
    if (has_digits(args))
        *own_pair(args.in_runs, blockIdx.x, args) = counts[threadIdx.x];
    __syncthreads();
    if (arrives_last(args.ticket))
        add_up_runs(args);
}

// The lanes whose digit has the same five bits from `first` on. Lane i finds those in which they spell i.
SP_INLINE U32 lanes_alike(U32 digit, int first) {
    U32 lanes = ~0U;
    SP_UNROLL
    for (int bit = 0; bit < 5; bit++) {
        U32 are_set = 0;
        // From C++, the test alone takes three instructions.
        asm volatile(
            "{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1; }"
            : "=r"(are_set)
            : "r"(digit), "r"(1U << (first + bit)));
        lanes &= are_set ^ U32(((lane() >> bit) & 1) - 1);
    }
    return __shfl_sync(~0U, lanes, int(digit >> first));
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
        U32 alike = lanes_alike(digit, 0);
        if (args.digit_bits > 5)
            alike &= lanes_alike(digit, 5);
        __syncwarp();
        ranks[i] = counts[digit] + __popc(alike & lanes_before);
        __syncwarp();
        if (alike >> lane() == 1)
            counts[digit] = U16(ranks[i] + 1);
    }
}

// Turns the warps' counts into places. The whole block calls it.
template <class Payload>
SP_INLINE void place_digits(Stage<Payload> &stage, const sp_sort_args &args, uint2 destinations) {
    U32 counts = 0;
    if (has_digits(args)) {
        SP_UNROLL
        for (const auto &pairs : stage.of_warp)
            counts += pairs[threadIdx.x];
    }
    const uint2 in_tile = {counts & 0xffff, counts >> 16};
    const U32 start = sum_before(in_tile.x + in_tile.y, stage.warp_sums);
    if (!has_digits(args))
        return;
    stage.moves[threadIdx.x] = {destinations.x - start, destinations.y - start - in_tile.x};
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

template <class Payload>
SP_INLINE void move_rows(const sp_sort_args &args) {
    constexpr int size = Stage<Payload>::thread_rows;
    static_assert(sizeof(Stage<Payload>) <= SP_SORT_SHARED_BYTES);
    auto &stage = *reinterpret_cast<Stage<Payload> *>(stage_words);
    U32 *of_this_warp = stage.of_warp[warp_in_block()];
    const I64 start = I64(blockIdx.x) * Stage<Payload>::rows;
    if (args.payloads && start + (threadIdx.x * size) < args.keys.rows)
        prefetch(static_cast<const char *>(args.payloads) +
                 ((start + (threadIdx.x * size)) * args.payload_stride));
    uint2 destinations = {};
    if (has_digits(args))
        destinations = *own_pair(args.in_runs, args.runs, args) +
                       *own_pair(args.in_runs, blockIdx.x / args.run_tiles, args) +
                       *own_pair(args.in_tiles, blockIdx.x, args);
    const Hand<size> hand(args, start);

    U32 places[size];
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
        stage.tile.keys[places[i]] = hand.keys[i];
        stage.tile.payloads[places[i]] = payloads[i];
    }
    __syncthreads();
    const U32 rows = U32(min(args.keys.rows - start, I64(Stage<Payload>::rows)));
    if (args.payload_bytes == sizeof(Payload))
        write_tile<Payload>(stage, args, rows);
    else if (args.payload_bytes == 2)
        write_tile<U16>(stage, args, rows);
    else
        write_tile<U8>(stage, args, rows);
}

#define SP_KERNEL extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS, SP_BLOCKS_PER_MULTIPROCESSOR)

SP_KERNEL sp_sort_count(const __grid_constant__ sp_sort_args args) {
    if (args.payload_bytes <= 4)
        count_digits<Stage<U32>::thread_rows>(args);
    else
        count_digits<Stage<U64>::thread_rows>(args);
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
