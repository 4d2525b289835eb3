// logsumexp of bytes. float64 holds exp of every byte, so a thread just adds up entries of a table.
#ifndef SP_KERNELS_CUDA_BYTE_EXP_CUH
#define SP_KERNELS_CUDA_BYTE_EXP_CUH

#include "kernels/cuda/batch.cuh"

namespace SP_TARGET {

// A fold for one thread's items, which then settles into a LogSumExp.
template <class V>
struct ByteExpSum {
    using Value = V;
    // Zeros among signed bytes are counted apart, because their 1 would swamp the terms of negative ones.
    struct State {
        F64 sum;
        U64 zeros;
    };

    SP_INLINE static State identity() { return {}; }
    template <class IndexOf>
    SP_INLINE static State of(const V (&item)[1], IndexOf /*index_of*/) {
        return {exp_of(U8(item[0]), 0), is_apart(item[0])};
    }
    SP_INLINE static State of(const Batch<V> &batch, U32 zeros) {
        return {tree<Batch<V>::size>([&](int i) { return exp_of(batch.words[i / 4], i % 4); }, Plus()),
                zeros};
    }
    SP_INLINE static State merge(State a, State b) { return {a.sum + b.sum, a.zeros + b.zeros}; }

    // Every thread of a block calls this first.
    SP_INLINE static void fill_table() {
        for (U32 byte = threadIdx.x; byte < 256; byte += blockDim.x) {
            const F64 value = is_apart(V(byte)) ? 0 : exp(F64(V(byte)));
            for (int copy = 0; copy < copies; copy++)
                table()[(byte * copies) + ((copy + byte) % copies)] = value;
        }
        __syncthreads();
    }

    // Any peak serves that leaves a total near 1.
    SP_INLINE static typename LogSumExp<V>::State settle(State state) {
        const F64 total = state.sum + F64(state.zeros);
        const V peak = V(fmin(fmax(log(total), F64(lowest<V>())), F64(highest<V>())));
        return {peak, peak == 0 ? state.sum + (F64(state.zeros) - 1) : (total / exp_of(U8(peak), 0)) - 1};
    }

private:
    // Each lane of a half warp reads a copy of its own, in its own banks of shared memory.
    static constexpr int copies = 16;

    SP_INLINE static bool is_apart(V item) { return is_signed<V> && item == 0; }
    SP_INLINE static F64 *table() {
        __shared__ F64 entries[256 * copies];
        return entries;
    }
    // One dot product picks the byte out of its word and makes its address.
    SP_INLINE static F64 exp_of(U32 word, int byte) {
        constexpr U32 row_bytes = copies * sizeof(F64);
        const U32 offset = __dp4a(word, row_bytes << (8 * byte), U32(threadIdx.x % copies * sizeof(F64)));
        return *reinterpret_cast<const F64 *>(reinterpret_cast<const char *>(table()) + offset);
    }
};

} // namespace SP_TARGET

#endif
