// Keeps a sort of keys in the caller's arrays, and numbers ids.
//
// Ids mostly have few distinct values. So they go through a hash table that stays in the L2 cache, and only
// the distinct ones are sorted.
#include "kernels/cuda/grouped/labels.cuh"
#include "kernels/cuda/groups/arguments.h"
#include "kernels/spoil.h"

namespace SP_TARGET {

#define SP_KERNEL extern "C" __global__ void __launch_bounds__(SP_BLOCK_THREADS)

SP_INLINE I64 thread_in_grid() {
    return (I64(blockIdx.x) * SP_BLOCK_THREADS) + threadIdx.x;
}

// There is a thread for each row and for each offset.
SP_KERNEL sp_keep_sort(const __grid_constant__ sp_keep_args args) {
    const I64 i = thread_in_grid();
    const bool has_bad_key = *args.fault_word != 0;
    U32 *offsets = static_cast<U32 *>(args.to.sorted);
    if (i < args.rows)
        offsets[args.groups + 2 + i] = args.order[i];
    if (i <= args.groups)
        offsets[i] = i == 0 && has_bad_key ? ~0U : args.offsets[i];
    if (i >= args.groups)
        return;
    const I64 count = args.offsets[i + 1] - args.offsets[i];
    args.counts[i] = count;
    if (has_bad_key)
        sp_spoil_value(args.counts + i, SP_TYPE_I64, sizeof count);
    if (!args.to.ids)
        return;
    I64 id[] = {args.to.row_ids.first ? 0 : i};
    if (args.to.row_ids.first && count > 0)
        id[0] = load_label(args.to.row_ids, args.order[args.offsets[i]]);
    sp_store_fill(static_cast<char *>(args.to.ids) + (i * args.to.id_size), args.to.id_size, id);
}

struct IdTable {
    const sp_ids_args &args;

    SP_INLINE U64 home_of(U64 word) const {
        constexpr U64 golden = 0x9e3779b97f4a7c15;
        const U64 mixed = word * golden;
        return word == 0 ? U64(1) << args.slot_bits
                         : (mixed ^ (mixed >> 32)) * golden >> (64 - args.slot_bits);
    }
    SP_INLINE U64 after(U64 slot) const { return (slot + 1) & ((U64(1) << args.slot_bits) - 1); }
    SP_INLINE static U64 mark_of(U64 word) { return word == 0 ? 1 : word; }
    SP_INLINE sp_id_slot read(U64 slot) const {
        const ulonglong2 both = __ldcg(reinterpret_cast<const ulonglong2 *>(args.slots + slot));
        return {both.x, I64(both.y)};
    }

    // `held` is what the word's home had. False if the table is too full.
    SP_INLINE bool insert(U64 word, U64 held) const {
        using Atom = unsigned long long;
        for (U64 slot = home_of(word); held != mark_of(word); slot = after(slot), held = read(slot).word) {
            if (held != 0)
                continue;
            if (__ldcg(args.count) > args.most)
                return false;
            held = atomicCAS(reinterpret_cast<Atom *>(&args.slots[slot].word), 0, mark_of(word));
            const U64 place = held == 0 ? atomicAdd(reinterpret_cast<Atom *>(args.count), 1) : args.most;
            if (place < args.most)
                args.words[place] = word;
            if (held == 0 || held == mark_of(word))
                break;
        }
        return true;
    }

    // The slot of a word that is there, from its home on. A free one ends the search for any other.
    SP_INLINE U64 find(U64 word, sp_id_slot &held) const {
        U64 slot = home_of(word);
        while (held.word != mark_of(word) && held.word != 0) {
            slot = after(slot);
            held = read(slot);
        }
        return slot;
    }

    // Calls visit(row, word, what its home has) for this thread's rows, until that is false.
    template <class Visit>
    SP_INLINE void for_each_row(Visit visit) const {
        constexpr int size = SP_IDS_IN_FLIGHT;
#pragma unroll 1
        for (I64 first = (I64(blockIdx.x) * SP_BLOCK_THREADS * size) + threadIdx.x; first < args.rows;
             first += I64(gridDim.x) * SP_BLOCK_THREADS * size) {
            const int count = items_within<size>(args.rows - first, SP_BLOCK_THREADS);
            I64 ids[size];
            sp_id_slot homes[size];
            load_labels(args.ids, first, SP_BLOCK_THREADS, count, ids);
            SP_UNROLL
            for (int i = 0; i < size; i++)
                homes[i] = read(home_of(U64(ids[i]) + args.bias));
            SP_UNROLL
            for (int i = 0; i < size; i++)
                if (i < count && !visit(first + (i * SP_BLOCK_THREADS), U64(ids[i]) + args.bias, homes[i]))
                    return;
        }
    }
};

SP_KERNEL sp_ids_collect(const __grid_constant__ sp_ids_args args) {
    const IdTable table = {args};
    table.for_each_row([&](I64 /*row*/, U64 word, sp_id_slot home) { return table.insert(word, home.word); });
}

SP_KERNEL sp_ids_number(const __grid_constant__ sp_ids_args args) {
    const IdTable table = {args};
    const I64 number = thread_in_grid();
    if (U64(number) >= *args.count)
        return;
    sp_id_slot home = table.read(table.home_of(args.words[number]));
    args.slots[table.find(args.words[number], home)].number = number;
}

SP_KERNEL sp_ids_replace(const __grid_constant__ sp_ids_args args) {
    const IdTable table = {args};
    table.for_each_row([&](I64 row, U64 word, sp_id_slot held) {
        table.find(word, held);
        args.keys[row] = held.number;
        return true;
    });
}

} // namespace SP_TARGET
