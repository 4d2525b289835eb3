// Selects from results of up to a few thousand items, in one read.
//
// Each thread sorts 128 bytes of a result's keys in its registers, and leaves that list in shared memory. A
// team then bisects the range of the keys: a step costs each thread a binary search, not a look at every key.
// The lists of columns are loaded across the teams, so the way through shared memory also transposes them.
//
// A block sorts its segments by the size of the team that they need. It leaves long ones to histograms.cuh.
#ifndef SP_KERNELS_CUDA_SELECT_LISTS_CUH
#define SP_KERNELS_CUDA_SELECT_LISTS_CUH

#include "kernels/cuda/select/keys.cuh"
#include "kernels/cuda/select/team.cuh"

namespace SP_TARGET {

template <class Key>
inline constexpr int list_keys = SP_LIST_BYTES / sizeof(Key);

template <class Key>
struct Lists {
    Key keys[list_keys<Key> * SP_SELECT_THREADS]; // each list has a bank
    U8 present[SP_SELECT_THREADS];
    // The block's segments, and their numbers for each size of team.
    I64 begins[SP_SELECT_THREADS];
    U16 lengths[SP_SELECT_THREADS];
    U8 of_size[SP_SELECT_THREAD_BITS + 1][SP_SELECT_THREADS];
    U32 count_of_size[SP_SELECT_THREAD_BITS + 1];
};

// Batcher's odd-even merge of the sorted halves of Count keys, which are Step apart.
template <int First, int Count, int Step = 1, class Key, int N>
SP_INLINE void merge_halves(Key (&keys)[N]) {
    const auto put_in_order = [&](int a, int b) {
        const Key lesser = min(keys[a], keys[b]);
        keys[b] = max(keys[a], keys[b]);
        keys[a] = lesser;
    };
    if constexpr (Count == 2) {
        put_in_order(First, First + Step);
    } else {
        merge_halves<First, Count / 2, 2 * Step>(keys);
        merge_halves<First + Step, Count / 2, 2 * Step>(keys);
        SP_UNROLL
        for (int i = 1; i < Count - 1; i += 2)
            put_in_order(First + (i * Step), First + ((i + 1) * Step));
    }
}

// The keys from `used` on are all missing ones.
template <int First, int Count, class Key, int N>
SP_INLINE void sort_keys(Key (&keys)[N], int used) {
    if constexpr (Count > 1) {
        sort_keys<First, Count / 2>(keys, used);
        if (First == 0 && Count >= 8 && used <= Count / 2)
            return;
        sort_keys<First + (Count / 2), Count / 2>(keys, used);
        merge_halves<First, Count>(keys);
    }
}

// The results that a block's teams work on at one time.
struct Round {
    I64 first_result; // of the block
    int bits;         // of each team
    int first, end;   // among the block's results for teams of that size
};

struct Result {
    I64 group, place;

    SP_INLINE Result(const sp_select_args &args, I64 number)
        : group(args.has_segments ? I64(quotient_by(args.places, U64(number))) : 0),
          place(number - (group * args.places.extent)) {}
};

// In the block. A team with no result gets another's.
template <class Key>
SP_INLINE int number_for(const sp_select_args &args, const Lists<Key> &lists, const Round &round, int team) {
    const int place = min(round.first + team, round.end - 1);
    return args.has_segments ? lists.of_size[round.bits][place] : place;
}

template <class Key>
SP_INLINE void make_list(const sp_select_args &args, Lists<Key> &lists, const Round &round) {
    const int bits = round.bits;
    constexpr int size = list_keys<Key>;
    const int thread = int(threadIdx.x);
    const int last_member = (1 << bits) - 1;
    const int team = args.are_columns ? thread & ((SP_SELECT_THREADS >> bits) - 1) : thread >> bits;
    const int member = args.are_columns ? thread >> (SP_SELECT_THREAD_BITS - bits) : thread & last_member;
    const int number = number_for(args, lists, round, team);
    const Column column = column_at(args, Result(args, round.first_result + number).place,
                                    args.has_segments ? lists.begins[number] : 0);
    const int length = args.has_segments ? lists.lengths[number] : int(args.rows);

    SignedKey<Key> items[size];
    int count = 0;
    int present = 0;
    if (args.has_vectors) {
        const int vectors = (int(U32(length) / vector_keys<Key>) - member + last_member) >> bits;
        load_vectors<Key>(args, column.items + (member * vector_keys<Key> * args.selection.order.item_size),
                          1 << bits, vectors, items);
        present = count = vectors * vector_keys<Key>;
    } else {
        count = (length - member + last_member) >> bits;
        present = load_rows<Key>(args, column, member, 1 << bits, count, items);
    }
    Key keys[size];
    make_keys(args, items, keys);
    sort_keys<0, size>(keys, max_across_warp(count));

    // The order of a team's lists does not matter. This one keeps a warp of columns in different banks.
    const int turn = args.are_columns ? (team << bits >> warp_bits) << max(bits - 3, 0) : 0;
    const int list = (team << bits) + ((member + turn) & last_member);
    SP_UNROLL
    for (int i = 0; i < size; i++)
        lists.keys[(i * SP_SELECT_THREADS) + list] = keys[i];
    lists.present[list] = U8(present);
}

// This thread's.
template <class Key>
struct List {
    const Key *all;

    SP_INLINE Key operator[](U32 place) const { return all[(place * SP_SELECT_THREADS) + threadIdx.x]; }
    SP_INLINE U32 count_up_to(Key bound) const {
        constexpr U32 pitch = SP_SELECT_THREADS * sizeof(Key);
        U32 at = threadIdx.x * sizeof(Key);
        const auto pass_if_lesser = [&](U32 keys) {
            const char *last = reinterpret_cast<const char *>(all) + at + ((keys - 1) * pitch);
            at = keep_narrow(*reinterpret_cast<const Key *>(last) <= bound ? keep_narrow(at + (keys * pitch))
                                                                           : at);
        };
        SP_UNROLL
        for (U32 keys = list_keys<Key> / 2; keys > 0; keys /= 2)
            pass_if_lesser(keys);
        pass_if_lesser(1);
        return at / pitch;
    }
    SP_INLINE Key nearest(Key /*bound*/, U32 count, bool is_above) const {
        const U32 place = is_above ? count : count - 1;
        return place < list_keys<Key> ? (*this)[place] ^ (is_above ? highest<Key>() : 0) : 0;
    }
};

template <class Key, Width width>
SP_INLINE void find_in_lists(Team<width> &team, List<Key> list, U32 rank, Key &key, Key &next) {
    if (width == Width::lanes && team.bits == 0) {
        key = list[rank];
        next = list[min(rank + 1, U32(list_keys<Key> - 1))];
        return;
    }
    // Were all lists alike, it would be this one. So it is between the least and the greatest of these.
    const Key guess = list[rank >> team.bits];
    const Key low = team.least(guess);
    key = bisect(team, list, rank, low, team.greatest(guess));
    next = successor(team, list, rank, key);
}

// Calls visit(team) with code for its width.
template <class Visit>
SP_INLINE void with_team(int bits, int &turn, Visit visit) {
    const auto visit_as = [&](auto team) {
        visit(team);
        turn = team.turn;
    };
    if (bits < warp_bits)
        visit_as(Team<Width::lanes>{bits, turn});
    else if (bits == warp_bits)
        visit_as(Team<Width::warp>{warp_bits, turn});
    else
        visit_as(Team<Width::warps>{bits, turn});
}

template <class Key>
SP_INLINE void search_lists(const sp_select_args &args, const Lists<Key> &lists, const Round &round) {
    const sp_selection &selection = args.selection;
    const List<Key> list = {lists.keys};
    const U32 present = lists.present[threadIdx.x];
    U32 both = (present << 16) | min(present, list.count_up_to(Key(selection.order.top)));
    int turn = 0;
    with_team(round.bits, turn, [&](auto &team) { both = team.sum(both); });
    const Census census = {both >> 16, both & 0xffff};
    const int own_team = int(threadIdx.x >> round.bits);
    const bool writes = int(threadIdx.x) == own_team << round.bits && round.first + own_team < round.end;
    const Result result(args, round.first_result + number_for(args, lists, round, own_team));
    char *out = result_at(args, result.group, result.place);
    int i = 0;
#pragma unroll 1
    do {
        const sp_quantile &quantile = args.quantiles[i];
        const Rank<I32> rank = rank_of(selection.method, quantile.q, larger(I32(census.numbers), 1));
        Key key = 0;
        Key next = 0;
        with_team(round.bits, turn, [&](auto &team) { find_in_lists(team, list, rank.below, key, next); });
        if (writes && has_ranks(selection, census))
            write_quantile(selection, key, next, rank.fraction, out + quantile.offset);
        else if (writes)
            write_without_rank(selection, census, out + quantile.offset);
    } while (++i < args.num_quantiles);
}

SP_INLINE I64 take_places(U64 *counter, I64 count) {
    return I64(atomicAdd(reinterpret_cast<unsigned long long *>(counter), count));
}

// There is room for all, unless the offsets are bad.
SP_OUTLINE void leave_to_histograms(const sp_select_parts &to, I64 group, I64 begin, I64 end) {
    if (end - begin <= to.part_rows) {
        const I64 place = take_places(&to.counters->whole, 1);
        if (place < to.most_whole)
            to.whole[place] = {group, begin, end, 1, 0};
        return;
    }
    const I64 parts = ((end - begin - 1) / to.part_rows) + 1;
    const I64 state = take_places(&to.counters->states, 1);
    const I64 first = take_places(&to.counters->parts, parts);
#pragma unroll 1
    for (I64 i = 0; i < parts && state < to.most_states && first + parts <= to.most_split;
         i++, begin += to.part_rows)
        to.split[first + i] = {group, begin, min(begin + to.part_rows, end), U32(parts), U32(state)};
}

template <class Key>
SP_INLINE void sort_segments(const sp_select_args &args, Lists<Key> &lists, I64 first_result, int results) {
    if (threadIdx.x <= SP_SELECT_THREAD_BITS)
        lists.count_of_size[threadIdx.x] = 0;
    __syncthreads();
    if (int(threadIdx.x) < results) {
        const Result result(args, first_result + threadIdx.x);
        const I64 begin = label_at(args.offsets, result.group);
        const I64 end = label_at(args.offsets, result.group + 1);
        if (U64(begin) > U64(end) || U64(end) > U64(args.rows)) {
            report_offsets(args.fault, args.offsets, result.group, begin, end, args.rows);
        } else if (end - begin <= args.most_listed) {
            const int bits = 32 - __clz(max(int(end - begin) - 1, 0) / list_keys<Key>);
            lists.begins[threadIdx.x] = begin;
            lists.lengths[threadIdx.x] = U16(end - begin);
            lists.of_size[bits][atomicAdd(&lists.count_of_size[bits], 1)] = U8(threadIdx.x);
        } else if (result.place == 0 && args.finds_long_ones) {
            leave_to_histograms(args.long_results, result.group, begin, end);
        }
    }
    __syncthreads();
}

template <class Key>
SP_INLINE void select_by_lists(const sp_select_args &args) {
    __shared__ Lists<Key> lists;
    const I64 first_result = ((I64(blockIdx.y) * gridDim.x) + blockIdx.x) * args.block_results;
    const int results = int(min((args.groups * args.places.extent) - first_result, I64(args.block_results)));
    if (args.has_segments)
        sort_segments(args, lists, first_result, results);
    // One loop, because the compiler would carry too much out of an inner one.
    Round round = {first_result, args.team_bits, 0, results};
    if (args.has_segments)
        round = {first_result, SP_SELECT_THREAD_BITS + 1, 0, 0};
#pragma unroll 1
    for (;; round.first += SP_SELECT_THREADS >> round.bits) {
        while (round.first >= round.end) {
            if (!args.has_segments || round.bits == 0)
                return;
            round = {first_result, round.bits - 1, 0, int(lists.count_of_size[round.bits - 1])};
        }
        make_list(args, lists, round);
        // Only the lists of columns go from one thread to another.
        if (args.are_columns)
            __syncthreads();
        search_lists(args, lists, round);
        if (!args.has_segments)
            return;
        if (args.are_columns || round.bits > warp_bits)
            __syncthreads();
    }
}

} // namespace SP_TARGET

#endif
