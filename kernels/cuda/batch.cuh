// A thread's batch of contiguous items: four 16-byte vectors, held as words.
#ifndef SP_KERNELS_CUDA_BATCH_CUH
#define SP_KERNELS_CUDA_BATCH_CUH

#include "kernels/cuda/load/items.cuh"

namespace SP_TARGET {

inline constexpr int vector_bytes = 16;
inline constexpr int vector_words = vector_bytes / 4;
inline constexpr int batch_vectors = SP_LEAF_BYTES / vector_bytes;
inline constexpr int batch_words = SP_LEAF_BYTES / 4;

// The 16 bytes at `at`, wherever that is, and no others. A misaligned array thus has the same batches as
// an aligned one, and the same bits in its result.
template <int Alignment>
SP_INLINE void load_misaligned(const char *at, U32 *words) {
    if constexpr (Alignment >= 4) {
        SP_UNROLL
        for (int i = 0; i < vector_words; i++)
            words[i] = reinterpret_cast<const U32 *>(at)[i];
    } else {
        // Three whole words, and the pieces at the two ends, which make up a fourth.
        using Piece = Choose<Alignment == 1, U8, U16>;
        const int head = int(-reinterpret_cast<uintptr_t>(at) % 4);
        U32 ends = 0;
        SP_UNROLL
        for (int byte = 0; byte < 4; byte += Alignment)
            ends |= U32(*reinterpret_cast<const Piece *>(at + (byte < head ? byte : 12 + byte)))
                    << (8 * byte);
        ends = __funnelshift_r(ends, ends, 8 * head);
        const U32 *whole = reinterpret_cast<const U32 *>(at + head);
        words[0] = __funnelshift_l(ends, whole[0], 8 * head);
        words[1] = __funnelshift_l(whole[0], whole[1], 8 * head);
        words[2] = __funnelshift_l(whole[1], whole[2], 8 * head);
        words[3] = __funnelshift_l(whole[2], ends, 8 * head);
    }
}

template <class Item>
struct Batch {
    static constexpr int size = SP_LEAF_BYTES / sizeof(Item);
    static constexpr int vector_items = vector_bytes / sizeof(Item);

    U32 words[batch_words];

    // The vectors lie `pitch` bytes apart. They are read once, so they ask not to stay in the caches.
    SP_INLINE static Batch load(const char *first, int pitch, bool is_aligned) {
        Batch batch;
        if (is_aligned) {
            SP_UNROLL
            for (int v = 0; v < batch_vectors; v++) {
                const uint4 vector = __ldcs(reinterpret_cast<const uint4 *>(first + (v * pitch)));
                memcpy(&batch.words[v * vector_words], &vector, vector_bytes);
            }
        } else {
            SP_UNROLL
            for (int v = 0; v < batch_vectors; v++)
                load_misaligned<alignof(Item)>(first + (v * pitch), &batch.words[v * vector_words]);
        }
        return batch;
    }

    template <class V>
    SP_INLINE bool has_nan() const {
        return tree<size>([&](int i) { return is_nan(convert<V>(item_in<Item>(*this, i))); },
                          [](bool a, bool b) { return a || b; });
    }

    template <class V>
    SP_INLINE void unpack(V (&values)[size]) const {
        SP_UNROLL
        for (int i = 0; i < size; i++)
            values[i] = convert<V>(item_in<Item>(*this, i));
    }
};

} // namespace SP_TARGET

#endif
