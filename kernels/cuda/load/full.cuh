// Loads leaves that are known to be full. That takes no tests, and so a third of the instructions.
#ifndef SP_KERNELS_CUDA_LOAD_FULL_CUH
#define SP_KERNELS_CUDA_LOAD_FULL_CUH

#include "kernels/cuda/batch.cuh"
#include "kernels/cuda/load/leaf.cuh"

namespace SP_TARGET {

// Calls visit(Item()) for `type`, which is_common.
template <class V, class Visit>
SP_INLINE void with_common_type(sp_type type, Visit visit) {
    if constexpr (sizeof(V) == 4)
        with_loadable_type<V>(type, visit);
    else if constexpr (is_same<V, F64>)
        with_one_of<F64, F32>(type, visit);
    else
        visit(V());
}

// Of a common type, with a stride that fits 32 bits.
template <class V>
struct FullLoader {
    static constexpr int size = leaf_items<V>;
    static constexpr int group = LeafPlace<size>::group;

    const char *start;
    int stride, gap;
    sp_type type;
    bool has_vectors;

    // The whole warp calls it.
    SP_INLINE static FullLoader of(const StridedLoader &run, int gap, sp_type type) {
        bool has_vectors = false;
        with_common_type<V>(type, [&](auto zero) {
            has_vectors = run.stride == sizeof zero &&
                          reinterpret_cast<uintptr_t>(run.start) % (group * sizeof zero) == 0;
        });
        return {run.start, int(run.stride), gap, type, __all_sync(~0U, has_vectors) != 0};
    }

    SP_INLINE const char *from(const char *at, int items) const {
        const char *later = nullptr;
        asm volatile("mad.wide.s32 %0, %1, %2, %3;" : "=l"(later) : "r"(items), "r"(stride), "l"(at));
        return later;
    }

    // Leaves number `leaf`, `leaf + apart`, ...
    template <int Count>
    SP_INLINE void load(int leaf, int apart, V (&values)[Count][size]) const {
        const char *at = nullptr;
        const auto next_group = [&](int g) {
            const int first = LeafPlace<size>::first_of(leaf + (g / SP_LEAF_GROUPS * apart));
            return at = g % SP_LEAF_GROUPS == 0 ? from(start, first) : from(at, gap);
        };
        with_common_type<V>(type, [&](auto zero) {
            using Item = decltype(zero);
            if (has_vectors) {
                Vector<group * sizeof(Item)> vectors[Count * SP_LEAF_GROUPS];
                SP_UNROLL
                for (int g = 0; g < Count * SP_LEAF_GROUPS; g++)
                    vectors[g] = __ldg(reinterpret_cast<const Vector<group * sizeof(Item)> *>(next_group(g)));
                SP_UNROLL
                for (int i = 0; i < Count * size; i++)
                    values[i / size][i % size] = convert<V>(item_in<Item>(vectors[i / group], i % group));
            } else {
                Loaded<Item> items[Count * size];
                SP_UNROLL
                for (int i = 0; i < Count * size; i++)
                    items[i] = load_item<Item>(i % group == 0 ? next_group(i / group) : from(at, i % group));
                SP_UNROLL
                for (int i = 0; i < Count * size; i++)
                    values[i / size][i % size] = value_of<V, Item>(items[i]);
            }
        });
    }
};

// Two adjacent full leaves of narrow items, whose groups make one vector. One leaf would leave a thread too
// few bytes in flight.
template <class V>
struct LeafPair {
    static constexpr int size = leaf_items<V>;
    static constexpr int group = LeafPlace<size>::group;

    uint4 vectors[SP_LEAF_GROUPS];

    // The whole warp calls these two.
    SP_INLINE static bool is_aligned(const FullLoader<V> &run) {
        return __all_sync(~0U, run.gap % (2 * group) == 0 && (reinterpret_cast<uintptr_t>(run.start) &
                                                              ((2 * group * run.stride) - 1)) == 0);
    }
    SP_INLINE static bool suits(const FullLoader<V> &run) {
        if (run.type == code_of<V>)
            return false;
        int item_size = 0;
        with_narrow_type<V>(run.type, [&](auto zero) { item_size = sizeof zero; });
        return __all_sync(~0U, run.stride == item_size) && (item_size == 2 || is_aligned(run));
    }

    // `leaf` is even.
    SP_INLINE LeafPair(const FullLoader<V> &run, int leaf, bool is_aligned) : vectors() {
        const char *at[SP_LEAF_GROUPS] = {run.from(run.start, LeafPlace<size>::first_of(leaf))};
        SP_UNROLL
        for (int g = 1; g < SP_LEAF_GROUPS; g++)
            at[g] = run.from(at[g - 1], run.gap);
        if (!is_aligned) {
            SP_UNROLL
            for (int g = 0; g < SP_LEAF_GROUPS; g++)
                load_misaligned<2>(at[g], &vectors[g].x);
        } else if (is_same<V, F32> || run.stride == 2) {
            SP_UNROLL
            for (int g = 0; g < SP_LEAF_GROUPS; g++)
                vectors[g] = __ldg(reinterpret_cast<const uint4 *>(at[g]));
        } else {
            SP_UNROLL
            for (int g = 0; g < SP_LEAF_GROUPS; g++) {
                const uint2 half = __ldg(reinterpret_cast<const uint2 *>(at[g]));
                vectors[g] = {half.x, half.y};
            }
        }
    }

    SP_INLINE void unpack(sp_type type, int which, V (&values)[size]) const {
        with_narrow_type<V>(type, [&](auto zero) {
            SP_UNROLL
            for (int i = 0; i < size; i++)
                values[i] =
                    convert<V>(item_in<decltype(zero)>(vectors[i / group], (which * group) + (i % group)));
        });
    }
};

} // namespace SP_TARGET

#endif
