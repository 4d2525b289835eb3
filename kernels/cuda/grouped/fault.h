/* How a kernel tells the host about a bad offset, key or index. C and CUDA. */
#ifndef SP_KERNELS_CUDA_GROUPED_FAULT_H
#define SP_KERNELS_CUDA_GROUPED_FAULT_H

#include <stdbool.h>
#include <stdint.h>

typedef enum sp_fault_kind {
    SP_FAULT_OFFSET_OUTSIDE,
    SP_FAULT_OFFSET_DECREASES,
    SP_FAULT_KEY,
    SP_FAULT_BOUND,
    SP_FAULT_INDEX, /* of a custom op's iterator */
    SP_FAULT_ROW,   /* in the option `index` */
    SP_FAULT_SORTED_KEYS
} sp_fault_kind;

/* In pinned host memory. */
typedef struct sp_fault {
    int64_t position, value;
    int64_t bound; /* the number of rows, keys or values, or the offset before */
    int16_t kind;
    int16_t is_unsigned;
    uint32_t is_set; /* written last, and cleared by the host */
} sp_fault;

#define SP_FAULT_FOUND 0x80000000U

typedef struct sp_fault_line {
    /* On the GPU, and zero at the call's first launch. The one thread that reports sets SP_FAULT_FOUND. The
     * other bits count the blocks that are done with the results: see spoil.cuh. */
    uint32_t *word;
    sp_fault *fault;      /* NULL where earlier launches of the call have read the same labels */
    bool has_sorted_keys; /* the offsets are theirs, and are bad only if a key was */
} sp_fault_line;

#endif
