/* A planned reduction of any shape: many results, many ops or many inputs. C, C++ and CUDA.
 * One op on one whole array has the smaller sp_reduction, and kernels of its own. */
#ifndef SP_KERNELS_GROUPED_H
#define SP_KERNELS_GROUPED_H

#include <stddef.h>

#include "kernels/reduction.h"

/* Which items make one result. */
typedef enum sp_grouping {
    SP_BY_AXES,    /* all of `reduced`, at one place in `kept` */
    SP_BY_OFFSETS, /* a run of rows, at one place in `kept` */
    SP_BY_BOUNDS,  /* the same, but a custom op says which rows */
    SP_BY_KEYS,    /* the rows that have one key, at one place in `kept` */
    SP_BY_LIST     /* all the items of all `parts`, of which there is one at least */
} sp_grouping;

/* The offsets, the keys or the index. Nobody has looked at their values: a back end must, before it trusts
 * one. */
typedef struct sp_labels {
    const void *first;
    int64_t stride; /* in bytes */
    sp_type type;   /* any integer type */
} sp_labels;

/* An array that has an item for each of the input's. */
typedef struct sp_companion {
    void *first; /* beside `in`; NULL if the call has none, or no items */
    sp_type type;
    int64_t reduced[STREAMPOL_MAX_DIMS], kept[STREAMPOL_MAX_DIMS]; /* its strides along those, in bytes */
} sp_companion;

enum { SP_WHERE, SP_WEIGHTS, SP_SHARES /* a softmax's output */, SP_COMPANIONS };

/* What streampol_sort_keys writes beside the counts, which are its plan's output. */
typedef struct sp_sorting {
    void *sorted;      /* NULL in any other plan */
    void *ids;         /* may be NULL */
    sp_labels row_ids; /* `first` may be NULL */
    int32_t id_size;
} sp_sorting;

typedef struct sp_quantile {
    double q;
    int64_t offset; /* of its results in the output, in bytes */
} sp_quantile;

/* What the op `quantile` asks for. */
typedef struct sp_quantiles {
    int64_t count;
    sp_quantile only;
    const sp_quantile *several; /* NULL, or the plan's memory, by rising q */
    streampol_quantile_method method;
} sp_quantiles;

/* One array of a list. It has items. */
typedef struct sp_part {
    const void *in;
    int64_t count;
    int64_t first_index; /* the items in the parts before it */
    sp_type item;        /* converts exactly to the list's, except from 64-bit integers to float64 */
    int32_t ndim;
    size_t first_dim; /* its layout is `ndim` entries of `part_dims` from here, by sp_layout's rules */
} sp_part;

typedef struct sp_output {
    sp_fold fold;
    sp_type value;                       /* the fold works in this type or a wider one */
    sp_finish finish;                    /* `out` is the result of group 0 at the start of `kept` */
    int64_t group_stride;                /* in bytes, as are the next */
    int64_t strides[STREAMPOL_MAX_DIMS]; /* one for each dimension of `kept` */
    int64_t fill[2];                     /* an item of the output's type */
} sp_output;

/* How a GPU goes about it. The planner chooses, and the kernels' files explain. */
typedef enum sp_family {
    SP_FAMILY_TILES,
    SP_FAMILY_PACKED_ROWS,
    SP_FAMILY_PACKED_COLUMNS,
    SP_FAMILY_PIECES,   /* by keys, after a sort */
    SP_FAMILY_ROWS,     /* the same, for wide rows that are gathered or weighted */
    SP_FAMILY_BINS,     /* sums by keys */
    SP_FAMILY_EXTREMES, /* min, max and the arg ops by keys */
    SP_FAMILY_SELECT    /* one median or quantile */
} sp_family;

/* One launch, for the outputs that can share it without changing each other's bits. */
typedef struct sp_route {
    sp_family family;
    uint32_t outputs;       /* a bit for each */
    sp_type value;          /* the type that the kernel works in */
    bool exact;             /* it adds with no rounding */
    bool is_for_any;        /* its kernel is the one for any folds */
    bool has_operands;      /* it loads through load/operands.cuh */
    bool has_twins;         /* each "result" is two adjacent ones, and each "item" too */
    int32_t columns, lanes; /* results that a warp works on, and lanes for each */
    /* For tiles. */
    bool is_short;         /* a team takes a whole result, which is one run and at most a tile */
    int32_t leaf_dim;      /* of `reduced`: the one whose runs are cut into leaves */
    int32_t levels, parts; /* a team takes 2^levels steps, and so many warps of a block share a result */
    int64_t leaves;        /* of each result */
    /* For a selection. A result of more items is found by histograms. */
    int32_t most_listed, block_results;
} sp_route;

typedef struct sp_grouped {
    sp_grouping grouping;
    const void *in; /* NULL if there are no items */
    sp_type item;
    bool skip_nan; /* never set for integer items */
    bool exact;

    /* By offsets, bounds or keys, `reduced` is the rows alone, in their own order: its stride may be negative
     * or zero. By list it is unused. Index strides are set if any output is an arg op's. */
    sp_layout reduced;
    int64_t reduced_count; /* may be 0 */
    /* The other dimensions, merged where the input and all outputs allow, smallest input stride first,
     * with broadcast ones last. There is always one, if only of extent 1. No input stride is negative. */
    sp_layout kept;
    int64_t kept_count; /* at least 1 */

    sp_labels labels; /* `groups` + 1 offsets, or a key for each row */
    int64_t groups;   /* segments or keys, perhaps 0; otherwise 1 */
    /* NULL, or the keys' sort: `groups` + 1 offsets, a spare place, and the rows that they divide. After a
     * bad key the first offset is -1. */
    const void *sorted;
    sp_sorting sorting;

    /* Unless `first` is NULL, row i of `reduced` is row index[i] of the `source_rows` at `in`. */
    sp_labels index;
    int64_t source_rows;
    sp_companion companions[SP_COMPANIONS];

    /* The plan's memory: a back end that runs later copies them. */
    const sp_part *parts;
    const sp_dim *part_dims;
    size_t num_parts, num_part_dims;
    const struct sp_custom *custom; /* NULL for built-in ops */
    sp_quantiles quantiles;

    sp_route routes[STREAMPOL_MAX_OPS]; /* on a GPU */
    int32_t num_routes, num_outputs;
    sp_output outputs[STREAMPOL_MAX_OPS];
} sp_grouped;

/* Whether the items are more than a walk over `in`. */
static inline bool sp_has_operands(const sp_grouped *plan) {
    return plan->index.first || plan->companions[SP_WHERE].first || plan->companions[SP_WEIGHTS].first;
}

static inline bool sp_is_softmax(const sp_grouped *plan) {
    return plan->companions[SP_SHARES].first;
}

#ifndef __cplusplus
/* The bytes that a copy needs. */
static inline size_t sp_grouped_size(const sp_grouped *plan) {
    return offsetof(sp_grouped, outputs) + ((size_t)plan->num_outputs * sizeof(sp_output));
}
#endif

#endif
