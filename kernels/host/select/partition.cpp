// Quickselect with no branch on a key. A vector's lanes are put in order around the pivot, and it is stored
// at both ends of the gap that is left in a second buffer.
#include "kernels/host/select/kernels.h"
#include "kernels/host/vector.h"
#include "kernels/select/quantile.h"

namespace SP_TARGET {

#ifdef SP_X86
template <class Key>
inline constexpr size_t batch_keys = lanes<Key>;

namespace {

// For each set of eight flags, the lanes that have one and then the others, at four bits a lane.
struct Shuffles {
    U32 of_flags[256] = {};

    constexpr Shuffles() {
        for (U32 flags = 0; flags < 256; flags++)
            for (U32 turn = 0, place = 0; turn < 16; turn++)
                if ((((flags >> (turn % 8)) & 1) != 0) == (turn < 8))
                    of_flags[flags] |= (turn % 8) << (4 * place++);
    }
};
constexpr Shuffles shuffles;

} // namespace
#else
// Without a shuffle by flags, keys go one by one.
template <class Key>
inline constexpr size_t batch_keys = 1;
#endif

template <class Key>
using KeyBatch = Vec<Key, batch_keys<Key>>;

// Puts the keys that are at most `span` above `low` first, and returns their number.
template <class Key>
static I64 put_first(KeyBatch<Key> &keys, Key low, Key span) {
#if SP_VECTOR_BYTES == 64
    const __m512i all = __m512i(keys);
    const __m512i distances = __m512i(keys - low);
    if constexpr (sizeof(Key) == 4) {
        const __mmask16 flags = _mm512_cmple_epu32_mask(distances, __m512i(splat(span)));
        const int count = __builtin_popcount(flags);
        keys = as<Key>(_mm512_mask_expand_epi32(_mm512_mask_compress_epi32(all, flags, all),
                                                __mmask16(0xffffU << count),
                                                _mm512_mask_compress_epi32(all, __mmask16(~flags), all)));
        return count;
    } else {
        const U32 flags = _mm512_cmple_epu64_mask(distances, __m512i(splat(span)));
        const Vec<U64> sources =
            as<U64>(splat(shuffles.of_flags[flags])) >> Vec<U64>{0, 4, 8, 12, 16, 20, 24, 28};
        keys = as<Key>(_mm512_permutexvar_epi64(__m512i(sources), all));
        return __builtin_popcount(flags);
    }
#elif SP_VECTOR_BYTES == 32
    const U32 flags = U32(_mm256_movemask_ps(as<F32>(keys - low <= span)));
    const Vec<U32> sources = splat(shuffles.of_flags[flags]) >> Vec<U32>{0, 4, 8, 12, 16, 20, 24, 28};
    keys = as<Key>(_mm256_permutevar8x32_epi32(__m256i(keys), __m256i(sources)));
    return I64(U32(__builtin_popcount(flags)) / (sizeof(Key) / 4));
#else
    return Key(keys[0] - low) <= span;
#endif
}

template <class Key>
static I64 in_whole_batches(I64 count) {
    return count & -I64(batch_keys<Key>);
}

template <class Key>
SP_LOOP static I64 keep_keys_of(Key *to, const Key *keys, I64 count, Key low, Key span) {
    I64 kept = 0;
    I64 i = 0;
    for (; i < in_whole_batches<Key>(count); i += batch_keys<Key>) {
        KeyBatch<Key> vector = load_bits<Key, batch_keys<Key>>(keys + i);
        const I64 inside = put_first<Key>(vector, low, span);
        memcpy(to + kept, &vector, sizeof vector);
        kept += inside;
    }
    for (; i < count; i++) {
        const Key key = keys[i];
        to[kept] = key;
        kept += Key(key - low) <= span;
    }
    return kept;
}

int64_t keep_keys(void *to, const void *keys, int64_t count, int key_size, sp_key_range range) {
    const U64 span = range.high - range.low;
    if (key_size == 4)
        return keep_keys_of(static_cast<U32 *>(to), static_cast<const U32 *>(keys), count, U32(range.low),
                            U32(span));
    return keep_keys_of(static_cast<U64 *>(to), static_cast<const U64 *>(keys), count, range.low, span);
}

// Returns the number of keys up to the pivot, which come first.
template <class Key>
static I64 partition(Key *to, const Key *keys, I64 count, Key pivot) {
    constexpr I64 step = batch_keys<Key>;
    const I64 whole = in_whole_batches<Key>(count);
    I64 left = 0;
    // The odd keys go first. The gap is then a whole number of vectors, and a store overwrites no key.
    for (I64 i = whole; i < count; i++) {
        const Key key = keys[i];
        to[left] = to[left + count - 1 - (i - whole)] = key;
        left += key <= pivot;
    }
    for (I64 gap = whole; gap > 0; gap -= step) {
        KeyBatch<Key> vector = load_bits<Key, batch_keys<Key>>(keys + whole - gap);
        const I64 lesser = put_first<Key>(vector, 0, pivot);
        memcpy(to + left, &vector, sizeof vector);
        memcpy(to + left + gap - step, &vector, sizeof vector);
        left += lesser;
    }
    return left;
}

namespace {

// The ranks that are looked for among some keys, which have `before` others below them.
template <class Key>
struct Search {
    Key *keys, *spare;
    I64 count, before;
    Key low, high;
    const I64 *ranks;
    I64 num_ranks;
    U64 *found;
};

} // namespace

inline constexpr size_t vectors_of_few_keys = 2;

// Compares each of a few keys with all the others.
template <class Key>
static void find_among_few(const Search<Key> &search) {
    using Signed = SignedKey<Key>;
    Vec<Key> keys[vectors_of_few_keys];
    Vec<Signed> lesser[vectors_of_few_keys] = {};
    static constexpr Signed numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Vec<Signed> places = load_bits<Signed>(numbers);
#pragma GCC unroll 2
    for (size_t v = 0; v < vectors_of_few_keys; v++)
        keys[v] = load_bits<Key>(search.keys + (v * lanes<Key>)) &
                  as<Key>(places + Signed(v * lanes<Key>) < Signed(search.count));
    for (I64 i = 0; i < search.count; i++)
#pragma GCC unroll 2
        for (size_t v = 0; v < vectors_of_few_keys; v++)
            lesser[v] -= keys[v] > search.keys[i];
    for (I64 i = 0; i < search.num_ranks; i++) {
        Vec<Key> best = {};
#pragma GCC unroll 2
        for (size_t v = 0; v < vectors_of_few_keys; v++)
            best = maximum(best, keys[v] & as<Key>(lesser[v] <= Signed(search.ranks[i] - search.before)));
        search.found[i] = join_lanes(best, maximum<Vec<Key>>);
    }
}

// Among many keys, a sample gives one that is a little nearer the middle than the rank. Most then fall away.
template <class Key>
static Key choose_pivot(const Search<Key> &search) {
    constexpr I64 samples = vectors_of_few_keys * lanes<Key>;
    const I64 count = search.count;
    if (samples < 16 || count < 16 * samples) {
        const Key a = search.keys[count / 4];
        const Key b = search.keys[count / 2];
        return larger(smaller(a, b), smaller(larger(a, b), search.keys[count - 1 - (count / 4)]));
    }
    Key sample[samples];
    for (I64 i = 0; i < samples; i++)
        sample[i] = search.keys[i * ((count / samples) - 1 + (count / samples % 2))]; // an odd step
    const I64 place = (search.ranks[search.num_ranks / 2] - search.before) * samples / count;
    const I64 margin = samples / 8;
    const I64 rank =
        place < samples / 2 ? smaller(place + margin, samples / 2) : larger(place - margin, samples / 2);
    U64 pivot = 0;
    find_among_few<Key>({sample, nullptr, samples, 0, 0, 0, &rank, 1, &pivot});
    return Key(pivot);
}

// After a poor pivot the next one halves the range of the keys, so that no input takes quadratic time.
template <class Key>
static void find_among(Search<Key> &search) { // NOLINT(misc-no-recursion): a few hundred levels at most
    bool was_poor = false;
    while (search.count > I64(vectors_of_few_keys * lanes<Key>) && search.low < search.high) {
        const I64 count = search.count;
        const Key pivot = was_poor ? Key(search.low + ((search.high - search.low) / 2))
                                   : smaller(choose_pivot(search), Key(search.high - 1));
        const I64 left = partition(search.spare, search.keys, count, pivot);
        I64 ranks_on_left = 0;
        while (ranks_on_left < search.num_ranks && search.ranks[ranks_on_left] - search.before < left)
            ranks_on_left++;
        Search<Key> lower = {search.spare, search.keys,  left,          search.before, search.low,
                             pivot,        search.ranks, ranks_on_left, search.found};
        if (ranks_on_left == search.num_ranks) {
            search = lower;
        } else {
            if (ranks_on_left > 0)
                find_among(lower);
            search = {search.spare + left,
                      search.keys + left,
                      count - left,
                      search.before + left,
                      Key(pivot + 1),
                      search.high,
                      search.ranks + ranks_on_left,
                      search.num_ranks - ranks_on_left,
                      search.found + ranks_on_left};
        }
        was_poor = !was_poor && search.count > count - (count / 16);
    }
    if (search.low < search.high)
        find_among_few(search);
    for (I64 i = 0; search.low == search.high && i < search.num_ranks; i++)
        search.found[i] = search.low;
}

void find_ranks(void *keys, void *spare, int64_t count, int key_size, int64_t before, const int64_t *ranks,
                int64_t num_ranks, uint64_t *found) {
    const auto find_as = [&](auto zero) {
        using Key = decltype(zero);
        Search<Key> search = {static_cast<Key *>(keys),
                              static_cast<Key *>(spare),
                              count,
                              before,
                              0,
                              highest<Key>(),
                              ranks,
                              num_ranks,
                              found};
        find_among(search);
    };
    if (key_size == 4)
        find_as(U32());
    else
        find_as(U64());
}

} // namespace SP_TARGET
