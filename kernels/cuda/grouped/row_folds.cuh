// What a lane of rows.cu does with its four columns. Each fold gives the bits of the kernel for pieces, and
// has
//   State, merge(a, b)
//   Memory                               what the thread keeps for it
//   steps_of(rows)                       the batches of a segment, at least one
//   slots_at(call, at)                   the slots of a batch
//   add(batch, call, at, loader)         takes it; the whole warp calls it
//   take(call, at)                       the state of the chunk that ends with this batch; it starts anew
//   results(state, rows, finish, to)     false if it cannot tell what they round to
#ifndef SP_KERNELS_CUDA_GROUPED_ROW_FOLDS_CUH
#define SP_KERNELS_CUDA_GROUPED_ROW_FOLDS_CUH

#include "kernels/cuda/exact/pair.cuh"
#include "kernels/cuda/load/rows.cuh"
#include "kernels/cuda/tree.cuh"

namespace SP_TARGET {

struct RowsCall {
    const sp_grouped_args &args;
    const sp_rows_args &more;

    // Each layer of the grid takes one head.
    SP_INLINE const sp_row_slot *slots() const { return more.slots + (blockIdx.y * args.source.extent); }
    SP_INLINE int chunk_steps() const { return (1 << more.chunk_bits) / batch_rows; }
};

// A batch of a segment.
struct RowStep {
    int segment;     // -1 for none
    int begin, rows; // of the segment
    int step;
};

// Sums and means along the tree of docs/bits.md. A leaf's even slots are one subtree, and its odd ones the
// other. If a segment's rows fit one batch, they are a subtree too.
struct TreeRows {
    using Value = F32;
    static constexpr int size = lane_columns + 1; // the last is of the weights
    struct State {
        F64 sums[size];
    };
    using Memory = StackMemory<SP_ROWS_THREADS, 2 * size, (SP_MOST_GROUPED_LEVELS + 1) * size>;
    static constexpr bool may_leave_over = false;

    Memory &stack;
    F32 sums[size] = {}; // of the leaf so far

    SP_INLINE explicit TreeRows(Memory &memory) : stack(memory) {}

    SP_INLINE static State merge(State a, const State &b) {
        SP_UNROLL
        for (int i = 0; i < size; i++)
            a.sums[i] += b.sums[i];
        return a;
    }

    SP_INLINE static int steps_of(int rows) {
        return rows <= batch_rows ? 1 : 2 * int(U32(rows + leaf_rows - 1) / leaf_rows);
    }

    SP_INLINE static BatchSlots slots_at(const RowsCall &call, const RowStep &at) {
        const auto place = LeafPlace<leaf_rows>::of(at.step >> 1, at.rows);
        const int odd = at.step & 1;
        const int spread = at.rows > batch_rows;
        return BatchSlots::load(call.slots(), (place.count + spread - odd) >> spread, [&](int slot) {
            return at.begin + place.position_of((slot << spread) + odd);
        });
    }

    template <class Item>
    SP_INLINE void add(const RowBatch<Item> &batch, const RowsCall &call, const RowStep &at,
                       const RowLoader<Item> &loader) {
        F32 weights[batch_rows];
        SP_UNROLL
        for (int i = 0; i < batch_rows; i++)
            weights[i] = batch.slots.weight(i);
        SP_UNROLL
        for (int c = 0; c < size; c++) {
            const auto term = [&](int i) {
                return c < lane_columns ? batch.product(i, c, weights[i]) : weights[i];
            };
            sums[c] = (at.step & 1 ? sums[c] : 0) + halving<batch_rows>(term, Plus());
        }
        if (at.segment < 0 || (!(at.step & 1) && at.rows > batch_rows))
            return;
        State state = {};
        SP_UNROLL
        for (int c = 0; c < size; c++)
            state.sums[c] = sums[c];
        if (SP_RARELY(!isfinite(tree<size>([&](int c) { return sums[c]; }, Plus()))))
            state = sum_again(loader, call.slots() + at.begin, at.step >> 1, at.rows);
        int level = 0;
#pragma unroll 1
        for (const int leaf = leaf_in_chunk(call, at); (leaf >> level) & 1; level++)
            state = merge(stack.load<State>(level * size), state);
        stack.store(level * size, state);
    }

    SP_INLINE State take(const RowsCall &call, const RowStep &at) const {
        State state = {};
#pragma unroll 1
        for (int leaves = leaf_in_chunk(call, at) + 1; leaves != 0; leaves &= leaves - 1)
            state = merge(stack.load<State>((__ffs(leaves) - 1) * size), state);
        return state;
    }

    SP_INLINE static bool results(const State &state, int /*rows*/, const sp_finish &finish,
                                  F64 (&to)[lane_columns]) {
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++)
            to[c] = state.sums[c];
        if (finish.op == STREAMPOL_OP_MEAN) {
            SP_UNROLL
            for (F64 &result : to)
                result /= state.sums[lane_columns];
        }
        return true;
    }

private:
    SP_INLINE static int leaf_in_chunk(const RowsCall &call, const RowStep &at) {
        return (at.step & (call.chunk_steps() - 1)) >> 1;
    }

    // With the rule for a leaf that overflows.
    template <class Item>
    SP_OUTLINE static State sum_again(RowLoader<Item> loader, const sp_row_slot *slots, int leaf, int rows) {
        const auto place = LeafPlace<leaf_rows>::of(leaf, rows);
        State state = {};
#pragma unroll 1
        for (int c = 0; c < size; c++) {
            F32 terms[leaf_rows] = {};
#pragma unroll 1
            for (int i = 0; i < place.count; i++) {
                const sp_row_slot slot = slots[place.position_of(i)];
                const char *item = loader.start + (U64(slot.row) * loader.stride) + (c * sizeof(Item));
                const bool is_column = c * int(sizeof(Item)) < loader.bytes;
                terms[i] = (is_column ? value_of<F32, Item>(load_item<Item>(item)) : 1) * slot.weight;
            }
            state.sums[c] = total_of_batch<F32, leaf_rows, F32>([&](int i) { return terms[i]; }).sum;
        }
        return state;
    }
};

// For folds that any order serves. `Fold` has add_row(state, batch, row).
template <class Fold, class TheState>
struct RunningRows {
    using Value = F32;
    using State = TheState;
    struct Memory {};

    State state = Fold::identity();

    // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): the folds inherit it
    SP_INLINE explicit RunningRows(Memory & /*memory*/) {}

    SP_INLINE static int steps_of(int rows) { return max(int(U32(rows + batch_rows - 1) / batch_rows), 1); }

    SP_INLINE static BatchSlots slots_at(const RowsCall &call, const RowStep &at) {
        const int first = at.step * batch_rows;
        return BatchSlots::load(call.slots(), at.rows - first,
                                [&](int slot) { return at.begin + first + slot; });
    }

    template <class Item>
    SP_INLINE void add(const RowBatch<Item> &batch, const RowsCall & /*call*/, const RowStep & /*at*/,
                       const RowLoader<Item> & /*loader*/) {
        SP_UNROLL
        for (int i = 0; i < batch_rows; i++) {
            if (i == batch_rows / 2 && !__any_sync(~0U, batch.slots.count > i))
                break;
            Fold::add_row(state, batch, i);
        }
    }

    SP_INLINE State take(const RowsCall & /*call*/, const RowStep & /*at*/) {
        const State taken = state;
        state = Fold::identity();
        return taken;
    }
};

struct Bounds {
    F64 low[lane_columns], high[lane_columns];
};

// Sums and means by keys, which are rounded once. One float64 sum rounds down and one up. They are mostly
// equal, and nearly always round to one result.
struct BoundedRows : RunningRows<BoundedRows, Bounds> {
    using RunningRows::RunningRows;
    static constexpr bool may_leave_over = true;

    SP_INLINE static State identity() { return {}; }
    template <class Batch>
    SP_INLINE static void add_row(State &state, const Batch &batch, int row) {
        const F32 weight = batch.slots.weight(row);
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++) {
            const F64 term = batch.product(row, c, weight);
            state.low[c] = __dadd_rd(state.low[c], term);
            state.high[c] = __dadd_ru(state.high[c], term);
        }
    }
    SP_INLINE static State merge(State a, const State &b) {
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++) {
            a.low[c] = __dadd_rd(a.low[c], b.low[c]);
            a.high[c] = __dadd_ru(a.high[c], b.high[c]);
        }
        return a;
    }

    SP_INLINE static bool results(const State &state, int rows, const sp_finish &finish,
                                  F64 (&to)[lane_columns]) {
        const bool is_mean = finish.op == STREAMPOL_OP_MEAN;
        bool are_equal = true;
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++) {
            to[c] = state.high[c];
            are_equal &= state.low[c] == state.high[c];
        }
        if (is_mean) {
            const F64 share = 1 / F64(rows);
            SP_UNROLL
            for (F64 &result : to)
                result = quotient_of(result, rows, share);
        }
        bool are_known = true;
        if (SP_RARELY(!are_equal)) {
            SP_UNROLL
            for (int c = 0; c < lane_columns; c++)
                are_known &=
                    round_alike(state.low[c], state.high[c], is_mean ? rows : 1, sp_type(finish.out_type));
        }
        return are_known;
    }

private:
    // Rounded to odd. `share` is 1 / rows.
    SP_INLINE static F64 quotient_of(F64 sum, F64 rows, F64 share) {
        const F64 rough = sum * share;
        const F64 near = fma(fma(-rough, rows, sum), share, rough);
        return isfinite(rough) ? Pair{near, fma(-near, rows, sum)}.rounded_to_odd() : rough;
    }
    SP_OUTLINE static bool round_alike(F64 low, F64 high, F64 rows, sp_type type) {
        const F64 a = quotient_of(low, rows, 1 / rows);
        const F64 b = quotient_of(high, rows, 1 / rows);
        if (type == SP_TYPE_F32)
            return bit_cast<U32>(rounded_to<F32>(a)) == bit_cast<U32>(rounded_to<F32>(b));
        return round_to_16_bits(a, type == SP_TYPE_F16 ? 10 : 7) ==
               round_to_16_bits(b, type == SP_TYPE_F16 ? 10 : 7);
    }
};

struct Bests {
    F32 of[lane_columns];
};

template <bool Greatest>
struct ExtremeRows : RunningRows<ExtremeRows<Greatest>, Bests> {
    using RunningRows<ExtremeRows, Bests>::RunningRows;
    using Best = Order<Greatest>;
    static constexpr bool may_leave_over = false;

    SP_INLINE static Bests identity() {
        const F32 worst = Best::template worst<F32>();
        return {{worst, worst, worst, worst}};
    }
    template <class Batch>
    SP_INLINE static void add_row(Bests &state, const Batch &batch, int row) {
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++)
            state.of[c] = row < batch.slots.count ? Best()(state.of[c], batch.item(row, c)) : state.of[c];
    }
    SP_INLINE static Bests merge(Bests a, const Bests &b) {
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++)
            a.of[c] = Best()(a.of[c], b.of[c]);
        return a;
    }
    SP_INLINE static bool results(const Bests &state, int /*rows*/, const sp_finish & /*finish*/,
                                  F64 (&to)[lane_columns]) {
        SP_UNROLL
        for (int c = 0; c < lane_columns; c++)
            to[c] = state.of[c];
        return true;
    }
};

} // namespace SP_TARGET

#endif
