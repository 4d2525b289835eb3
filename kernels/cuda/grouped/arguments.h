/* The arguments of the kernels for axes, segments and lists. C and CUDA.
 * They travel with the launch, which takes 4 KiB at most. */
#ifndef SP_KERNELS_CUDA_GROUPED_ARGUMENTS_H
#define SP_KERNELS_CUDA_GROUPED_ARGUMENTS_H

#include "kernels/cuda/grouped/fault.h"
#include "kernels/cuda/grouped/tiling.h"
#include "kernels/custom.h"

enum {
    /* The kept and the reduced dimensions, either of which may be padded to one, and one more for the
     * dimension that is cut into batches. */
    SP_MOST_DIGITS = STREAMPOL_MAX_DIMS + 2,
    SP_MOST_OUTPUT_STRIDES = 64,
    SP_MOST_BATCH_ITEMS = 16,
    /* In a bundle of integer folds: the product in float64, for a float output. */
    SP_MEMBER_FLOAT_PROD = SP_FOLD_COUNT
};

/* A bound on the size of one partial result. The kernels assert it. */
#define SP_PLAIN_PARTIAL_BYTES 48
#define SP_EXACT_PARTIAL_BYTES(value) ((value) == SP_TYPE_C128 ? 560 : (value) == SP_TYPE_F64 ? 288 : 64)
#define SP_GROUPED_PARTIAL_BYTES(fold, value)                  \
    ((fold) == SP_FOLD_Exact   ? SP_EXACT_PARTIAL_BYTES(value) \
     : (fold) == SP_FOLD_All   ? 288                           \
     : (fold) == SP_FOLD_Stats ? 96                            \
                               : SP_PLAIN_PARTIAL_BYTES)
/* The general bundle needs twice the registers. */
#define SP_GROUPED_BLOCKS_PER_MULTIPROCESSOR(fold) ((fold) == SP_FOLD_All ? 1 : SP_BLOCKS_PER_MULTIPROCESSOR)

/* Results and batches are numbered, and one digit of such a number counts steps along a dimension. */
typedef struct sp_digit {
    int64_t extent, stride, index_stride;
    uint64_t multiplier; /* with `shift`, divides by the extent as in sp_walk */
    int32_t shift;
    int32_t position_stride; /* along the dimension that is cut into batches */
} sp_digit;

/* An array as batches. The items of one lie `interleave` steps apart, along a dimension of `extent`. */
typedef struct sp_source {
    const void *in;
    int64_t extent;
    int64_t stride, index_stride;     /* from an item of a batch to the next */
    int64_t first_batch, first_index; /* in a list */
    uint32_t first_digit;
    uint16_t interleave;
    uint8_t num_digits;
    uint8_t item; /* an sp_type */
} sp_source;

typedef struct sp_target {
    sp_finish finish;
    int64_t group_stride;
    int32_t first_stride; /* of `strides`, which has one for each kept digit */
    int32_t member;       /* an sp_fold, or SP_MEMBER_FLOAT_PROD */
} sp_target;

/* Where the workers that share a result merge their parts. See merge.cuh. */
typedef struct sp_merge_nodes {
    uint32_t *tickets; /* zero at the launch */
    uint64_t *words;
    int64_t width; /* the nodes on one boundary between two workers */
    int64_t nodes;
} sp_merge_nodes;

/* The first argument of every such kernel. */
typedef struct sp_grouped_args {
    sp_source source;
    sp_merge_nodes merge;
    sp_fault_line fault; /* in a call that checks labels or indices */
    int64_t kept_count;
    int32_t num_kept_digits; /* the first of `digits` */
    int32_t columns, lanes;
    int32_t num_targets;
    uint32_t members; /* bit i: some target's member is i */
    bool skip_nan;
    sp_digit digits[SP_MOST_DIGITS];
    union {
        sp_target targets[STREAMPOL_MAX_OPS];
        struct { /* a custom op has one target, and the launch has no other room */
            sp_target target;
            sp_custom_values values;
        } custom;
    };
    int64_t strides[SP_MOST_OUTPUT_STRIDES];
} sp_grouped_args;

typedef struct sp_tiles_args {
    int64_t tiles, batches;
    /* Where a thread's batches are evenly spaced: how many it has, or else one more, and what each adds to
     * its address, index and position. Otherwise 1. */
    int32_t even_steps;
    sp_dim step;
    /* A list, in place of `source`. */
    const sp_source *parts;
    const sp_digit *part_digits;
    int64_t num_parts;
} sp_tiles_args;

/* The kept digits number the tiles of packed rows, and the lanes' shares of packed columns. */
typedef struct sp_packed_args {
    int64_t tiles, shares;
    bool are_rows;
    /* Sending for the next tile costs the memory a tenth of its speed, so it pays only for slow tiles. */
    bool prefetches;
    /* A step of this digit is `pitch` steps along its dimension, up to `last_start`. A round is
     * `round_steps`. */
    int32_t round_digit, pitch;
    int64_t last_start, round_steps;
    int64_t row_results;                  /* for rows: the extent of that dimension */
    int64_t offsets[SP_MOST_BATCH_ITEMS]; /* for columns: the bytes from a lane's first slot to each */
    int32_t items, items_per_lane, rounds;
    /* Distances in the stage, which has a gap after every 32 items if `slot_pitch` is 33. */
    int32_t lane_pitch, slot_pitch, round_pitch;
} sp_packed_args;

/* A row, in its place in the order of the keys. */
typedef struct sp_keyed_row {
    uint32_t row, key;
} __attribute__((aligned(8))) sp_keyed_row;

typedef struct sp_pieces_args {
    sp_labels offsets;
    int64_t segments;
    const sp_keyed_row *order; /* NULL, or the rows that the offsets count */
    int64_t column_tiles, workers;
    const int64_t *shifts; /* by bounds: from the rows that the offsets count to each segment's own */
} sp_pieces_args;

/* See custom/bounds.cuh. */
typedef struct sp_bounds_args {
    int64_t segments, block_segments, rows;
    int64_t *totals;           /* of each block */
    int64_t *offsets, *shifts; /* NULL in the launch that only adds up the totals */
} sp_bounds_args;

enum { SP_UPLOAD_WORDS = 504 };

/* Carries part of a table to the GPU. Unlike a copy, it needs no host memory after the call or in a graph. */
typedef struct sp_upload_args {
    uint64_t *to;
    uint64_t words[SP_UPLOAD_WORDS];
} sp_upload_args;

#endif
