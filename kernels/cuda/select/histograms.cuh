// Selects from long results, in a few reads.
//
// A pass counts the keys of a range in a histogram in shared memory, and the bin that has the rank is the
// next pass's range. Once that has only a few keys, the last pass copies them instead. The last pass also
// finds the least key past the range, so the item after the rank costs no read. All quantiles share each
// read.
//
// A block that has a whole result makes all its passes in one launch, mostly from the L2 cache. Where several
// share one, a launch is a pass: they add their bins in global memory, and the last to arrive goes on.
#ifndef SP_KERNELS_CUDA_SELECT_HISTOGRAMS_CUH
#define SP_KERNELS_CUDA_SELECT_HISTOGRAMS_CUH

#include "kernels/cuda/select/tracks.cuh"

namespace SP_TARGET {

template <class Key>
inline constexpr int batch_keys = SP_LEAF_BYTES / sizeof(Key);

// The type that CUDA's atomics have for it.
template <class Value>
SP_INLINE auto *atomic_place(Value *place) {
    return reinterpret_cast<Choose<sizeof(Value) == 8, unsigned long long, U32> *>(place);
}

// What a pass works on. A track's number is its quantile's times the columns, plus its column's.
struct Pass {
    bool is_first;
    int bits, quantiles, tracks;

    SP_INLINE Pass(const sp_select_args &args, int number)
        : is_first(number == 0), bits(is_first ? args.first_bits : args.later_bits),
          quantiles(is_first ? 1 : args.end_quantile - args.first_quantile),
          tracks(quantiles << args.column_bits) {}

    SP_INLINE int pitch() const { return (1 << bits) + SP_HISTOGRAM_GAP; }
};

SP_INLINE int count_tracks(const sp_select_args &args) {
    return (args.end_quantile - args.first_quantile) << args.column_bits;
}

template <class Key>
SP_INLINE Track<Key> first_track(const sp_select_args &args) {
    const Key top = Key(args.selection.order.top);
    return {0, top, U32(shift_for(top, args.first_bits)), Step::count, false, 0, 0, 0};
}

template <class Key, int N>
SP_INLINE Key least_distance(const Key (&keys)[N], Key from) {
    Key least = highest<Key>();
    SP_UNROLL
    for (const Key key : keys)
        least = min(least, Key(key - from));
    return least;
}

// Keys outside the range are counted too, in a bin past it. A branch would cost more.
template <class Key, int N>
SP_INLINE void count_keys(const Track<Key> &track, const Key (&keys)[N], const Pass &pass, U32 *table,
                          int number) {
    const Key low = track.low;
    const Key span = track.span;
    const U32 shift = track.shift;
    char *bins = reinterpret_cast<char *>(table) + keep_narrow(U32(number * pass.pitch() * sizeof(U32)));
    const auto count_in = [&](U32 bin) { atomicAdd(reinterpret_cast<U32 *>(bins) + bin, 1); };
    // The next bin will do if the range ends with a whole one, except where the bins' sum is the census.
    if (!pass.is_first && Key(span + 1) >> shift > span >> shift) {
        SP_UNROLL
        for (const Key key : keys)
            count_in(U32(min(Key(key - low), Key(span + 1)) >> shift));
        return;
    }
    SP_UNROLL
    for (const Key key : keys)
        count_in(Key(key - low) <= span ? U32(Key(key - low) >> shift) : 1U << pass.bits);
}

template <class Key, int N>
SP_INLINE void copy_keys(const Track<Key> &track, const Key (&keys)[N], U32 *bins, U32 *copies) {
    const Key low = track.low;
    const Key span = track.span;
    SP_UNROLL
    for (const Key key : keys) {
        if (key < low || key > Key(low + span))
            continue;
        const U32 place = atomicAdd(copies, 1);
        if (place < U32(track.count)) // unless another stream has changed the input
            reinterpret_cast<Key *>(bins)[place] = key;
    }
}

// A warp takes a batch of adjacent rows at a time. Loads this thread's share of those from `first` up to
// `end`, and returns how many items it has.
template <class Key, int N>
SP_INLINE int load_batch(const sp_select_args &args, Column column, int first, int end, Key (&keys)[N]) {
    SignedKey<Key> items[N];
    int present = N;
    if (args.are_adjacent && end - first == N * warp_threads) {
        const I64 own = I64(first + (lane() * vector_keys<Key>)) * args.selection.order.item_size;
        load_vectors<Key>(args, column.items + own, warp_threads, N / vector_keys<Key>, items);
    } else {
        const int step_bits = warp_bits - args.column_bits;
        const int own = first + (lane() >> args.column_bits);
        const int count = (end - own + (1 << step_bits) - 1) >> step_bits;
        present = load_rows<Key>(args, column, own, 1 << step_bits, count, items);
    }
    make_keys(args, items, keys);
    return present;
}

// The first batch ends where the vectors start.
template <class Key>
SP_INLINE int start_of_batches(const sp_select_args &args, Column column) {
    const int size = args.selection.order.item_size;
    const int bytes = -int(reinterpret_cast<uintptr_t>(column.items)) & ((vector_keys<Key> * size) - 1);
    return args.are_adjacent && bytes > 0 ? (bytes >> (__ffs(size) - 1)) - (batch_keys<Key> * warp_threads)
                                          : 0;
}

// Joins the tallies of a warp's threads that have one column, and adds them to the block's.
template <class Key>
SP_INLINE void raise_in_block(const sp_select_args &args, Key *place, Key value) {
    const int columns = 1 << args.column_bits;
    value = columns == 1 ? join_warp(value, Larger()) : join_lanes(value, columns, warp_threads, Larger());
    if (lane() < columns && value != 0)
        atomicMax(atomic_place(place), value);
}

template <class Key>
SP_INLINE void read_rows(const sp_select_args &args, Histograms<Key> &block, const Pass &pass,
                         const sp_select_part &part, I64 tile) {
    const int columns = 1 << args.column_bits;
    const int own_column = int(threadIdx.x) & (columns - 1);
    // A thread past the last column reads that one again, and its tracks have no result.
    const Column column =
        column_at(args, min((tile * columns) + own_column, args.places.extent - 1), part.begin);
    const int rows = int(part.end - part.begin);
    const int batch_rows = batch_keys<Key> * warp_threads >> args.column_bits;
    Key least = highest<Key>();
    Key past_greatest = 0;
    U32 present = 0;
    Key pasts[SP_MOST_HISTOGRAM_QUANTILES];
#pragma unroll 1
    for (int i = 0; i < pass.quantiles; i++)
        pasts[i] = highest<Key>();
#pragma unroll 1
    for (int row = start_of_batches<Key>(args, column) + (warp_in_block() * batch_rows); row < rows;
         row += select_warps * batch_rows) {
        Key keys[batch_keys<Key>];
        present += load_batch(args, column, max(row, 0), min(row + batch_rows, rows), keys);
        if (pass.is_first) {
            SP_UNROLL
            for (const Key key : keys) {
                least = min(least, key);
                past_greatest = max(past_greatest, Key(key + 1));
            }
        }
#pragma unroll 1
        for (int i = 0, number = own_column; i < pass.quantiles; i++, number += columns) {
            const Track<Key> &track = block.tracks[number];
            if (track.step == Step::done)
                continue;
            if (track.ends_now()) {
                if (SP_RARELY(track.needs_past))
                    pasts[i] = min(pasts[i], least_distance(keys, Key(track.low + track.span + 1)));
                if (least_distance(keys, track.low) > track.span)
                    continue;
            }
            if (track.step == Step::count)
                count_keys(track, keys, pass, block.table, number);
            else
                copy_keys(track, keys, block.table + (number * pass.pitch()), &block.copies[number]);
        }
    }
#pragma unroll 1
    for (int i = 0; i < pass.quantiles; i++)
        raise_in_block(args, &block.tallies[(i * columns) + own_column].not_least,
                       Key(~(pass.is_first ? least : pasts[i])));
    if (!pass.is_first)
        return;
    raise_in_block(args, &block.tallies[own_column].past_greatest, past_greatest);
    present = columns == 1 ? join_warp(present, Plus()) : join_lanes(present, columns, warp_threads, Plus());
    if (lane() < columns) // the lower half, since a part has fewer than 2^32 rows
        atomicAdd(reinterpret_cast<U32 *>(&block.tallies[own_column].count), present);
}

// What the blocks that share a tile keep in global memory.
template <class Key>
struct State {
    U64 *ticket = nullptr;
    Track<Key> *tracks = nullptr;
    Tally<Key> *tallies = nullptr;
    U64 *table = nullptr;

    SP_INLINE State(const sp_select_args &args, const sp_select_part &part, I64 tile) {
        const sp_select_parts &all = args.long_results;
        if (part.parts <= 1)
            return;
        U64 *words = all.states + (((part.state * all.tiles) + tile) * all.state_words);
        tracks = reinterpret_cast<Track<Key> *>(words);
        ticket = words + all.head_words - 1;
        tallies = reinterpret_cast<Tally<Key> *>(ticket) - all.most_tracks;
        table = words + all.head_words;
    }
};

// Adds the block's pass to the others'. True for the last block, whose tallies are then those of them all.
template <class Key>
SP_INLINE bool share_pass(Histograms<Key> &block, const Pass &pass, const State<Key> &state, U32 parts) {
    // With few tracks all warps work on each, and with many each warp has its own.
    const int bits = max(SP_SELECT_THREAD_BITS - warp_bits - (32 - __clz(pass.tracks - 1)), 0);
    const int warps = 1 << bits;
    const int warp = int(threadIdx.x / warp_threads);
    const int first = ((warp & (warps - 1)) * warp_threads) + lane();
#pragma unroll 1
    for (int track = warp >> bits; track < pass.tracks; track += select_warps >> bits) {
        const U32 *own = block.table + (track * pass.pitch());
        U64 *of_all = state.table + (track * pass.pitch());
        if (block.tracks[track].step == Step::count) {
            for (int bin = first; bin < 1 << pass.bits; bin += warps * warp_threads)
                if (own[bin] != 0)
                    atomicAdd(atomic_place(of_all + bin), own[bin]);
        } else if (block.tracks[track].step == Step::copy) {
#pragma unroll 1
            for (int i = first; i < min(I64(block.copies[track]), block.tracks[track].count);
                 i += warps * warp_threads) {
                const U64 place = atomicAdd(atomic_place(&state.tallies[track].count), 1);
                if (place < U64(block.tracks[track].count))
                    of_all[place] = reinterpret_cast<const Key *>(own)[i];
            }
        }
    }
    const bool has_track = int(threadIdx.x) < pass.tracks;
    Tally<Key> *own = block.tallies + threadIdx.x;
    Tally<Key> *of_all = state.tallies + threadIdx.x;
    if (has_track) {
        atomicMax(atomic_place(&of_all->not_least), own->not_least);
        atomicMax(atomic_place(&of_all->past_greatest), own->past_greatest);
        if (pass.is_first)
            atomicAdd(atomic_place(&of_all->count), own->count);
    }
    __threadfence();
    __syncthreads();
    bool is_last = false;
    if (threadIdx.x == 0) {
        is_last = atomicInc(reinterpret_cast<U32 *>(state.ticket), parts - 1) == parts - 1;
        __threadfence();
    }
    if (__syncthreads_or(is_last) == 0)
        return false;
    if (has_track) {
        *own = {__ldcg(&of_all->not_least), __ldcg(&of_all->past_greatest), __ldcg(&of_all->count)};
        *of_all = {};
    }
    return true;
}

// False if all are then done.
template <class Key>
SP_INLINE bool advance_tracks(const sp_select_args &args, Histograms<Key> &block, const Pass &pass,
                              const U64 *table_of_all, I64 group, I64 tile) {
    add_up_bins(block, table_of_all, pass.tracks, pass.bits);
    __syncthreads();
    bool has_work = false;
#pragma unroll 1
    for (int number = warp_in_block(); number < count_tracks(args); number += select_warps) {
        const int column = number & ((1 << args.column_bits) - 1);
        const I64 place = (tile << args.column_bits) + column;
        Track<Key> track = block.tracks[number];
        if (pass.is_first)
            track = place < args.places.extent ? first_track<Key>(args) : Track<Key>();
        if (track.step != Step::done) {
            const sp_quantile &quantile = args.quantiles[args.first_quantile + (number >> args.column_bits)];
            const int counted = pass.is_first ? column : number;
            track = advance(args, track, Bins<Key>(block, table_of_all, counted, pass.bits),
                            block.tallies[counted], pass.is_first, quantile.q,
                            result_at(args, group, place) + quantile.offset);
        }
        __syncwarp();
        if (lane() == 0)
            block.tracks[number] = track;
        has_work |= track.step != Step::done;
    }
    return __syncthreads_or(has_work) != 0;
}

// False if all tracks are done.
template <class Key>
SP_INLINE bool start_pass(const sp_select_args &args, Histograms<Key> &block, const Pass &pass,
                          const State<Key> &state) {
    bool has_work = false;
    if (int(threadIdx.x) < pass.tracks) {
        if (pass.is_first || state.tracks)
            block.tracks[threadIdx.x] = pass.is_first ? first_track<Key>(args) : state.tracks[threadIdx.x];
        has_work = block.tracks[threadIdx.x].step != Step::done;
        block.tallies[threadIdx.x] = {};
        block.copies[threadIdx.x] = 0;
    }
#pragma unroll 1
    for (int i = int(threadIdx.x); 4 * i < pass.tracks * pass.pitch(); i += SP_SELECT_THREADS)
        reinterpret_cast<uint4 *>(block.table)[i] = {};
    return __syncthreads_or(has_work) != 0;
}

template <class Key>
SP_INLINE void run_task(const sp_select_args &args, Histograms<Key> &block, const sp_select_part &part,
                        I64 tile) {
#pragma unroll 1
    for (int number = args.pass;; number++) {
        const Pass pass(args, number);
        if (!start_pass(args, block, pass, State<Key>(args, part, tile)))
            return;
        read_rows(args, block, pass, part, tile);
        __syncthreads();
        const State<Key> state(args, part, tile);
        if (state.table && !share_pass(block, pass, state, part.parts))
            return;
        const bool has_work = advance_tracks(args, block, pass, state.table, part.group, tile);
        if (!state.table && has_work)
            continue;
        if (!state.table)
            return;
        if (int(threadIdx.x) < count_tracks(args))
            state.tracks[threadIdx.x] = block.tracks[threadIdx.x];
#pragma unroll 1
        for (int i = int(threadIdx.x); i < pass.tracks * pass.pitch(); i += SP_SELECT_THREADS)
            state.table[i] = 0;
        return;
    }
}

SP_OUTLINE void spoil_results(const sp_select_args &args) {
    const I64 places = args.places.extent;
#pragma unroll 1
    for (I64 result = (I64(blockIdx.x) * SP_SELECT_THREADS) + threadIdx.x; result < args.groups * places;
         result += I64(gridDim.x) * SP_SELECT_THREADS) {
        const I64 group = I64(quotient_by(args.places, U64(result)));
        char *out = result_at(args, group, result - (group * places));
#pragma unroll 1
        for (int i = args.first_quantile; i < args.end_quantile; i++)
            sp_spoil_value(out + args.quantiles[i].offset, args.selection.finish.out_type,
                           args.selection.finish.out_size);
    }
}

struct Task {
    sp_select_part part;
    I64 tile; // negative if no task is left
};

SP_INLINE Task task_by_axes(const sp_select_args &args, I64 number) {
    const sp_select_parts &all = args.long_results;
    if (number >= all.parts * all.tiles)
        return {{}, -1};
    const I64 part = all.parts > 1 ? U32(number) / U32(all.tiles) : 0;
    const I64 begin = part * all.part_rows;
    return {{0, begin, min(begin + all.part_rows, args.rows), U32(all.parts), 0},
            number - (part * all.tiles)};
}

// Segments differ in length, so the blocks take them in turn. The longer ones go first.
SP_INLINE Task task_by_offsets(const sp_select_args &args) {
    const sp_select_parts &all = args.long_results;
    const I64 split = min(I64(all.counters->parts), all.most_split);
    const I64 whole = args.pass == 0 ? min(I64(all.counters->whole), all.most_whole) : 0;
    const I64 tasks = (split + whole) * all.tiles;
    const I64 number = I64(atomicAdd(atomic_place(&all.counters->next_task), 1));
    if (number == tasks + gridDim.x - 1) // each block has asked once too often
        all.counters->next_task = 0;
    if (number >= tasks)
        return {{}, -1};
    const I64 entry = number / all.tiles;
    return {entry < split ? all.split[entry] : all.whole[entry - split], number - (entry * all.tiles)};
}

template <class Key>
SP_INLINE void select_by_histograms(const sp_select_args &args) {
    __shared__ Histograms<Key> block;
    __shared__ Task task;
    // All labels were checked by the launches before this one.
    if (args.has_segments && *args.fault.word & SP_FAULT_FOUND) {
        spoil_results(args);
        return;
    }
#pragma unroll 1
    for (I64 number = blockIdx.x;; number += gridDim.x) {
        if (threadIdx.x == 0)
            task = args.has_segments ? task_by_offsets(args) : task_by_axes(args, number);
        __syncthreads();
        if (task.tile < 0)
            return;
        run_task(args, block, task.part, task.tile);
        __syncthreads();
    }
}

} // namespace SP_TARGET

#endif
