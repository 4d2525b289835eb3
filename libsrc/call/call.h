/* A call's arguments, each checked on its own and against the others' types. */
#ifndef SP_CALL_CALL_H
#define SP_CALL_CALL_H

#include "call/op_info.h"
#include "call/view.h"
#include "kernels/custom.h"
#include "kernels/grouped.h"

/* As the caller gave them. */
typedef struct sp_arguments {
    const streampol_array *ins;
    size_t num_ins;
    const streampol_array *outs; /* NULL where they are asked for: then no array needs its memory */
    const streampol_op *ops;
    size_t num_ops;
    const streampol_reduce_options *options;
    streampol_custom_op *custom; /* in place of `ops`, for one input and one output */
} sp_arguments;

typedef struct sp_result {
    streampol_op code;
    const sp_op_info *op;
    sp_view out;
} sp_result;

typedef struct sp_call {
    streampol_reduce_options options;
    sp_grouping grouping;
    bool is_list; /* a list of one is grouped like its array */
    size_t num_ins;
    sp_view in;     /* of a list, only the device, the common type and the count of all items */
    sp_type item;   /* the input's type, or that of its products with the weights */
    sp_view labels; /* the offsets or the keys; by bounds it is empty */
    sp_view sorted_keys, index, where, weights, q; /* each is set if its option is */
    streampol_custom_op *custom;
    sp_custom_type value; /* a custom op's: the output's type, even where that has no memory */
    int num_results;
    sp_result results[STREAMPOL_MAX_OPS];
} sp_call;

streampol_status sp_call_read(const sp_arguments *arguments, sp_call *call);

/* The first half of that: all but the outputs. */
streampol_status sp_call_read_inputs(const sp_arguments *arguments, sp_call *call);

/* The type of a built-in op's result, unless the caller asks for another. */
streampol_status sp_call_default_type(const sp_call *call, int result, sp_type *type);

/* Refuses a type that cannot take the result of a built-in op. */
streampol_status sp_call_check_output_type(const sp_call *call, int result, sp_type type);

static inline bool sp_call_has_labels(const sp_call *call) {
    return call->grouping != SP_BY_AXES && call->grouping != SP_BY_LIST;
}

static inline bool sp_call_is_softmax(const sp_call *call) {
    return call->options.flags & (STREAMPOL_REDUCE_SOFTMAX | STREAMPOL_REDUCE_LOG_SOFTMAX);
}

static inline bool sp_call_is_each(const sp_call *call) {
    return call->options.flags & STREAMPOL_REDUCE_EACH;
}

/* Whether the output has an axis for several quantiles. */
static inline bool sp_call_has_axis_of_q(const sp_call *call) {
    return call->options.q && call->q.ndim > 0;
}

/* "offsets" or "keys". */
static inline const char *sp_call_labels_name(const sp_call *call) {
    return call->grouping == SP_BY_KEYS ? "keys" : "offsets";
}

/* Whether some op counts its items' positions. */
bool sp_call_is_indexed(const sp_call *call);

/* Names an output in an error: "the output", or "output 2 (max)" if there are several. */
typedef struct sp_role {
    char text[48];
} sp_role;
sp_role sp_call_role(const sp_call *call, int result);

#endif
