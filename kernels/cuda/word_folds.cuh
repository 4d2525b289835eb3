// A batch's State straight from its words.
//
// At full memory speed a multiprocessor has time for three or four integer instructions a byte, and
// unpacking takes one of them. So folds of narrow items work on all the items of a word at once.
#ifndef SP_KERNELS_CUDA_WORD_FOLDS_CUH
#define SP_KERNELS_CUDA_WORD_FOLDS_CUH

#include "kernels/cuda/batch.cuh"
#include "kernels/folds/integer_squares.h"

namespace SP_TARGET {

inline constexpr U32 ones = 0x01010101U;

template <class Fold, class Item, class IndexOf>
SP_INLINE typename Fold::State state_of_unpacked(const Batch<Item> &batch, IndexOf index_of) {
    typename Fold::Value values[Batch<Item>::size];
    batch.unpack(values);
    if constexpr (is_same<Fold, Sum<typename Fold::Value>>)
        return Fold::template of<Item>(values, index_of);
    else
        return Fold::of(values, index_of);
}

// The sum over a batch of the products of the bytes of left(w) and right(w).
template <bool Signed, class Left, class Right>
SP_INLINE I32 dot_bytes(Left left, Right right) {
    Choose<Signed, I32, U32> sum = 0;
    SP_UNROLL
    for (int w = 0; w < batch_words; w++)
        sum = __dp4a(decltype(sum)(left(w)), decltype(sum)(right(w)), sum);
    return I32(sum);
}

// The top bit of each item of `word` that is not zero. A float's sign does not count.
template <class Item>
SP_INLINE U32 mark_nonzero(U32 word) {
    constexpr U32 low_bits = sizeof(Item) == 1 ? 0x7f7f7f7fU : 0x7fff7fffU;
    constexpr bool is_half = is_same<Item, F16> || is_same<Item, BF16>;
    return (((word & low_bits) + low_bits) | (is_half ? 0 : word)) & ~low_bits;
}

template <class Item>
SP_INLINE I32 count_nonzero(const Batch<Item> &batch) {
    return dot_bytes<false>([&](int w) { return mark_nonzero<Item>(batch.words[w]); },
                            [](int) { return ones; }) >>
           7;
}

template <class V>
struct BestByte {
    V value;
    int position;
};

// Each byte goes above its position in a 16-bit key, and the keys are compared two at a time.
template <class V, bool Greatest, class Word>
SP_INLINE BestByte<V> best_byte(Word word) {
    constexpr U32 first_wins = Greatest ? 0xffU : 0;
    const auto keys = [&](int pair) {
        const U32 positions = (U32(2 * pair) ^ first_wins) | ((U32((2 * pair) + 1) ^ first_wins) << 8);
        return __byte_perm(word(pair / 2), positions, pair % 2 == 0 ? 0x1504 : 0x3524);
    };
    const auto better = [](U32 a, U32 b) {
        if constexpr (is_signed<V>)
            return Greatest ? __vmaxs2(a, b) : __vmins2(a, b);
        else
            return Greatest ? __vmaxu2(a, b) : __vminu2(a, b);
    };
    const U32 two = tree<2 * batch_words>(keys, better);
    const U32 key = better(two, two >> 16);
    return {V(key >> 8), int((key & 0xffU) ^ first_wins)};
}

template <class Fold, class V, class IndexOf>
SP_INLINE typename Fold::State state_of_bytes(const Batch<V> &batch, IndexOf index_of) {
    const auto word = [&](int w) { return batch.words[w]; };
    const auto sum = [&] { return dot_bytes<is_signed<V>>(word, [](int) { return ones; }); };
    const auto squares = [&] { return dot_bytes<is_signed<V>>(word, word); };

    if constexpr (is_same<Fold, Sum<V>> || is_same<Fold, Norm1<U8>>) {
        return Fold::State::of(sum());
    } else if constexpr (is_same<Fold, Norm1<I8>>) {
        // Each byte times its sign: 0x01, or 0xff where its top bit is set.
        return Fold::State::of(
            dot_bytes<true>(word, [&](int w) { return (((word(w) >> 7) & ones) * 0xff) | ones; }));
    } else if constexpr (is_same<Fold, IntegerNorm2<V>>) {
        return squares();
    } else if constexpr (is_same<Fold, IntegerMoments<V>>) {
        return {sum(), squares()};
    } else if constexpr (is_same<Fold, Min<V>> || is_same<Fold, Max<V>>) {
        return best_byte<V, is_same<Fold, Max<V>>>(word).value;
    } else if constexpr (uses_index<Fold>) {
        const BestByte<V> best = best_byte<V, is_same<Fold, ArgMax<V>>>(word);
        return {best.value, U64(index_of(best.position))};
    } else {
        return state_of_unpacked<Fold>(batch, index_of);
    }
}

// All but an index follows from the number of trues.
template <class Fold, class IndexOf>
SP_INLINE typename Fold::State state_of_bools(const Batch<B8> &batch, IndexOf index_of) {
    constexpr int size = Batch<B8>::size;
    const I32 trues = count_nonzero(batch);

    if constexpr (uses_index<Fold>) {
        const BestByte<U8> best =
            best_byte<U8, is_same<Fold, ArgMax<U8>>>([&](int w) { return mark_nonzero<B8>(batch.words[w]); });
        return {U8(best.value != 0), U64(index_of(best.position))};
    } else if constexpr (is_same<Fold, Sum<U8>> || is_same<Fold, Norm1<U8>>) {
        return Fold::State::of(trues);
    } else if constexpr (is_same<Fold, IntegerNorm2<U8>>) {
        return trues;
    } else if constexpr (is_same<Fold, IntegerMoments<U8>>) {
        return {trues, trues};
    } else if constexpr (is_same<Fold, BitXor<U8>>) {
        return trues % 2;
    } else if constexpr (is_same<Fold, Max<U8>> || is_same<Fold, AbsMax<U8>> || is_same<Fold, BitOr<U8>>) {
        return trues > 0;
    } else {
        static_assert(is_same<Fold, Min<U8>> || is_same<Fold, BitAnd<U8>> || is_same<Fold, Prod<U8>>);
        return trues == size;
    }
}

template <class Fold, class Item, class IndexOf>
SP_INLINE typename Fold::State state_of(const Batch<Item> &batch, IndexOf index_of) {
    if constexpr (sizeof(Item) <= 2 && is_same<Fold, Nonzero<typename Fold::Value>>)
        return count_nonzero(batch);
    else if constexpr (is_same<Item, B8>)
        return state_of_bools<Fold>(batch, index_of);
    else if constexpr (sizeof(Item) == 1 && is_integer<Item>)
        return state_of_bytes<Fold>(batch, index_of);
    else
        return state_of_unpacked<Fold>(batch, index_of);
}

} // namespace SP_TARGET

#endif
