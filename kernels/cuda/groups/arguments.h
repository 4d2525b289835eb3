/* The arguments of the kernels that keep a sort of keys, and that number ids. C and CUDA. */
#ifndef SP_KERNELS_CUDA_GROUPS_ARGUMENTS_H
#define SP_KERNELS_CUDA_GROUPS_ARGUMENTS_H

#include "kernels/cuda/grouped/arguments.h"

typedef struct sp_keep_args {
    sp_sorting to;
    int64_t *counts;
    const uint32_t *offsets, *order; /* as the sort has left them */
    const uint32_t *fault_word;
    int64_t rows, groups;
} sp_keep_args;

enum { SP_IDS_IN_FLIGHT = 4 };

/* A word is an id plus `bias`, so that words rise as ids do and have no more bytes. */
typedef struct sp_id_slot {
    uint64_t word; /* 0 where the slot is free. The slot after the last is that of the word 0, and gets 1. */
    int64_t number;
} sp_id_slot;

typedef struct sp_ids_args {
    sp_labels ids;
    int64_t rows;
    uint64_t bias;
    sp_id_slot *slots; /* 2^slot_bits + 1; zero at the first launch */
    uint64_t *count;   /* of the distinct words; zero too. Past `most` the launch gives up. */
    uint64_t *words;   /* room for `most`; sorted before they are numbered */
    uint64_t most;
    int64_t *keys;
    int32_t slot_bits;
} sp_ids_args;

#endif
