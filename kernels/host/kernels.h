/* What the host's kernels offer to C.
 *
 * A kernel turns a run of adjacent items into a fold's state, and is compiled for each SIMD target.
 * What is done with states is the same on every target, and is compiled once. */
#ifndef SP_KERNELS_HOST_KERNELS_H
#define SP_KERNELS_HOST_KERNELS_H

#include <stdalign.h>
#include <stddef.h>

#include "kernels/counts.h"
#include "kernels/host/exact/sums.h"
#include "kernels/reduction.h"
#include "kernels/select/order.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The longest run. Kernels count on it to keep their narrow sums from overflowing, and a run that needs
 * a second pass is still in the L2 cache. */
enum { SP_HOST_RUN_BYTES = 256 * 1024 };

/* Where a result's items may be cut into pieces, without a change to its bits. The pieces' states merge as a
 * binary tree, whose left subtrees have a power of two of them. */
typedef enum sp_cut {
    SP_CUT_ANYWHERE, /* the fold rounds nothing */
    SP_CUT_TREE,     /* into subtrees of docs/bits.md: SP_HOST_TREE_ITEMS times any power of two */
    SP_CUT_BLOCKS    /* into blocks of one size, which depends on the types alone */
} sp_cut;

enum {
    SP_HOST_TREE_ITEMS = 512,
    /* The longest block. It is long enough to pay for a kernel's start, and a few dozen stay in the cache. */
    SP_HOST_BLOCK_ITEMS = 4096,
    /* A block up to this long never goes to the kernel for runs, but to the batch kernels. */
    SP_HOST_SHORT_BLOCK_ITEMS = 32,
};

static inline sp_cut sp_cut_of(sp_fold fold, sp_type value) {
    switch (fold) {
    case SP_FOLD_Sum: return value < SP_TYPE_F16 ? SP_CUT_ANYWHERE : SP_CUT_TREE;
    case SP_FOLD_Prod:
    case SP_FOLD_Norm1:
        if (value >= SP_TYPE_C64)
            return SP_CUT_BLOCKS;
        return value < SP_TYPE_F16 ? SP_CUT_ANYWHERE : SP_CUT_TREE;
    case SP_FOLD_Min:
    case SP_FOLD_Max:
    case SP_FOLD_ArgMin:
    case SP_FOLD_ArgMax:
    case SP_FOLD_Nonzero:
    case SP_FOLD_AbsMax:
    case SP_FOLD_BitAnd:
    case SP_FOLD_BitOr:
    case SP_FOLD_BitXor: return SP_CUT_ANYWHERE;
    default: return SP_CUT_BLOCKS;
    }
}

/* Any fold's state, with the number of items in it. */
typedef struct sp_host_partial {
    alignas(16) unsigned char state[80];
    uint64_t count;
    bool is_settled; /* no later item can change the result, so `count` may have stopped short */
} sp_host_partial;

typedef struct sp_host_run {
    const void *items;
    size_t count; /* at least 1 */
    streampol_op op;
    bool skip_nan; /* for min, max and the arg ops; the others' runs have their NaNs dropped */
} sp_host_run;

/* An arg fold's index is a position in the run. */
typedef void sp_host_kernel(const sp_host_run *run, sp_host_partial *partial);

/* Any fold's states, side by side. */
typedef struct sp_host_states {
    void *states;
    uint64_t *counts; /* of the items in each; NULL where the caller knows them */
} sp_host_states;

enum {
    SP_HOST_STATE_BYTES = sizeof(((sp_host_partial *)0)->state),
    /* A row's number, and a count of rows, fit a lane of one byte. */
    SP_HOST_TILE_ROWS = 128,
    /* A column kernel takes this many rows at a time, and meanwhile prefetches as many more. */
    SP_HOST_ROWS_AT_ONCE = 8,
    /* Of a tile with shorter rows, a kernel still reads this many bytes a row and writes as many states. */
    SP_HOST_WIDEST_VECTOR = 64,
    SP_HOST_LANE_BYTES = 80,
    /* A tree's kernel takes taller tiles. It keeps up to SP_HOST_TREE_TERMS terms, or four rows of them, and
     * a row of nodes for each level. Either has three words at most. */
    SP_HOST_TREE_ROWS = 4096,
    SP_HOST_TREE_TERMS = 2048,
    SP_HOST_TREE_LANE_BYTES = (4 + 10) * 24,
    SP_HOST_TREE_SPARE_BYTES = SP_HOST_TREE_TERMS * 24,
};

/* Rows of adjacent items. Each column makes one state. */
typedef struct sp_host_tile {
    /* Followed by SP_HOST_ROWS_AT_ONCE addresses to prefetch. A tree's kernel needs none of those, and also
     * takes NULL, for rows that are `pitch` bytes apart. */
    const char *const *rows;
    const char *first;
    int64_t pitch;
    int32_t height; /* at least 1 */
    size_t width;
    int64_t first_index, index_step; /* of the rows */
    void *lanes; /* aligned scratch: the LANE_BYTES for each part of each column, and for a vector more */
} sp_host_tile;

static inline const char *sp_tile_row(const sp_host_tile *tile, int64_t row) {
    return tile->rows ? tile->rows[row] : tile->first + (row * tile->pitch);
}

/* One that skips NaNs sets the counts. The others leave them alone. */
typedef void sp_host_column_kernel(const sp_host_tile *tile, sp_host_states to);

/* Many runs in one array. Each makes one state and one count. */
typedef struct sp_host_runs {
    const void *items;
    int64_t first_index;          /* of items[0] */
    const int64_t *starts, *ends; /* as indices; a run may be empty */
    size_t number;
    bool skip_nan;
    /* A kernel may read on from a run's end up to this index, which spares it the masks. */
    int64_t readable_end;
} sp_host_runs;

typedef void sp_host_runs_kernel(const sp_host_runs *runs, sp_host_states to);

/* For many results at once. Where a fold rounds, the two give the same bits. */
typedef struct sp_host_batch_kernels {
    sp_host_runs_kernel *runs;
    sp_host_column_kernel *columns;
} sp_host_batch_kernels;

/* Adjacent rows, each of which joins the `width` states of its key. */
typedef struct sp_host_keyed_rows {
    const void *items;
    const int64_t *keys; /* negative, or inside the table */
    size_t height, width;
    int64_t first_index;
    bool may_overflow; /* Otherwise float64 sums are not guarded. The caller then watches for an overflow. */
} sp_host_keyed_rows;

/* Adds one item at a time, to the states of a running fold. Skips NaNs if the table has counts. */
typedef void sp_host_scatter_kernel(const sp_host_keyed_rows *rows, sp_host_states table);

enum { SP_HOST_MOST_GATHERED = SP_HOST_TREE_ITEMS, SP_HOST_GATHERED_AHEAD = 16 };

/* A segment of float32 rows that are anywhere in memory. */
typedef struct sp_host_gathered {
    const char *const *rows; /* with SP_HOST_GATHERED_AHEAD more, which are only prefetched */
    const float *weights;
    int32_t count; /* at most SP_HOST_MOST_GATHERED */
    int32_t width;
    bool is_running; /* in float64 and in order, as by keys; else along the tree */
    bool is_mean;
} sp_host_gathered;

enum { SP_HOST_KEY_MARGIN = 2 * SP_HOST_WIDEST_VECTOR };

typedef struct sp_host_target {
    /* These find NULL where the items must be widened first, or where the scalar kernels have to serve.
     * A tree has only batch kernels. */
    sp_host_kernel *(*find_kernel)(sp_fold fold, sp_type item, sp_type value);
    sp_host_batch_kernels (*find_batch_kernels)(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
    /* Takes a block of rows, with a tree's `rows` and `lanes`. It gives the bits of the kernel for runs, and
     * skips no NaNs. */
    sp_host_column_kernel *(*find_block_column_kernel)(sp_fold fold, sp_type item, sp_type value);
    /* Adds the rows to the states and counts that are there, as a scatter kernel would with `may_overflow`
     * unset. It needs no `lanes`. */
    sp_host_column_kernel *(*find_running_kernel)(sp_fold fold, sp_type item, sp_type value, bool skip_nan);
    /* Copies `rows` rows of `row.extent` items, `row_stride` bytes apart, to adjacent places. */
    void (*gather)(void *to, const void *from, size_t item_size, const sp_dim *row, size_t rows,
                   int64_t row_stride);
    /* Copies each column to adjacent places. The copies start `to_pitch` bytes apart. */
    void (*transpose)(void *to, int64_t to_pitch, const sp_host_tile *tile, size_t item_size);
    /* `value` is one of the widest types, or float32. */
    void (*widen)(void *to, sp_type value, const void *from, sp_type item, size_t count);
    /* Returns how many items are left. `to` may be `from`. */
    size_t (*drop_nans)(void *to, const void *from, sp_type item, size_t count);
    /* Of at most SP_EXACT_BLOCK_ITEMS items, or of their magnitudes. */
    void (*add_exactly)(sp_exact_sum *sum, const double *items, size_t count, bool takes_magnitudes);
    /* For the next three, `type` is float32 or one of the widest, and `to` may be `items`. */
    /* Each of `count` weights multiplies `width` adjacent items. */
    void (*weigh)(void *to, const void *items, const void *weights, sp_type type, size_t count, size_t width);
    /* An item whose byte of the mask is 0 becomes zero, or one. The other bytes are 1. */
    void (*pad)(void *to, const void *items, const uint8_t *mask, sp_type type, size_t count, bool with_ones);
    /* Floats become their shares of a softmax. The arrays have room for a whole number of vectors. */
    void (*share)(void *items, const void *peaks, const void *scales, sp_type type, size_t count,
                  bool is_log);
    /* The weighted sum of each column. False if one is not finite: the rules for that are not here. */
    bool (*sum_gathered)(const sp_host_gathered *segment, float *out);
    /* The rest serve medians and quantiles. They work on keys of 4 or 8 bytes: see kernels/select/order.h. */
    /* Returns how many of the items are NaN. */
    int64_t (*make_keys)(const sp_key_order *order, void *keys, const void *items, int64_t count);
    /* Widens `range` to take in the keys, of which there is one at least. */
    void (*span_keys)(const void *keys, int64_t count, int key_size, sp_key_range *range);
    /* Copies those in `range`, and returns their number. `to` has room for all, and may be `keys`. */
    int64_t (*keep_keys)(void *to, const void *keys, int64_t count, int key_size, sp_key_range range);
    /* Finds the keys with the rising `ranks`, which count from `before`. Both `keys` and `spare` are
     * overwritten, and have SP_HOST_KEY_MARGIN bytes more to be read. */
    void (*find_ranks)(void *keys, void *spare, int64_t count, int key_size, int64_t before,
                       const int64_t *ranks, int64_t num_ranks, uint64_t *found);
} sp_host_target;

extern const sp_host_target sp_host_target_avx512, sp_host_target_avx2, sp_host_target_portable;

/* States to finish. The steps are in states and in counts, and the second may be 0. */
typedef struct sp_host_results {
    const void *states;
    const uint64_t *counts;
    size_t state_step, count_step;
    size_t number;
} sp_host_results;

typedef struct sp_host_fold {
    void (*clear)(sp_host_partial *partial);
    /* `later` may be `partial`. */
    void (*merge)(sp_host_partial *partial, const sp_host_partial *later);
    void (*finish)(const sp_host_partial *partial, const sp_finish *finish);
    void (*clear_each)(void *states, size_t number);
    void (*merge_each)(void *states, const void *later, size_t number);
    void (*finish_each)(const sp_host_results *results, const sp_finish *finish, int64_t out_stride);
    size_t state_size;
    size_t index_offset; /* of an arg fold's int64_t index in its state; 0 for other folds */
} sp_host_fold;

const sp_host_fold *sp_host_find_fold(sp_fold fold, sp_type value);
/* The same for scatter kernels. Their float64 sums carry the rounding errors, since they make no tree. */
const sp_host_fold *sp_host_find_running_fold(sp_fold fold, sp_type value);

/* A weighted fold in float64 or complex128. The weighted mean also has float32, and has no kernel: its state
 * is that of two sums. */
typedef struct sp_host_weighted {
    sp_host_fold fold;
    void (*run)(const void *items, const void *weights, size_t count, sp_host_partial *partial);
} sp_host_weighted;

const sp_host_weighted *sp_host_find_weighted(sp_fold fold, sp_type value);

/* The kernels that every fold has, made of its scalar definition. They are compiled once. */
typedef struct sp_host_scalar_kernels {
    /* NULL for a tree. The column kernel skips NaNs if there are counts. */
    sp_host_kernel *run;
    sp_host_batch_kernels batch;
    /* NULL for a fold that is slow, or less exact than a tree, when it takes one item at a time. */
    sp_host_scatter_kernel *scatter;
} sp_host_scalar_kernels;

/* Items are of the type `value`. Every fold has kernels for the widest types, and some for narrower ones. */
const sp_host_scalar_kernels *sp_host_find_scalar_kernels(sp_fold fold, sp_type value);

static inline int64_t sp_size_of(sp_type type) {
    static const uint8_t sizes[SP_TYPE_COUNT] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 1, 1, 4, 8, 8, 16};
    return sizes[type];
}

/* How many pieces of `size` it takes to hold `count`. */
static inline int64_t sp_pieces(int64_t count, int64_t size) {
    return count <= size ? count > 0 : ((count - 1) / size) + 1;
}

#ifdef __cplusplus
}
#endif

#endif
