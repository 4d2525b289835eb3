/* The ops: each one's name, fold and rules for types. */
#ifndef SP_CALL_OP_INFO_H
#define SP_CALL_OP_INFO_H

#include "call/types.h"

typedef enum sp_result_rule {
    SP_RESULT_WIDENED,    /* integers become 64 bits wide */
    SP_RESULT_SAME,       /* the input's type */
    SP_RESULT_FRACTIONAL, /* integers become float64 */
    SP_RESULT_MAGNITUDE,  /* the same, and complex becomes real */
    SP_RESULT_INDEX,      /* int64 */
    SP_RESULT_COUNT,      /* int64 */
    SP_RESULT_TRUTH       /* bool */
} sp_result_rule;

typedef struct sp_op_info {
    const char *name;
    sp_fold fold;
    sp_result_rule result;
    sp_kind last_kind; /* the last that it takes as input */
    bool needs_items;  /* it has no answer for none */
} sp_op_info;

streampol_status sp_op_lookup(streampol_op op, const sp_op_info **info);

/* Stands in for the op `quantile` where each result is one of the items. */
extern const sp_op_info sp_quantile_of_items;

/* Refuses an input type that the op does not take. */
streampol_status sp_op_result_type(const sp_op_info *op, sp_type item, sp_type *result);

/* The type that the op's fold works in. */
sp_type sp_op_value_type(const sp_op_info *op, sp_type item, sp_type out);

#endif
