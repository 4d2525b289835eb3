/* What the CUDA back end and its kernels agree on: arguments, scratch memory and the shape of a launch. */
#ifndef SP_KERNELS_CUDA_LAUNCH_H
#define SP_KERNELS_CUDA_LAUNCH_H

#include "kernels/cuda/leaves.h"

enum {
    /* 1024 threads with 64 bytes each in flight cover the memory's latency twice over, and leave a
     * thread 64 registers. */
    SP_BLOCK_THREADS = 512,
    SP_BLOCKS_PER_MULTIPROCESSOR = 2,
    SP_GENERAL_BATCH_ITEMS = 8,
    /* The exact kernels have smaller blocks, whose shared memory needs no opting in. */
    SP_EXACT_BLOCK_THREADS = 256,
    SP_EXACT_BLOCKS_PER_MULTIPROCESSOR = 4,
    /* One stream's room: its blocks' partial results, then an exact state, which is zero between launches. */
    SP_SCRATCH_BYTES = 65536,
    SP_SCRATCH_PARTIAL_BYTES = SP_SCRATCH_BYTES - 640,
    /* Of a kernel in ordered.cuh. With this many, the blocks' shares differ little. */
    SP_MOST_WHOLE_UNITS = 4 * SP_BLOCK_THREADS,
    SP_MOST_BLOCK_UNITS = 8
};

/* A bound on the size of a partial result: a state, and a count that may be padded to the state's alignment.
 */
#define SP_PARTIAL_BYTES(fold, value) (8 * (SP_STATE_WORDS(fold, value) + 1 + ((value) < SP_TYPE_F16)))

/* The most levels of a warp in ordered.cuh. A longer line goes to the kernel for axes. */
#define SP_WHOLE_LEVELS(fold, value) \
    (SP_STATE_WORDS(fold, value) > 4 ? (SP_STACK_WORDS / SP_STATE_WORDS(fold, value)) - 1 : 20)

static inline int sp_most_ordered_units(sp_fold fold, sp_type value) {
    const int room = SP_SCRATCH_PARTIAL_BYTES / SP_PARTIAL_BYTES(fold, value);
    return room < SP_MOST_WHOLE_UNITS ? room : SP_MOST_WHOLE_UNITS;
}

/* Zero when first allocated. */
typedef struct sp_scratch_counters {
    uint64_t finished; /* launches on a stream that are done with the slot */
    uint32_t ticket;   /* blocks that have written their partial result; it wraps to zero by itself */
    /* A graph's blocks that have started, and those whose turn is over. Equal while none runs. */
    uint32_t started, retired;
} sp_scratch_counters;

/* Addresses on the GPU. A launch of one block needs none. */
typedef struct sp_scratch {
    uint64_t counters, partials;
    bool counts_finish; /* a stream's slot */
    bool takes_turns;   /* a graph's slot, which all its instances and clones share */
} sp_scratch;

typedef struct sp_whole_args {
    const void *in;
    int64_t count;
    int64_t stride; /* of a line */
    sp_scratch scratch;
    sp_finish finish;
    uint32_t units; /* partial results: one for each block, or more in ordered.cuh */
    uint8_t item;   /* an sp_type */
    uint8_t levels; /* in ordered.cuh, a warp takes 2^levels steps */
    bool skip_nan;
} sp_whole_args;

/* An sp_layout, with each division by an inner extent turned into a multiplication:
 * n / extent is the high half of (4n * multiplier), shifted right by `shift`. */
typedef struct sp_walk {
    int32_t ndim;
    uint8_t shifts[STREAMPOL_MAX_DIMS];
    uint64_t multipliers[STREAMPOL_MAX_DIMS];
    sp_dim dims[STREAMPOL_MAX_DIMS];
} sp_walk;

#endif
