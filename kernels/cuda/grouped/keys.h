/* The arguments of the kernels that sort keys and that reduce by keys with no sort. C and CUDA. */
#ifndef SP_KERNELS_CUDA_GROUPED_KEYS_H
#define SP_KERNELS_CUDA_GROUPED_KEYS_H

#include "kernels/cuda/grouped/arguments.h"
#include "kernels/exact/words.h"

typedef struct sp_keys {
    sp_labels labels;
    int64_t rows, groups;
    sp_fault_line fault;
} sp_keys;

enum { SP_CHECKED_BY_A_THREAD = 8 };

enum {
    /* Each thread keeps the counts of two digits. */
    SP_SORT_MOST_DIGIT_BITS = 10,
    SP_SORT_MOST_DIGITS = 1 << SP_SORT_MOST_DIGIT_BITS,
    /* Every GPU has this much for a block. */
    SP_SORT_SHARED_BYTES = 61 << 10
};

/* A tile's keys and payloads fill the shared memory. */
#define SP_SORT_THREAD_ROWS(payload_bytes) ((payload_bytes) <= 4 ? 14 : 9)

/* One pass of the sort. Rows that are left out get the key `keys.groups`. */
typedef struct sp_sort_args {
    sp_keys keys;
    const void *payloads; /* NULL: each is the number of its row */
    int64_t payload_stride;
    uint32_t *sorted_keys; /* NULL if this is the only pass */
    void *sorted_payloads;
    /* For each digit, the rows in earlier tiles of the same run, and in earlier runs. One more row of the
     * latter has those with a lower digit. */
    uint32_t *in_tiles, *in_runs;
    uint32_t *ticket;  /* zero at the first launch */
    uint32_t *offsets; /* `keys.groups` + 1 */
    int32_t runs, run_tiles;
    int32_t payload_bytes;
    int32_t shift, digit_bits;
} sp_sort_args;

enum {
    SP_BINS_THREADS = 1024,
    SP_BINS_THREAD_ROWS = 8,
    SP_BINS_SLOT_BYTES = 12,
    SP_BINS_MOST_COLUMNS = 4,
    /* A table has a row of bins for each tally of kernels/exact/words.h, and then its planes. */
    SP_BINS_TALLIES = SP_EXACT_TALLIES,
    /* In place of that flag it counts the items that are -0.0, which are rare. */
    SP_BINS_MINUS_ZEROS = SP_EXACT_PLUS_ZERO,
    /* Plane p counts units of 2^(8 p), from the same origin as the limbs. */
    SP_PLANE_BITS = 8,
    SP_PLANES_IN_LIMB = SP_EXACT_DIGIT_BITS / SP_PLANE_BITS,
    SP_UNIT_PLANE = SP_EXACT_UNIT_LIMB * SP_PLANES_IN_LIMB
};

/* No term is over 2^31, so even half as many rows again cannot overflow a bin. More rows take more tables. */
#define SP_ROWS_IN_TABLE (INT64_C(1) << 31)
#define SP_MOST_TABLES 32

typedef struct sp_planes {
    int32_t first, count;
} sp_planes;

/* Those that the items reach, by the type that they are loaded as. */
static inline sp_planes sp_planes_of(sp_type value) {
    const sp_planes of_float32 = {SP_UNIT_PLANE - 19, 33};
    const sp_planes of_float64 = {SP_UNIT_PLANE - 135, 261};
    const sp_planes of_integers = {SP_UNIT_PLANE, 9};
    if (value == SP_TYPE_F32)
        return of_float32;
    return value == SP_TYPE_F64 ? of_float64 : of_integers;
}

typedef struct sp_bins_args {
    sp_keys keys;
    int64_t *tables; /* table by table, and column by column within one; zero at the first launch */
    int64_t table_bins;
    int64_t block_rows;
    int32_t num_tables;
    sp_planes planes;
    /* The cache in shared memory: a power of two of slots, and 2^copy_bits copies of each bin. */
    int32_t slots, copy_bits, plane_pitch;
    bool counts_rows, is_exact;
    bool is_alone; /* one block clears the table, fills it and writes the results */
} sp_bins_args;

typedef struct sp_extremes_args {
    sp_keys keys;
    uint64_t *tables; /* two words for each key, column by column; zero at the first launch */
    int64_t block_rows;
    bool is_shared;
} sp_extremes_args;

#endif
