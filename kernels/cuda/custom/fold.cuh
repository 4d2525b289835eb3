// The fold of a custom op. It knows no identity, so its state says whether it holds a value yet.
//
// `Op` has the types Item and Output, which are Raw, and a Function or Absent for each of Combine, Transform,
// Load, Store and Bounds.
#ifndef SP_KERNELS_CUDA_CUSTOM_FOLD_CUH
#define SP_KERNELS_CUDA_CUSTOM_FOLD_CUH

#include "kernels/cuda/custom/calls.cuh"

namespace SP_TARGET {

// As much of sp_custom_values as the op uses.
struct CustomValues {
    U64 words[(SP_CONTEXT_AT(SP_VALUE_SIZE) + SP_CONTEXT_SIZE) / 8];
};

// The functions cannot reach a kernel's arguments, so each block copies these for them.
__shared__ __align__(16) CustomValues custom_values; // NOLINT(misc-definitions-in-headers)

SP_INLINE void share_custom_values(const uint64_t *words) {
    if (threadIdx.x < sizeof custom_values / 8)
        custom_values.words[threadIdx.x] = words[threadIdx.x];
    __syncthreads();
}

// NOLINTNEXTLINE(misc-definitions-in-headers): LTO-IR may call it too
extern "C" __device__ const void *streampol_custom_context() {
    return &custom_values.words[SP_CONTEXT_AT(SP_VALUE_SIZE) / 8];
}

template <class Function>
inline constexpr bool is_present = !is_same<Function, Absent>;

template <class Op>
struct Custom {
    using Value =
        Choose<is_present<typename Op::Load>, Position, typename Op::Item>; // as other folds name it
    using Result = Aligned<typename Op::Output>;
    struct State {
        Result result;
        U32 exists;
    };

    SP_INLINE static State identity() { return {}; }
    template <int N, class IndexOf>
    SP_INLINE static State of(const Value (&items)[N], IndexOf /*index_of*/) {
        if constexpr (is_large)
            return {fold_in_turn(items, N), 1};
        else
            return {fold_below<N, 0>(items, N), 1};
    }
    // A full batch has a copy with no branches, in which the loads of `load` overlap.
    template <int N>
    SP_INLINE static State of_first(const Value (&items)[N], int count) {
        if constexpr (is_large)
            return {fold_in_turn(items, count), 1};
        else
            return count == N ? of(items, Absent()) : State{fold_below<N, 0>(items, count), 1};
    }
    SP_INLINE static State merge(const State &a, const State &b) {
        if (!a.exists || !b.exists)
            return a.exists ? a : b;
        return {combine(a.result, b.result), 1};
    }
    SP_INLINE static void finish(State state, U64 /*count*/, const sp_finish &finish) {
        if (finish.has_init)
            state = merge({*reinterpret_cast<const Result *>(custom_values.words), 1}, state);
        write(state.result, finish);
    }
    SP_INLINE static void write(Result result, const sp_finish &finish) {
        if constexpr (is_present<typename Op::Store>) {
            auto room = bit_cast<Room<Result>>(result);
            Op::Store::sp_call(I64(reinterpret_cast<uintptr_t>(finish.out) - SP_FIRST_OUTPUT_POSITION),
                               AsPointer<Result>{&room});
        } else {
            *static_cast<typename Op::Output *>(finish.out) = bit_cast<typename Op::Output>(result);
        }
    }

private:
    // A tree of such values would not fit the registers, and the driver reserves what spills for every
    // thread.
    static constexpr bool is_large = sizeof(Result) > 64;
    SP_INLINE static Result combine(Result a, Result b) { return call<typename Op::Combine, Result>(a, b); }

    SP_INLINE static Result result_of(Value item) {
        if constexpr (is_present<typename Op::Load>) {
            Room<Result> room = {};
            Op::Load::sp_call(item.position, AsPointer<Result>{&room});
            return bit_cast<Result>(room);
        } else if constexpr (is_present<typename Op::Transform>) {
            return call<typename Op::Transform, Result>(bit_cast<Aligned<Value>>(item));
        } else if constexpr (is_same<typename Value::Type, typename Result::Type> &&
                             !is_same<typename Value::Type, B8>) {
            return bit_cast<Result>(item);
        } else {
            return bit_cast<Result>(cast<typename Result::Type>(bit_cast<typename Value::Type>(item)));
        }
    }

    template <int N>
    SP_INLINE static Result fold_in_turn(const Value (&items)[N], int count) {
        Result result = result_of(items[0]);
#pragma unroll 1
        for (int i = 1; i < count; i++)
            result = combine(result, result_of(items[i]));
        return result;
    }

    // The tree over those of Count items from First on that are below `count`, as First is.
    template <int Count, int First, int N>
    SP_INLINE static Result fold_below(const Value (&items)[N], int count) {
        if constexpr (Count == 1) {
            return result_of(items[First]);
        } else {
            constexpr int half = Count / 2;
            const Result left = fold_below<half, First>(items, count);
            return First + half < count ? combine(left, fold_below<half, First + half>(items, count)) : left;
        }
    }
};

} // namespace SP_TARGET

#endif
