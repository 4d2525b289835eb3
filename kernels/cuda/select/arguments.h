/* The arguments of the kernels for medians and quantiles, and their scratch memory. C and CUDA. */
#ifndef SP_KERNELS_CUDA_SELECT_ARGUMENTS_H
#define SP_KERNELS_CUDA_SELECT_ARGUMENTS_H

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/select/selection.h"

enum {
    SP_SELECT_THREAD_BITS = 8,
    SP_SELECT_THREADS = 1 << SP_SELECT_THREAD_BITS,
    /* This leaves a thread 64 registers, and their shared memory leaves some for the L1 cache. */
    SP_SELECT_BLOCKS = 4,
    SP_SELECT_VECTOR_BYTES = 16, /* of keys */
    SP_SELECT_MOST_QUANTILES = 64,

    /* A thread sorts this much in its registers. */
    SP_LIST_BYTES = 128,

    /* A block's histograms have 2^13 bins in all. */
    SP_TABLE_BITS = 13,
    /* After each histogram. It puts the same bins of adjacent columns in different banks. */
    SP_HISTOGRAM_GAP = 2,
    SP_MOST_HISTOGRAM_COLUMNS = 16,
    SP_MOST_HISTOGRAM_QUANTILES = 8,
    /* Of a track and its tally in a sp_select_parts' state. The kernels assert it. */
    SP_TRACK_WORDS = 9
};

/* Some rows of one segment, for one block at a time. */
typedef struct sp_select_part {
    int64_t group, begin, end;
    uint32_t parts; /* of the segment */
    uint32_t state; /* numbers the segments that have several */
} sp_select_part;

/* Zero at the call's first launch. */
typedef struct sp_select_counters {
    uint64_t whole, parts, states, next_task;
    uint32_t fault_word;
} sp_select_counters;

/* The results that are too long for lists. A task is a part's rows in a tile of adjacent columns. */
typedef struct sp_select_parts {
    int64_t tiles, part_rows;
    int64_t parts; /* of each result, by axes */
    /* By offsets, the kernel for lists finds the segments for one block, and the parts of the others. */
    sp_select_counters *counters;
    sp_select_part *whole, *split;
    int64_t most_whole, most_split, most_states;
    /* For each tile of a result with several parts: a head of tracks, tallies and a ticket, and then bins.
     * Zero at first. */
    uint64_t *states;
    int64_t state_words, head_words, most_tracks;
} sp_select_parts;

typedef struct sp_select_args {
    sp_selection selection;
    const char *in, *where;
    int64_t rows, groups, source_rows;
    sp_labels offsets, index; /* `first` may be NULL */
    const uint32_t *order;    /* NULL, or the rows that the offsets count */
    sp_fault_line fault;
    sp_select_parts long_results;

    sp_type loaded_type; /* the signed integer of the items' size */
    /* Stands in for an item that is left out: by itself, and repeated to fill a word. */
    int64_t missing_item;
    uint64_t missing_items;

    bool has_segments;    /* by offsets or keys */
    bool is_spaced;       /* a result's items are one stride apart */
    bool are_adjacent;    /* and that is their size, and there is no mask */
    bool are_columns;     /* adjacent results are nearer than a result's items */
    bool has_vectors;     /* each result is a whole number of aligned vectors */
    bool finds_long_ones; /* this launch fills `long_results` */

    /* For lists. By axes each result has a team of 2^team_bits threads. */
    int32_t most_listed, block_results, team_bits;
    /* For histograms: the columns of a tile, and the bins in the first pass and in the others. */
    int32_t column_bits, first_bits, later_bits;
    int32_t pass, first_quantile, end_quantile;

    sp_digit places; /* its extent is the number of results in a group */
    int32_t num_kept_digits, num_reduced_digits;
    sp_digit digits[SP_MOST_DIGITS];
    int64_t where_strides[SP_MOST_DIGITS];
    int64_t group_stride, out_strides[STREAMPOL_MAX_DIMS];

    int32_t num_quantiles;
    sp_quantile quantiles[SP_SELECT_MOST_QUANTILES];
} sp_select_args;

#endif
