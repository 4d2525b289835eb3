/* What the CUDA back end and its kernels agree on: arguments, scratch memory and the shape of a launch. */
#ifndef SP_KERNELS_CUDA_LAUNCH_H
#define SP_KERNELS_CUDA_LAUNCH_H

#include "kernels/reduction.h"

enum {
    /* 1024 threads with 64 bytes each in flight cover the memory's latency twice over, fit on every
     * architecture, and leave a thread 64 registers. */
    SP_BLOCK_THREADS = 512,
    SP_BLOCKS_PER_MULTIPROCESSOR = 2,
    SP_BATCH_BYTES = 64,
    SP_GENERAL_BATCH_ITEMS = 8,
    /* The exact kernels have smaller blocks, whose shared memory needs no opting in. */
    SP_EXACT_BLOCK_THREADS = 256,
    SP_EXACT_BLOCKS_PER_MULTIPROCESSOR = 4,
    /* One stream's room: its blocks' partial results, then an exact state, which is zero between launches. */
    SP_SCRATCH_BYTES = 16384,
    SP_SCRATCH_PARTIAL_BYTES = SP_SCRATCH_BYTES - 640
};

/* A bound on the size of one block's partial result. The kernels assert it. */
#define SP_PARTIAL_BYTES(fold, value) ((fold) != SP_FOLD_Moments ? 40 : 48 + 40 * ((value) >= SP_TYPE_C64))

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
    sp_scratch scratch;
    sp_finish finish;
    uint8_t item; /* an sp_type */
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
