// The exact sum of a contiguous array of floats, in one launch.
//
// A block adds to planes in shared memory: plane p is an integer that counts units of 2^(16 p), from the
// limbs' origin. Each kind of item has a way to make few such additions. At the end the blocks add their
// planes to one state in scratch memory, and the last one rounds it. Integer additions commute, so the
// order of the atomics does not matter.
#include "kernels/cuda/batch.cuh"
#include "kernels/cuda/exact/terms.cuh"
#include "kernels/cuda/grid.cuh"
#include "kernels/exact/finish.h"

namespace SP_TARGET {

inline constexpr int threads = SP_EXACT_BLOCK_THREADS;
inline constexpr int plane_bits = 16;
inline constexpr int num_planes = SP_EXACT_LIMBS * SP_EXACT_DIGIT_BITS / plane_bits;
// This many batches a thread overflow no plane and round no bin.
inline constexpr int batches_between_flushes = 256;

// With a copy for each lane, no two lanes of a warp want one bank.
template <int Copies>
struct Planes {
    I32 counts[num_planes][Copies];

    // The whole block calls these two.
    SP_INLINE void clear() {
        for (int i = int(threadIdx.x); i < num_planes * Copies; i += threads)
            counts[i / Copies][i % Copies] = 0;
    }
    // Thread p takes the count of plane p.
    SP_INLINE I64 take() {
        I64 total = 0;
        __syncthreads();
        if (threadIdx.x < num_planes) {
            SP_UNROLL
            for (int i = 0; i < Copies; i++) {
                I32 &count = counts[threadIdx.x][(threadIdx.x + i) % Copies];
                total += count;
                count = 0;
            }
        }
        __syncthreads();
        return total;
    }

    // Adds size * 2^position, or takes it away.
    SP_INLINE void add(U64 size, int position, bool is_negative) {
        const int shift = position % plane_bits;
        const U64 low = size << shift;
        const I32 sign = is_negative ? -1 : 1;
        I32 *count = &counts[position / plane_bits][threadIdx.x % Copies];
        SP_UNROLL
        for (int i = 0; i < 4; i++)
            atomicAdd(count + (i * Copies), sign * I32(U16(low >> (i * plane_bits))));
        atomicAdd(count + (4 * Copies), sign * I32(U32(size >> 32) >> 1 >> (31 - shift)));
    }
};

// float64: a batch shrinks to three terms, where it can.
struct ByTerms {
    using Value = F64;
    Planes<warp_threads> planes;

    SP_INLINE void clear() { planes.clear(); }
    SP_INLINE void add(F64 term, U32 &flags) {
        const U64 bits = bit_cast<U64>(term);
        const int field = int(bits >> 52) & 0x7ff;
        const U64 significand = (bits & ((U64(1) << 52) - 1)) | (U64(field != 0) << 52);
        flags |= I64(bits) < 0 ? 0 : 1U << SP_EXACT_PLUS_ZERO;
        if (field == 0x7ff)
            flags |= 1U << exact::tally_of(term);
        else if (significand != 0)
            planes.add(significand, max(field, 1) - 1075 + exact::unit_bit, I64(bits) < 0);
    }
    template <int N>
    SP_INLINE void add(const F64 (&items)[N], U32 &flags) {
        exact::for_each_term(items, [&](F64 term) { add(term, flags); });
    }
    SP_INLINE void flush(U32 & /*flags*/) {}
};

// Narrower floats: each thread has a float64 bin for every 16 exponents, which 2^14 items cannot round.
// A bin's own arithmetic keeps track of infinities, NaN and the sign of zero.
template <class Item>
struct ByBins {
    using Value = F32;
    // All float16 values are multiples of 2^-24 below 2^16, so one bin holds 2^13 of them.
    static constexpr int num_bins = is_same<Item, F16> ? 1 : 16;

    F64 bins[num_bins][threads];
    Planes<1> planes;

    SP_INLINE void clear() {
        planes.clear();
        SP_UNROLL
        for (int bin = 0; bin < num_bins; bin++)
            bins[bin][threadIdx.x] = -0.0;
    }
    SP_INLINE void add(F32 item, U32 & /*flags*/) {
        bins[(bit_cast<U32>(item) >> 27) % num_bins][threadIdx.x] += item;
    }
    template <int N>
    SP_INLINE void add(const F32 (&items)[N], U32 &flags) {
        SP_UNROLL
        for (int i = 0; i < N; i++)
            add(items[i], flags);
    }
    // A thread empties `num_bins` threads' copies of one bin.
    SP_INLINE void flush(U32 &flags) {
        const int bin = int(threadIdx.x) / (threads / num_bins);
        const int unit = num_bins == 1 ? -24 : (16 * bin) - 150;
        const F64 scale = bit_cast<F64>(U64(1023 - unit) << 52);
        F64 rough = -0.0;
        I64 total = 0;
        __syncthreads();
        SP_UNROLL
        for (int i = 0; i < num_bins; i++) {
            F64 &copy = bins[bin][(threadIdx.x * num_bins % threads) + ((threadIdx.x + i) % num_bins)];
            rough += copy;
            total += __double2ll_rn(magnitude(copy) < INFINITY ? copy * scale : 0);
            copy = -0.0;
        }
        flags |= 1U << exact::tally_of(rough);
        if (total != 0)
            planes.add(magnitude(total), unit + exact::unit_bit, total < 0);
    }
};

// What a thread knows besides the planes.
struct Tally {
    U64 skipped;
    U32 flags;

    template <class V>
    SP_INLINE V admit(V item, const sp_whole_args &args) {
        const bool is_skipped = args.skip_nan && is_nan(item);
        skipped += is_skipped;
        if (is_skipped)
            return V(-0.0);
        return args.finish.op == STREAMPOL_OP_NORM1 ? magnitude(item) : item;
    }
};

// Returns the count of plane threadIdx.x.
template <class Item, class Adder>
SP_INLINE I64 add_share(Adder &adder, Tally &tally, const sp_whole_args &args) {
    using V = typename Adder::Value;
    using Items = Batch<Item>;
    constexpr int warp_items = Items::size * warp_threads;
    constexpr int block_items = Items::size * threads;
    const auto *items = static_cast<const Item *>(args.in);
    const bool is_aligned = reinterpret_cast<uintptr_t>(items) % vector_bytes == 0;
    const I64 tiled_items = args.count - I64(U64(args.count) % warp_items);
    const I64 step = I64(gridDim.x) * block_items;
    const int in_block =
        int((threadIdx.x / warp_threads * warp_items) + (threadIdx.x % warp_threads * Items::vector_items));
    const I64 first_line = (I64(blockIdx.x) * block_items) + (threadIdx.x * Items::size);
    if (first_line < tiled_items)
        prefetch(items + first_line);
    adder.clear();
    __syncthreads();
    wait_for_earlier_work();
    wait_for_turn(args.scratch);
    const U32 block = block_number(args.scratch);
    I64 start = I64(block) * block_items;

    if (block == gridDim.x - 1 && tiled_items < args.count) {
#pragma unroll 1
        for (I64 index = tiled_items + threadIdx.x; index < args.count; index += threads)
            adder.add(tally.admit(convert<V>(items[index]), args), tally.flags);
    }
    I64 plane = 0;
    // Each turn leaves room for one batch more: the items above.
    do {
#pragma unroll 1
        for (int batch = 1; batch < batches_between_flushes && start < tiled_items; batch++, start += step) {
            if (start + in_block >= tiled_items)
                continue;
            V values[Items::size];
            Items::load(reinterpret_cast<const char *>(items + start + in_block), vector_bytes * warp_threads,
                        is_aligned)
                .unpack(values);
            if (args.skip_nan || args.finish.op == STREAMPOL_OP_NORM1) {
                SP_UNROLL
                for (V &value : values)
                    value = tally.admit(value, args);
            }
            adder.add(values, tally.flags);
        }
        adder.flush(tally.flags);
        plane += adder.planes.take();
    } while (start < tiled_items);
    return plane;
}

// Returns word threadIdx.x of the block's state, in which the count is minus the number of skipped items.
SP_INLINE I64 to_word(I64 plane, const Tally &tally) {
    __shared__ I64 planes[2 + num_planes];
    __shared__ unsigned long long skipped;
    __shared__ U32 flags;
    const int thread = int(threadIdx.x);
    if (thread < num_planes)
        planes[2 + thread] = plane;
    if (thread == 0) {
        planes[0] = planes[1] = 0;
        skipped = flags = 0;
    }
    __syncthreads();
    if (tally.skipped != 0)
        atomicAdd(&skipped, tally.skipped);
    atomicOr(&flags, tally.flags);
    __syncthreads();
    if (thread < SP_EXACT_TALLIES)
        return thread == SP_EXACT_COUNT ? -I64(skipped) : (flags >> thread) & 1;
    if (thread >= SP_EXACT_WORDS)
        return 0;
    const I64 *own = planes + 2 + (2 * (thread - SP_EXACT_TALLIES));
    return I64(U32(own[0])) + (I64(U16(own[1])) << plane_bits) + (own[-2] >> 32) + (own[-1] >> plane_bits);
}

SP_INLINE void finish_state(I64 word, const sp_whole_args &args) {
    __shared__ I64 words[SP_EXACT_WORDS];
    __shared__ U32 nonzero[threads / warp_threads];
    auto *counters = reinterpret_cast<sp_scratch_counters *>(args.scratch.counters);
    auto *shared_word =
        reinterpret_cast<unsigned long long *>(args.scratch.partials + SP_SCRATCH_PARTIAL_BYTES) +
        threadIdx.x;
    if (gridDim.x > 1) {
        if (word != 0)
            atomicAdd(shared_word, word);
        __syncthreads();
        if (!arrives_last(&counters->ticket))
            return;
        if (threadIdx.x < SP_EXACT_WORDS)
            word = I64(atomicExch(shared_word, 0));
    }
    if (threadIdx.x < SP_EXACT_WORDS)
        words[threadIdx.x] = threadIdx.x == SP_EXACT_COUNT ? args.count + word : word;
    const U32 in_warp = __ballot_sync(~0U, word != 0);
    if (threadIdx.x % warp_threads == 0)
        nonzero[threadIdx.x / warp_threads] = in_warp;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    // Rounding is one thread's work, so it gets only the limbs that matter.
    const U64 low = (nonzero[0] | (U64(nonzero[1]) << 32)) >> SP_EXACT_TALLIES;
    const int low_limbs = 64 - SP_EXACT_TALLIES;
    const int first = low != 0 ? __ffsll(I64(low)) - 1 : low_limbs;
    const int end = nonzero[2] != 0 ? SP_EXACT_LIMBS : 64 - __clzll(I64(low));
    exact::deliver(exact::total_in(words, first, end), args.finish);
    release_scratch(args.scratch);
}

template <class Item, class Adder>
SP_INLINE void reduce_exactly(const sp_whole_args &args) {
    __shared__ Adder adder;
    Tally tally = {};
    const I64 plane = add_share<Item>(adder, tally, args);
    finish_state(to_word(plane, tally), args);
}

#define SP_EXACT_KERNEL(ITEM, ADDER)                                                          \
    extern "C" __global__ void __launch_bounds__(threads, SP_EXACT_BLOCKS_PER_MULTIPROCESSOR) \
        sp_exact_##ITEM(const __grid_constant__ sp_whole_args args) {                         \
        reduce_exactly<ITEM, ADDER>(args);                                                    \
    }
SP_EXACT_KERNEL(F16, ByBins<F16>)
SP_EXACT_KERNEL(BF16, ByBins<BF16>)
SP_EXACT_KERNEL(F32, ByBins<F32>)
SP_EXACT_KERNEL(F64, ByTerms)

} // namespace SP_TARGET
