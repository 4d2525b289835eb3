// The kernels for whole arrays whose items may be merged in any order. ordered.cuh has the others.
//
// A small array costs one launch and little else (grid.cuh). A large one is bound by memory: the grid
// stays resident, each warp takes every nth tile of 2 KiB, and each thread has four 16-byte loads in
// flight. A thread reduces its 64 bytes as a tree in the item's own precision, and only that one result
// meets the wide running state, so the cost of accuracy is paid once a batch.
#ifndef SP_KERNELS_CUDA_WHOLE_CUH
#define SP_KERNELS_CUDA_WHOLE_CUH

#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/word_folds.cuh"

namespace SP_TARGET {

SP_INLINE I64 first_tile(U32 block) {
    return (I64(block) * block_warps) + (threadIdx.x / warp_threads);
}
SP_INLINE I64 tile_step() {
    return I64(gridDim.x) * block_warps;
}

template <class V, int N>
SP_INLINE bool has_nan(const V (&values)[N]) {
    return tree<N>([&](int i) { return is_nan(values[i]); }, [](bool a, bool b) { return a || b; });
}

// Contiguous items of a type that is known when it is compiled.
template <class Fold, class Item>
SP_INLINE void reduce_direct(const sp_whole_args &args) {
    using V = typename Fold::Value;
    using Items = Batch<Item>;
    constexpr int tile_items = Items::size * warp_threads;
    const auto *items = static_cast<const Item *>(args.in);
    const bool is_aligned = reinterpret_cast<uintptr_t>(items) % vector_bytes == 0;
    const I64 tiled_items = args.count - I64(U64(args.count) % tile_items);
    auto partial = Partial<Fold>::none();
    // The first tile travels to the L2 cache while the kernel before this one ends. That cache is
    // coherent, so the loads below still see everything that kernel wrote.
    const I64 first_line = (first_tile(blockIdx.x) * tile_items) + (lane() * Items::size);
    if (first_line < tiled_items)
        prefetch(items + first_line);
    wait_for_earlier_work();
    wait_for_turn(args.scratch);
    const I64 tile = first_tile(block_number(args.scratch));

#pragma unroll 1
    for (I64 first = (tile * tile_items) + (lane() * Items::vector_items); first < tiled_items;
         first += tile_step() * tile_items) {
        const auto index_of = [&](U32 i) {
            return first + ((i / Items::vector_items * Items::vector_items * warp_threads) +
                            (i % Items::vector_items));
        };
        const Items batch = Items::load(reinterpret_cast<const char *>(items + first),
                                        vector_bytes * warp_threads, is_aligned);
        if constexpr (!is_integer<V>) {
            V values[Items::size];
            batch.unpack(values);
            if (args.skip_nan && has_nan(values)) {
#pragma unroll 1
                for (int i = 0; i < Items::size; i++)
                    partial.add_item(convert<V>(items[index_of(i)]), index_of(i), true);
                continue;
            }
        }
        partial = partial + Partial<Fold>{state_of<Fold>(batch, index_of), Items::size};
    }

    // Less than a tile is left. It goes to the last block, which has the fewest tiles.
    if (block_number(args.scratch) == gridDim.x - 1) {
#pragma unroll 1
        for (I64 index = tiled_items + threadIdx.x; index < args.count; index += SP_BLOCK_THREADS)
            partial.add_item(convert<V>(items[index]), index, args.skip_nan);
    }
    finish_grid(partial, args);
}

// The byte offsets and C-order indices of a thread's N items, which are a warp apart in the walk.
template <int N>
SP_INLINE void locate(const sp_walk &walk, I64 first, I64 last, I64 (&offsets)[N], I64 (&indices)[N]) {
    I64 rest[N];
    SP_UNROLL
    for (int i = 0; i < N; i++) {
        rest[i] = min(first + (i * warp_threads), last);
        offsets[i] = indices[i] = 0;
    }
    const auto advance = [&](int i, const sp_dim &dim, I64 steps) {
        offsets[i] += steps * dim.stride;
        indices[i] += steps * dim.index_stride;
    };
#pragma unroll 1
    for (int d = 0; d < walk.ndim - 1; d++) {
        SP_UNROLL
        for (int i = 0; i < N; i++) {
            const I64 outer = I64(__umul64hi(U64(rest[i]) * 4, walk.multipliers[d]) >> walk.shifts[d]);
            advance(i, walk.dims[d], rest[i] - (outer * walk.dims[d].extent));
            rest[i] = outer;
        }
    }
    SP_UNROLL
    for (int i = 0; i < N; i++)
        advance(i, walk.dims[walk.ndim - 1], rest[i]);
}

// Any strides and any item type, converted to the widest value type as it is loaded.
template <class Fold>
SP_INLINE void reduce_general(const sp_whole_args &args, const sp_walk &walk) {
    using V = typename Fold::Value;
    constexpr int size =
        SP_GENERAL_BATCH_ITEMS / (sizeof(V) > 8 || uses_index<Fold> ? 2 : 1); // to fit the registers
    constexpr int tile_items = size * warp_threads;
    auto partial = Partial<Fold>::none();
    wait_for_earlier_work();
    wait_for_turn(args.scratch);
    const I64 tile = first_tile(block_number(args.scratch));

#pragma unroll 1
    for (I64 first = (tile * tile_items) + lane(); first < args.count; first += tile_step() * tile_items) {
        I64 offsets[size];
        I64 indices[size];
        V values[size];
        locate(walk, first, args.count - 1, offsets, indices);
        const auto *in = static_cast<const char *>(args.in);
        if constexpr (is_custom_item<V>) {
            SP_UNROLL
            for (int i = 0; i < size; i++)
                values[i] = V::load(in + offsets[i]);
        } else {
            with_item_type<V>(sp_type(args.item), [&](auto item) {
                SP_UNROLL
                for (int i = 0; i < size; i++)
                    values[i] = convert<V>(*reinterpret_cast<const decltype(item) *>(in + offsets[i]));
            });
        }

        const int valid = int(min((args.count - first + warp_threads - 1) / warp_threads, I64(size)));
        // In a transposed walk the indices do not rise, as a batch's must.
        if (valid == size && !uses_index<Fold> && !(args.skip_nan && has_nan(values))) {
            partial = partial + Partial<Fold>{Fold::of(values, [](int) { return 0; }), size};
            continue;
        }
#pragma unroll(uses_index<Fold> ? size : 1)
        for (int done = 0; done < valid; done++) {
            partial.add_item(values[0], indices[0], args.skip_nan);
            // Registers cannot be indexed, so the items move up instead.
            SP_UNROLL
            for (int i = 1; i < size; i++) {
                values[i - 1] = values[i];
                indices[i - 1] = indices[i];
            }
        }
    }
    finish_grid(partial, args);
}

} // namespace SP_TARGET

#endif
