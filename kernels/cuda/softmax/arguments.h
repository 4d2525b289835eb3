/* The arguments of the kernels for softmax. C and CUDA. */
#ifndef SP_KERNELS_CUDA_SOFTMAX_ARGUMENTS_H
#define SP_KERNELS_CUDA_SOFTMAX_ARGUMENTS_H

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/shares.h"

enum { SP_STRIP_ITEMS = 4, SP_SOFTMAX_BLOCKS = 4 };

typedef struct sp_shares_args {
    sp_shares shares;
    sp_digit digits[STREAMPOL_MAX_DIMS]; /* for its dimensions, of which the first counts strips */
    int64_t strips;
    const uint32_t *fault_word; /* NULL with no labels */
    int32_t rounds;             /* of each thread */
} sp_shares_args;

/* A row has 2^thread_bits threads, each with 2^levels leaves. */
typedef struct sp_softmax_args {
    int32_t thread_bits, levels;
} sp_softmax_args;

#endif
