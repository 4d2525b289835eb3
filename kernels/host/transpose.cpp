// Turns columns into runs. Squares of 16 bytes a side are transposed in registers, and a cache line of each
// run is filled before the next run is begun.
#include "kernels/host/staging.h"
#include "kernels/host/vector.h"

namespace SP_TARGET {

template <class Word>
inline constexpr size_t side = 16 / sizeof(Word);

// The lanes of the lower or the upper halves of `a` and `b`, in turn.
template <size_t Upper, class Word, size_t... I>
static auto zip(Vec<Word, sizeof...(I)> a, Vec<Word, sizeof...(I)> b, std::index_sequence<I...> /*lanes*/) {
    constexpr size_t count = sizeof...(I);
#ifdef __clang__
    return __builtin_shufflevector(a, b, ((I / 2) + (I % 2 * count) + (Upper * count / 2))...);
#else
    return __builtin_shuffle(a, b,
                             Vec<Word, count>{Word((I / 2) + (I % 2 * count) + (Upper * count / 2))...});
#endif
}

template <class Word>
static void transpose_square(char *to, I64 to_pitch, const char *const *rows, size_t offset) {
    constexpr size_t count = side<Word>;
    Vec<Word, count> lines[count];
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        lines[i] = load_bits<Word, count>(rows[i] + offset);
#pragma GCC unroll 4
    for (size_t round = 1; round < count; round *= 2) {
        Vec<Word, count> next[count];
#pragma GCC unroll 8
        for (size_t i = 0; i < count / 2; i++) {
            next[2 * i] = zip<0, Word>(lines[i], lines[i + (count / 2)], std::make_index_sequence<count>());
            next[(2 * i) + 1] =
                zip<1, Word>(lines[i], lines[i + (count / 2)], std::make_index_sequence<count>());
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++)
            lines[i] = next[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        memcpy(to + (I64(i) * to_pitch), &lines[i], sizeof lines[i]);
}

template <class Word>
SP_LOOP static void transpose_words(char *to, I64 to_pitch, sp_host_tile tile) {
    constexpr size_t size = sizeof(Word);
    constexpr size_t band = 64 / size;
    // Each row is a short piece of another page, so the hardware does not prefetch it.
    constexpr size_t lead_rows = 32;
    const size_t height = size_t(tile.height);
    for (size_t top = 0; top < height; top += band, to += 64) {
        const size_t taken = smaller(band, height - top);
        const char *rows[band];
        for (size_t r = 0; r < taken; r++) {
            rows[r] = sp_tile_row(&tile, I64(top + r));
            const char *ahead = sp_tile_row(&tile, I64(smaller(top + r + lead_rows, height - 1)));
            for (size_t at = 0; at < (tile.width * size) + 63; at += 64)
                __builtin_prefetch(ahead + smaller(at, (tile.width * size) - 1), 0, 2);
        }
        size_t column = 0;
        if constexpr (is_integer<Word>) {
            for (; taken == band && column + side<Word> <= tile.width; column += side<Word>)
                for (size_t r = 0; r < band; r += side<Word>)
                    transpose_square<Word>(to + (I64(column) * to_pitch) + (r * size), to_pitch, rows + r,
                                           column * size);
        }
        for (; column < tile.width; column++)
            for (size_t r = 0; r < taken; r++)
                memcpy(to + (I64(column) * to_pitch) + (r * size), rows[r] + (column * size), size);
    }
}

void transpose(void *to, int64_t to_pitch, const sp_host_tile *tile, size_t item_size) {
    char *runs = static_cast<char *>(to);
    switch (item_size) {
    case 1: transpose_words<U8>(runs, to_pitch, *tile); break;
    case 2: transpose_words<U16>(runs, to_pitch, *tile); break;
    case 4: transpose_words<U32>(runs, to_pitch, *tile); break;
    case 8: transpose_words<U64>(runs, to_pitch, *tile); break;
    default: transpose_words<C128>(runs, to_pitch, *tile);
    }
}

} // namespace SP_TARGET
