/* A planned reduction: what the reduce layer hands to a back end and its kernels. C, C++ and CUDA. */
#ifndef SP_KERNELS_REDUCTION_H
#define SP_KERNELS_REDUCTION_H

#include <stdbool.h>
#include <stdint.h>

#include "streampol.h"

/* Ordered by kind: bool, integer, float, complex. */
typedef enum sp_type { // NOLINT(cert-int09-c,readability-enum-initial-value): the struct follows the count
    SP_TYPE_B8,
    SP_TYPE_I8,
    SP_TYPE_I16,
    SP_TYPE_I32,
    SP_TYPE_I64,
    SP_TYPE_U8,
    SP_TYPE_U16,
    SP_TYPE_U32,
    SP_TYPE_U64,
    SP_TYPE_F16,
    SP_TYPE_BF16,
    SP_TYPE_E4M3, /* float8 */
    SP_TYPE_E5M2,
    SP_TYPE_F32,
    SP_TYPE_F64,
    SP_TYPE_C64,
    SP_TYPE_C128,
    SP_TYPE_COUNT,
    SP_TYPE_STRUCT = SP_TYPE_COUNT /* of any size; only a custom op takes one */
} sp_type;

#define SP_IS_FLOAT8(type) ((type) == SP_TYPE_E4M3 || (type) == SP_TYPE_E5M2)

/* A fold is one pass over the items. Ops that differ only in their finish share one. */
typedef enum sp_fold { // NOLINT(cert-int09-c,readability-enum-initial-value): the custom one follows the
                       // count
    SP_FOLD_Sum,       /* sum, mean */
    SP_FOLD_Prod,
    SP_FOLD_Min,
    SP_FOLD_Max,
    SP_FOLD_ArgMin,
    SP_FOLD_ArgMax,
    SP_FOLD_Moments, /* var, std */
    SP_FOLD_Norm1,
    SP_FOLD_Norm2,
    SP_FOLD_LogSumExp,
    SP_FOLD_Nonzero, /* any, all, count_nonzero, count */
    SP_FOLD_AbsMax,
    SP_FOLD_BitAnd,
    SP_FOLD_BitOr,
    SP_FOLD_BitXor,
    SP_FOLD_COUNT,
    SP_FOLD_Custom = SP_FOLD_COUNT,
    /* These take each item with its weight. A weighted sum is the Sum of their products. */
    SP_FOLD_WeightedMean,
    SP_FOLD_WeightedMoments,
    SP_FOLD_WeightedLogSumExp,
    SP_FOLD_ExactProducts, /* an exact weighted sum or mean, or an exact norm2 */
    SP_FOLD_Select         /* median and quantile, which take several passes: see kernels/select */
} sp_fold;

/* In place of an op in a finish. */
enum {
    SP_OP_SOFTMAX = 253, /* for LogSumExp: `out` is a complex number, which holds a Normalizer */
    SP_OP_LOG_SOFTMAX,
    SP_OP_ACCUMULATE /* for an exact sum: `out` is an accumulator's state, which the items join */
};

/* Turns a fold's state into the caller's result. */
typedef struct sp_finish {
    void *out;
    double ddof;
    uint64_t init_integer; /* h_init in two's complement, if it is an integer */
    double init_real, init_imag;
    uint8_t op;       /* a streampol_op */
    uint8_t out_type; /* an sp_type */
    uint8_t out_size;
    bool has_init;
    bool init_is_negative; /* tells an int64 h_init from a uint64 one */
    /* There is no h_init, and its fields hold the op's identity. A group with no items at
     * all, not even skipped ones, is finished with `has_init` set. */
    bool init_is_identity;
    bool skips_nan; /* then var and std with no degrees of freedom are NaN, as in NumPy's nanvar */
    bool has_fill;  /* its output has one, which a group gets if no item is left */
} sp_finish;

typedef struct sp_dim {
    int64_t extent;
    int64_t stride;       /* in bytes */
    int64_t index_stride; /* what one step adds to an item's C-order index; set for arg ops only */
} sp_dim;

/* The input's dimensions, merged where they can be, and innermost (smallest stride) first. There is
 * always one. Strides are negative only for a single axis, and for arg ops, whose indices must rise along
 * every dimension. */
typedef struct sp_layout {
    int32_t ndim;
    sp_dim dims[STREAMPOL_MAX_DIMS];
} sp_layout;

typedef struct sp_reduction {
    const void *in;
    int64_t count;
    sp_fold fold;
    sp_type item;    /* the type in memory */
    sp_type value;   /* the type that the fold works in; see matrix.h */
    bool skip_nan;   /* never set for integer items */
    bool contiguous; /* one dimension of adjacent items, whose positions are their indices */
    bool exact;      /* only for contiguous real floats on a GPU */
    sp_finish finish;
    sp_layout layout;
    const struct sp_custom *custom; /* in the plan, for SP_FOLD_Custom on a GPU; otherwise NULL */
} sp_reduction;

#endif
