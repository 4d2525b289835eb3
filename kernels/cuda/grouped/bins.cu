// Sums and means by keys, in one read and with no sort.
//
// Atomic float additions would give other bits on every run. Integer ones commute, so each item is
// added as an integer to the bin of its key and of its exponent's plane. Nothing is rounded until the
// bins of a key are put together, so the result is the correctly rounded sum.
//
// The table of bins is in global memory. Each block caches the bins that it meets first in shared
// memory: all that matter if the keys are few, and the frequent ones if they are skewed.
#include "kernels/cuda/grouped/keys.h"
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/grouped/spoil.cuh"
#include "kernels/exact/finish.h"

namespace SP_TARGET {

extern __shared__ U32 cache_words[];

// One block's way to the bins of its table.
struct Bins {
    static constexpr U32 no_bin = ~0U;
    // A block starts afresh this often, in case the frequent keys have changed.
    static constexpr int rounds_between_flushes = 128;

    const sp_bins_args &args;
    I64 *table;
    U32 copy; // of each bin, for this thread

    // Shared memory has no atomic addition of 64 bits, so a slot holds high * 2^32 + low, both signed.
    SP_INLINE static U32 *tags() { return cache_words; }
    SP_INLINE I32 *lows() const { return reinterpret_cast<I32 *>(cache_words) + args.slots; }
    SP_INLINE I32 *highs() const { return lows() + args.slots; }

    SP_INLINE void add_to_table(U32 bin, I64 term) const {
        atomicAdd(reinterpret_cast<unsigned long long *>(table + bin), U64(term));
    }

    SP_INLINE static bool claim(U32 slot, U32 bin) {
        U32 tag = static_cast<volatile U32 *>(tags())[slot];
        if (tag == no_bin)
            tag = atomicCAS(&tags()[slot], no_bin, bin);
        return tag == bin || tag == no_bin;
    }

    SP_INLINE void add_to_slot(U32 slot, I32 term) const {
        const I32 before = atomicAdd(&lows()[slot], term);
        const I32 after = I32(U32(before) + U32(term));
        if (((before ^ after) & (term ^ after)) < 0)
            atomicAdd(&highs()[slot], (term >> 31) | 1);
    }

    // `row` is a tally or, after those, a plane.
    SP_INLINE void add(int row, U32 key, I32 term) const {
        const U32 bin = (row * U32(args.keys.groups)) + key;
        // Adjacent planes of few keys never collide in the first choice, and the second has no pattern.
        U32 slot = ((row * args.plane_pitch) + (key << args.copy_bits) + copy) & (args.slots - 1);
        if (__builtin_expect(tags_differ(slot, bin), false) && !claim(slot, bin)) {
            slot = ((((bin * 0x9e3779b1U) >> 16) << args.copy_bits) + copy) & (args.slots - 1);
            if (!claim(slot, bin)) {
                add_to_table(bin, term);
                return;
            }
        }
        add_to_slot(slot, term);
    }

    // An infinity or a NaN.
    SP_INLINE void add_special(int tally, U32 key) const {
        add_to_table((tally * U32(args.keys.groups)) + key, 1);
        add_to_table((SP_EXACT_COUNT * U32(args.keys.groups)) + key, 1);
    }

    SP_INLINE void add_to_plane(int plane, U32 key, I32 term) const {
        add(plane - args.planes.first + SP_BINS_TALLIES, key, term);
    }

    // Adds value * 2^(8 * plane) as signed digits of 32 bits.
    template <int Digits, class Wide>
    SP_INLINE void add_digits(int plane, U32 key, Wide value) const {
#pragma unroll 1
        for (int digit = 0; digit < Digits && value != 0; digit++) {
            const I32 term = I32(value);
            add_to_plane(plane + (digit * SP_PLANES_IN_LIMB), key, term);
            value = (value - term) >> 32;
        }
    }

    // Of a finite item.
    template <class Float>
    SP_INLINE void add_float(U32 key, Float item) const {
        using Bits = Choose<is_same<Float, F32>, I32, I64>;
        constexpr int fraction_bits = is_same<Float, F32> ? 23 : 52;
        constexpr int top_field = is_same<Float, F32> ? 0xff : 0x7ff;
        const Bits bits = bit_cast<Bits>(item);
        const int field = int(bits >> fraction_bits) & top_field;
        const int position = max(field, 1) - (top_field / 2) - fraction_bits + exact::unit_bit;
        const Bits significand =
            (bits & ((Bits(1) << fraction_bits) - 1)) | (Bits(field != 0) << fraction_bits);
        const Bits size = significand << (position & (SP_PLANE_BITS - 1));
        const int plane = int(U32(position) / SP_PLANE_BITS);
        if constexpr (is_same<Float, F32>)
            add_to_plane(plane, key, bits < 0 ? -size : size);
        else
            add_digits<2>(plane, key, bits < 0 ? -size : size);
    }

    // The whole block calls these two.
    SP_INLINE void clear() const {
        for (int slot = int(threadIdx.x); slot < args.slots; slot += SP_BINS_THREADS) {
            tags()[slot] = no_bin;
            lows()[slot] = highs()[slot] = 0;
        }
        __syncthreads();
    }
    SP_INLINE void flush() const {
        __syncthreads();
        for (int slot = int(threadIdx.x); slot < args.slots; slot += SP_BINS_THREADS) {
            const U32 bin = tags()[slot];
            I64 total = (highs()[slot] * (I64(1) << 32)) + lows()[slot];
            // Copies join first, because additions to one address in the table wait for each other.
            for (int distance = 1; distance < 1 << args.copy_bits; distance *= 2) {
                const I64 other = __shfl_xor_sync(~0U, total, distance);
                if (__shfl_xor_sync(~0U, bin, distance) == bin)
                    total = slot & distance ? 0 : total + other;
            }
            if (total != 0)
                add_to_table(bin, total);
        }
    }

private:
    SP_INLINE static bool tags_differ(U32 slot, U32 bin) {
        return static_cast<volatile U32 *>(tags())[slot] != bin;
    }
};

template <class V>
SP_INLINE void add_item(const Bins &bins, const sp_grouped_args &args, U32 key, V item) {
    if constexpr (is_float<V>)
        bins.add_float(key, item);
    else
        bins.add_digits<3>(SP_UNIT_PLANE, key,
                           args.source.item == SP_TYPE_U64 ? I128(U64(item)) : I128(item));
    if (!bins.args.counts_rows)
        return;
    bins.add(SP_EXACT_COUNT, key, 1);
    if constexpr (is_float<V>)
        if (item == 0 && signbit(item))
            bins.add(SP_BINS_MINUS_ZEROS, key, 1);
}

template <class V>
SP_INLINE bool is_finite(V item) {
    if constexpr (is_float<V>)
        return magnitude(item) < highest<V>();
    else
        return true;
}

// A thread's rows of one round are a block apart.
template <class V, int N>
SP_INLINE void load_rows(const Bins &bins, const sp_grouped_args &args, const char *column, I64 first_row,
                         I64 (&labels)[N], V (&items)[N]) {
    const sp_type type = args.source.item == SP_TYPE_U64 ? SP_TYPE_I64 : sp_type(args.source.item);
    load_labels(bins.args.keys.labels, first_row, SP_BINS_THREADS, N, labels);
    load_items(type, Strided{column + (first_row * args.source.stride), SP_BINS_THREADS * args.source.stride},
               N, items);
}

// False, with nothing added, unless every key is inside the output and every item is finite.
template <class V>
SP_INLINE bool add_ordinary_round(const Bins &bins, const sp_grouped_args &args, const char *column,
                                  I64 first_row) {
    constexpr int size = SP_BINS_THREAD_ROWS;
    const sp_keys &keys = bins.args.keys;
    I64 labels[size];
    V items[size];
    load_rows(bins, args, column, first_row, labels, items);
    const I64 next_round = first_row + (SP_BINS_THREADS * size) + (threadIdx.x * (size - 1));
    if (next_round < keys.rows) {
        prefetch(column + (next_round * args.source.stride));
        prefetch(static_cast<const char *>(keys.labels.first) + (next_round * keys.labels.stride));
    }
    bool is_ordinary = true;
    SP_UNROLL
    for (int i = 0; i < size; i++)
        is_ordinary &= U64(labels[i]) < U64(keys.groups) && is_finite(items[i]);
    if (is_ordinary) {
        SP_UNROLL
        for (int i = 0; i < size; i++)
            add_item(bins, args, U32(labels[i]), items[i]);
    }
    return is_ordinary;
}

template <class V>
SP_INLINE void add_round(const Bins &bins, const sp_grouped_args &args, const char *column, I64 first_row) {
    const sp_keys &keys = bins.args.keys;
    const I64 end = first_row + (SP_BINS_THREADS * SP_BINS_THREAD_ROWS);
    if (end - SP_BINS_THREADS < keys.rows && add_ordinary_round<V>(bins, args, column, first_row))
        return;
#pragma unroll 1
    for (I64 row = first_row; row < min(end, keys.rows); row += SP_BINS_THREADS) {
        I64 key[1];
        V item[1];
        load_rows(bins, args, column, row, key, item);
        if (!accept_key(key[0], row, keys.labels, keys.groups, keys.fault) ||
            (is_nan(item[0]) && args.skip_nan))
            continue;
        if (is_finite(item[0]))
            add_item(bins, args, U32(key[0]), item[0]);
        else
            bins.add_special(exact::tally_of(F64(item[0])), U32(key[0]));
    }
}

// A block has a run of the rows of one column, and the table in whose rows that run starts.
template <class V>
SP_INLINE void fill_bins(const sp_grouped_args &args, const sp_bins_args &more) {
    constexpr int round_rows = SP_BINS_THREADS * SP_BINS_THREAD_ROWS;
    const I64 begin = blockIdx.x * more.block_rows;
    const I64 end = min(begin + more.block_rows, more.keys.rows);
    const Bins bins = {
        more, more.tables + (((begin / SP_ROWS_IN_TABLE * gridDim.y) + blockIdx.y) * more.table_bins),
        threadIdx.x & ((1U << more.copy_bits) - 1)};
    const char *column = static_cast<const char *>(args.source.in) + offset_of_place(args, blockIdx.y);
    for (I64 row = begin; row < end;) {
        bins.clear();
#pragma unroll 1
        for (int round = 0; round < Bins::rounds_between_flushes && row < end; round++, row += round_rows)
            add_round<V>(bins, args, column, row + threadIdx.x);
        bins.flush();
    }
}

// The bins of one key and column, in all the tables.
struct KeysBins {
    const sp_bins_args &args;
    const I64 *first;
    I64 table_pitch;

    SP_INLINE I64 at(int table, int row) const {
        return __ldcg(first + (table * table_pitch) + (row * args.keys.groups));
    }
    SP_INLINE I64 in_all_tables(int row) const {
        I64 total = 0;
        for (int table = 0; table < args.num_tables; table++)
            total += at(table, row);
        return total;
    }
    SP_INLINE I64 operator[](int tally) const {
        if (tally == SP_EXACT_PLUS_ZERO) // an ordinary sum starts from +0.0
            return !args.is_exact || in_all_tables(SP_EXACT_COUNT) != in_all_tables(SP_BINS_MINUS_ZEROS);
        return in_all_tables(tally);
    }
    // The low halves of the limb's own planes, and the high halves of those of the limb below.
    SP_INLINE I64 operator()(int limb) const {
        I64 total = 0;
#pragma unroll 1
        for (int table = 0; table < args.num_tables; table++) {
            SP_UNROLL
            for (int i = -SP_PLANES_IN_LIMB; i < SP_PLANES_IN_LIMB; i++) {
                const int plane = (limb * SP_PLANES_IN_LIMB) + i - args.planes.first;
                const I64 bin = U32(plane) < U32(args.planes.count) ? at(table, plane + SP_BINS_TALLIES) : 0;
                total += (i < 0 ? bin >> 32 : I64(U32(bin))) * (I64(1) << (SP_PLANE_BITS * (i & 3)));
            }
        }
        return total;
    }
};

SP_INLINE void write_key(const sp_grouped_args &args, const sp_bins_args &more, I64 key) {
    const bool has_fault = __ldcg(more.keys.fault.word) != 0;
    const KeysBins bins = {more, more.tables + (blockIdx.y * more.table_bins) + key,
                           gridDim.y * more.table_bins};
    const int first_limb = more.planes.first / SP_PLANES_IN_LIMB;
    const int end_limb = ((more.planes.first + more.planes.count - 1) / SP_PLANES_IN_LIMB) + 2;
    const auto total = exact::total_of(bins, first_limb, end_limb, exact::Tallies::of(bins));
#pragma unroll 1
    for (int i = 0; i < args.num_targets; i++) {
        const sp_target &target = args.targets[i];
        const sp_finish finish = finish_at(args, target, args.strides + target.first_stride, key, blockIdx.y);
        if (finish.has_fill && total.tallies.count == 0)
            store_fill(finish.out, finish.out_size, fill_of(args, target));
        else
            exact::deliver(total, finish);
    }
    if (has_fault) // last, so that nothing waits for that load
        spoil_result(args, key, blockIdx.y);
}

extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)
    sp_bins_finish(const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_bins_args more) {
    const I64 key = (I64(blockIdx.x) * blockDim.x) + threadIdx.x;
    if (key < more.keys.groups)
        write_key(args, more, key);
}

SP_OUTLINE void write_all_keys(const sp_grouped_args &args, const sp_bins_args &more) {
    __syncthreads();
    for (I64 key = threadIdx.x; key < more.keys.groups; key += SP_BINS_THREADS)
        write_key(args, more, key);
}

// For a small call, the launches that clear the table and read it would take longer than the work.
template <class V>
SP_INLINE void sum_by_keys(const sp_grouped_args &args, const sp_bins_args &more) {
    // The fault line's word comes last.
    for (I64 bin = threadIdx.x; more.is_alone && bin <= more.table_bins; bin += SP_BINS_THREADS)
        more.tables[bin] = 0;
    fill_bins<V>(args, more);
    if (more.is_alone)
        write_all_keys(args, more);
}

#define SP_BINS_KERNEL(VALUE)                                                                      \
    extern "C" __global__ void __launch_bounds__(SP_BINS_THREADS) sp_bins_##VALUE(                 \
        const __grid_constant__ sp_grouped_args args, const __grid_constant__ sp_bins_args more) { \
        sum_by_keys<VALUE>(args, more);                                                            \
    }
SP_BINS_KERNEL(F32)
SP_BINS_KERNEL(F64)
SP_BINS_KERNEL(I64)

} // namespace SP_TARGET
