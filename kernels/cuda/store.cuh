// Stores a few adjacent results, as one vector where their place allows.
#ifndef SP_KERNELS_CUDA_STORE_CUH
#define SP_KERNELS_CUDA_STORE_CUH

#include "kernels/cuda/load/items.cuh"

namespace SP_TARGET {

// The first `count` of value(0), ..., value(N - 1).
template <class Item, int N, class Value>
SP_INLINE void store_items(void *to, int count, Value value) {
    constexpr int bytes = N * sizeof(Item);
    Item items[N];
    SP_UNROLL
    for (int i = 0; i < N; i++)
        items[i] = rounded_to<Item>(value(i));
    if (count >= N && reinterpret_cast<uintptr_t>(to) % bytes == 0) {
        Vector<bytes> vector;
        memcpy(&vector, items, bytes);
        *static_cast<Vector<bytes> *>(to) = vector;
        return;
    }
    SP_UNROLL
    for (int i = 0; i < N; i++)
        if (i < count)
            static_cast<Item *>(to)[i] = items[i];
}

} // namespace SP_TARGET

#endif
