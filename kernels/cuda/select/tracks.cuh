// A track follows one quantile of one column through the passes of histograms.cuh. After each pass a warp
// narrows its range of keys, or writes its result.
#ifndef SP_KERNELS_CUDA_SELECT_TRACKS_CUH
#define SP_KERNELS_CUDA_SELECT_TRACKS_CUH

#include "kernels/cuda/select/keys.cuh"
#include "kernels/cuda/select/team.cuh"

namespace SP_TARGET {

inline constexpr int most_tracks = SP_MOST_HISTOGRAM_COLUMNS * SP_MOST_HISTOGRAM_QUANTILES;
inline constexpr int table_words = (1 << SP_TABLE_BITS) + (most_tracks * SP_HISTOGRAM_GAP);
// A warp can hold so many in its registers.
inline constexpr int copied_keys_in_lane = 8;

// What the next pass does with the keys in a track's range.
enum class Step : U8 { done, count, copy };

template <class Key>
struct alignas(16) Track {
    Key low, span; // the range ends at `low + span`
    U32 shift;     // from a key's distance from `low` to its bin
    Step step;
    bool needs_past; // the key after its rank's is past the range
    I64 rank, count; // in the range
    F64 fraction;

    SP_INLINE bool ends_now() const { return step == Step::copy || shift == 0; }
};

// What a pass finds beside the bins. All start at zero, and grow.
template <class Key>
struct Tally {
    // The complement of the least key. In a track's last pass, of the least distance past its range.
    Key not_least;
    Key past_greatest; // it wraps around for the key of all ones, which may be a missing item's
    U64 count;         // of the items in the first pass, and later of the copies
};

static_assert(sizeof(Track<U64>) + sizeof(Tally<U64>) <= SP_TRACK_WORDS * sizeof(U64));

template <class Key>
struct Histograms {
    alignas(16) U32 table[table_words];
    U64 sums[SP_SELECT_THREADS]; // of each 32 bins
    Track<Key> tracks[most_tracks];
    Tally<Key> tallies[most_tracks];
    U32 copies[most_tracks];
};

template <class Key>
SP_INLINE int most_copies(int bits) {
    return min(copied_keys_in_lane * warp_threads, int((sizeof(U32) << bits) / sizeof(Key)));
}

// One track's bins or copies: in the block's table, or in that of all the blocks that share the result.
template <class Key>
struct Bins {
    const U32 *own;
    const U64 *of_all; // or NULL
    const U64 *sums;
    int bits;

    SP_INLINE Bins(const Histograms<Key> &block, const U64 *table_of_all, int track, int bits)
        : own(block.table + (track * ((1 << bits) + SP_HISTOGRAM_GAP))),
          of_all(table_of_all ? table_of_all + (track * ((1 << bits) + SP_HISTOGRAM_GAP)) : nullptr),
          sums(block.sums + (track << (bits - warp_bits))), bits(bits) {}

    SP_INLINE U64 count(int bin) const { return of_all ? __ldcg(of_all + bin) : own[bin]; }
    SP_INLINE Key copy(int place) const {
        return of_all ? Key(__ldcg(of_all + place)) : reinterpret_cast<const Key *>(own)[place];
    }
    SP_INLINE U64 sum(int first) const {
        return first + lane() < 1 << (bits - warp_bits) ? sums[first + lane()] : 0;
    }
};

// The whole block calls it.
template <class Key>
SP_INLINE void add_up_bins(Histograms<Key> &block, const U64 *table_of_all, int tracks, int bits) {
    const int track = int(threadIdx.x >> (bits - warp_bits));
    if (track >= tracks)
        return;
    const Bins<Key> bins(block, table_of_all, track, bits);
    const int first = int(threadIdx.x << warp_bits) & ((1 << bits) - 1);
    if (table_of_all) {
        U64 sum = 0;
#pragma unroll 16
        for (int i = 0; i < warp_threads; i++)
            sum += __ldcg(bins.of_all + first + i);
        block.sums[threadIdx.x] = sum;
        return;
    }
    U32 sum = 0;
#pragma unroll 8
    for (int i = 0; i < warp_threads; i++)
        sum += bins.own[first + (i ^ lane())]; // each lane in a bank of its own
    block.sums[threadIdx.x] = sum;
}

// A bin or a lane, with its count and a rank within that.
struct Found {
    int place;
    I64 rank, count;
};

// Each lane has a count. If the rank is past them all, the place is 32 and the rank counts from there.
SP_OUTLINE Found find_lane(U64 count, I64 rank) {
    U64 up_to = count;
    SP_UNROLL
    for (int distance = 1; distance < warp_threads; distance *= 2) {
        const U64 before = __shfl_up_sync(~0U, up_to, distance);
        up_to += lane() >= distance ? before : 0;
    }
    const int place = __popc(__ballot_sync(~0U, up_to <= U64(rank)));
    const U64 before = __shfl_sync(~0U, up_to, max(place - 1, 0));
    return {place, rank - I64(place > 0 ? before : 0), I64(__shfl_sync(~0U, count, place % warp_threads))};
}

template <class Key>
SP_INLINE Found find_bin(const Bins<Key> &bins, I64 rank) {
    const int sums = 1 << (bins.bits - warp_bits);
    int first = 0;
#pragma unroll 1
    for (int place = warp_threads; place == warp_threads && first < sums; first += place) {
        const Found found = find_lane(bins.sum(first), rank);
        place = found.place;
        rank = found.rank;
    }
    first = min(first, sums - 1) * warp_threads;
    const Found found = find_lane(bins.count(first + lane()), rank);
    return {first + (found.place % warp_threads), found.rank, found.count};
}

template <class Key>
SP_INLINE Census census_of(const Bins<Key> &bins, const Tally<Key> &tally) {
    U64 counted = 0;
#pragma unroll 1
    for (int first = 0; first < 1 << (bins.bits - warp_bits); first += warp_threads)
        counted += bins.sum(first);
    return {I64(tally.count), I64(min(tally.count, join_warp(counted, Plus())))};
}

template <class Key>
SP_INLINE int shift_for(Key span, int bits) {
    return max(64 - __clzll(I64(span)) - bits, 0);
}

// A lane's share of them.
template <class Key>
struct Copies {
    Key keys[copied_keys_in_lane];

    SP_INLINE Copies(const Bins<Key> &bins, int count) {
        SP_UNROLL
        for (int i = 0; i < copied_keys_in_lane; i++) {
            const int place = (i * warp_threads) + lane();
            keys[i] = place < count ? bins.copy(place) : highest<Key>();
        }
    }
    SP_INLINE U32 count_up_to(Key bound) const {
        U32 count = 0;
        SP_UNROLL
        for (const Key key : keys)
            count += key <= bound;
        return count;
    }
    SP_INLINE Key nearest(Key bound, U32 /*count*/, bool is_above) const {
        const Key flip = is_above ? highest<Key>() : 0;
        Key best = 0;
        SP_UNROLL
        for (const Key key : keys)
            best = (key > bound) == is_above ? max(best, Key(key ^ flip)) : best;
        return best;
    }
};

// Narrows the range to one bin, and in the first pass to the keys that there are.
template <class Key>
SP_INLINE void enter_bin(Track<Key> &track, Found bin, const Tally<Key> *first_tally, int later_bits) {
    const Key start = Key(bin.place) << track.shift;
    Key low = track.low + start;
    Key high = low + min(Key(track.span - start), Key((Key(1) << track.shift) - 1));
    if (first_tally) {
        low = max(low, Key(~first_tally->not_least));
        high = high == highest<Key>() ? high : min(high, Key(first_tally->past_greatest - 1));
    }
    const Step step = bin.count <= most_copies<Key>(later_bits) ? Step::copy : Step::count;
    track = {low,
             Key(high - low),
             U32(shift_for(Key(high - low), later_bits)),
             step,
             track.fraction > 0 && bin.rank + 1 >= bin.count,
             bin.rank,
             bin.count,
             track.fraction};
}

// A warp calls it after a pass. In the first, the track has only its range. Returns its next state.
template <class Key>
SP_INLINE Track<Key> advance(const sp_select_args &args, Track<Key> track, const Bins<Key> &bins,
                             const Tally<Key> &tally, bool is_first, F64 q, char *out) {
    if (is_first) {
        const Census census = census_of(bins, tally);
        if (!has_ranks(args.selection, census)) {
            if (lane() == 0)
                write_without_rank(args.selection, census, out);
            return {};
        }
        const Rank<I64> rank = rank_of(args.selection.method, q, census.numbers);
        track.rank = rank.below;
        track.fraction = rank.fraction;
    }
    Key key = 0;
    Key next = track.low + track.span + 1 + ~tally.not_least;
    if (track.step == Step::copy) {
        const Copies<Key> copies(bins, int(track.count));
        Team<Width::warp> warp = {warp_bits};
        key = bisect(warp, copies, U32(track.rank), track.low, Key(track.low + track.span));
        if (!track.needs_past)
            next = successor(warp, copies, U32(track.rank), key);
    } else if (track.ends_now()) {
        key = track.low + Key(find_bin(bins, track.rank).place);
        if (track.fraction > 0 && !track.needs_past)
            next = track.low + Key(find_bin(bins, track.rank + 1).place);
    } else {
        enter_bin(track, find_bin(bins, track.rank), is_first ? &tally : nullptr, args.later_bits);
        if (track.span > 0 || track.needs_past)
            return track;
        key = next = track.low;
    }
    if (lane() == 0)
        write_quantile(args.selection, key, next, track.fraction, out);
    return {};
}

} // namespace SP_TARGET

#endif
