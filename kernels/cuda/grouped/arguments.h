/* The arguments of the kernels for axes, segments and lists. C and CUDA.
 * They travel with the launch, which takes 4 KiB at most. */
#ifndef SP_KERNELS_CUDA_GROUPED_ARGUMENTS_H
#define SP_KERNELS_CUDA_GROUPED_ARGUMENTS_H

#include "kernels/cuda/grouped/fault.h"
#include "kernels/cuda/grouped/tiling.h"
#include "kernels/custom.h"

enum {
    /* The kept and the reduced dimensions, either of which may be padded to one. */
    SP_MOST_DIGITS = STREAMPOL_MAX_DIMS + 1,
    SP_MOST_OUTPUT_STRIDES = 64,
    /* The same, where `where` or the weights need a stride for each. */
    SP_MOST_OPERAND_DIGITS = 12
};

/* A bound on the size of one partial result of an exact sum. The kernels assert it. */
#define SP_EXACT_PARTIAL_BYTES(value) ((value) == SP_TYPE_C128 ? 560 : (value) == SP_TYPE_F64 ? 288 : 64)
#define SP_PRODUCTS_PARTIAL_BYTES(value) ((value) == SP_TYPE_F64 ? 832 : 168)

/* Results and leaves are numbered, and one digit of such a number counts steps along a dimension. */
typedef struct sp_digit {
    int64_t extent, stride, index_stride;
    uint64_t multiplier; /* with `shift`, divides by the extent as in sp_walk */
    int64_t shift;
} sp_digit;

/* An array as runs of `extent` items, which are cut into leaves. */
typedef struct sp_source {
    const void *in;
    int64_t extent;
    int64_t stride, index_stride;            /* along a run */
    int64_t first_leaf, leaves, first_index; /* in a list */
    uint32_t first_digit;
    uint8_t num_digits;
    uint8_t leaf_digit; /* it counts the leaves of a run, and the others the runs */
    uint8_t item;       /* an sp_type */
} sp_source;

typedef struct sp_target {
    sp_finish finish;
    int64_t group_stride;
    int64_t first_stride; /* of `strides`, which has one for each kept digit, and then any fill */
} sp_target;

/* One fold over the items, for the targets from `first_target` up to `end_target`. */
typedef struct sp_pass {
    uint8_t fold; /* an sp_fold */
    uint8_t first_target, end_target;
    uint8_t first_word;       /* in a thread's stack */
    uint16_t first_node_word; /* among the words of a node */
    uint16_t number;
} sp_pass;

/* Where the workers that share a result merge their parts. See merge.cuh. */
typedef struct sp_merge_nodes {
    uint32_t *tickets; /* `nodes` for each pass; zero at the launch */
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
    int32_t num_targets, num_passes;
    int32_t level_words; /* in a thread's stack, from a pass's state at one level to that at the next */
    uint8_t twin_item;   /* the sp_type of each half of an item, in a kernel for twins */
    bool skip_nan;
    bool has_where;
    bool starts_from_zero; /* an exact kernel stands in for an ordinary sum, which is never -0.0 */
    sp_pass passes[SP_FOLD_COUNT];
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

typedef struct sp_operand {
    const void *first;                       /* NULL where the call has none */
    int64_t stride;                          /* along a run */
    int64_t strides[SP_MOST_OPERAND_DIGITS]; /* for each of the call's digits */
} sp_operand;

/* See load/operands.cuh. */
typedef struct sp_operands {
    sp_operand where, weights;
    sp_labels index;
    int64_t source_rows;
    uint8_t weight_type; /* an sp_type */
    bool are_loaded;     /* also for float8 items alone */
} sp_operands;

typedef struct sp_tiles_args {
    sp_operands operands;
    int64_t leaves; /* of each result */
    /* A team has 2^lane_bits lanes, and takes a chunk of 2^levels steps. */
    int32_t lane_bits, levels;
    int32_t parts_in_block, splits; /* the warps of a block, and the blocks, that share a result */
    int32_t part_threads, tile_results;
    uint32_t part_multiplier; /* a warp's part is its number times this, over 256 */
    bool is_one_run, is_short;
    /* A list, in place of `source`. It ends with an entry that has only `first_leaf`. */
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
    int64_t row_results;                 /* for rows: the extent of that dimension */
    int64_t offsets[SP_MOST_LEAF_ITEMS]; /* for columns: the bytes from a lane's first slot to each */
    int32_t items, rounds;
    int32_t group_at[SP_LEAF_GROUPS]; /* in the stage, from a leaf's first group */
    /* Distances in the stage, which has a gap after every 32 items if `slot_pitch` is 33. */
    int32_t lane_pitch, slot_pitch, round_pitch;
} sp_packed_args;

typedef struct sp_pieces_args {
    sp_operands operands;
    sp_labels offsets;
    int64_t segments;
    const uint32_t *order; /* NULL, or the rows that the offsets count */
    int64_t column_tiles, workers;
    /* A segment of more than 2^chunk_bits rows is cut into chunks of that many, or of a multiple where they
     * would have more than `most_boundaries` between them. */
    int64_t chunk_bits, most_boundaries;
    const int64_t *shifts; /* by bounds: from the rows that the offsets count to each segment's own */
    /* NULL, or a flag for each segment that rows.cu has left to an exact kernel, and then one for any. */
    uint8_t *left_over;
} sp_pieces_args;

enum {
    SP_ROWS_LANE_COLUMNS = 4,
    /* Warps end at different times, and a large block would wait for its last. */
    SP_ROWS_THREADS = 64,
    SP_ROWS_BLOCKS = 10,
    SP_ROWS_NARROW_BLOCKS = 16, /* for 16-bit items, which take fewer registers */
    SP_ROWS_PARTIAL_BYTES = 72,
    SP_ROWS_LEAST_LANE_BITS = 2,
    SP_ROWS_LOOKED_UP_BY_A_THREAD = 4,
    /* A position and a segment together fit an int. */
    SP_ROWS_MOST = 1 << 29
};

typedef struct __attribute__((aligned(8))) sp_row_slot {
    uint32_t row;
    float weight;
} sp_row_slot;

/* See rows.cu. */
typedef struct sp_rows_args {
    sp_row_slot *slots; /* for each head, and each position that the offsets count */
    int32_t *offsets;
    int32_t *first_segments; /* for each window: the last that starts by its start */
    uint8_t *left_over;      /* as in sp_pieces_args */
    int64_t head_stride;     /* in the input */
    int32_t heads, width;    /* a head is `width` adjacent columns that share a weight */
    int32_t segments, windows, tile_blocks;
    int32_t lane_bits, chunk_bits;
    int32_t vector_bytes; /* to which every row is aligned */
} sp_rows_args;

/* See row_slots.cu. */
typedef struct sp_row_slots_args {
    sp_rows_args to; /* with no windows, it gets only the slots */
    sp_labels offsets, index;
    const uint32_t *order;    /* NULL, or the rows that the offsets count */
    const sp_row_slot *pairs; /* NULL, or the slots by row, in place of the index and the weights */
    const void *weights;      /* or NULL */
    int64_t weight_stride, rows, source_rows;
    int64_t weight_outer_stride; /* from head to head, or where the offsets have no array, between segments */
    sp_type weight_type;
    sp_fault_line fault;
} sp_row_slots_args;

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
