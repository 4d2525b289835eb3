/* The rules for which options go with which ops, and with each other. */
#ifndef SP_CALL_OPTIONS_H
#define SP_CALL_OPTIONS_H

#include "call/op_info.h"
#include "kernels/grouped.h"

/* What the options apply to. */
typedef struct sp_subject {
    const sp_op_info *const *ops;
    int num_ops;
    size_t num_ins;
    bool is_custom, has_bounds;
} sp_subject;

streampol_status sp_options_read(const streampol_reduce_options *given, const sp_subject *subject,
                                 streampol_reduce_options *options, sp_grouping *grouping);

static inline bool sp_options_have_list(const streampol_reduce_options *options, size_t num_ins) {
    return num_ins > 1 || options->flags & (STREAMPOL_REDUCE_LIST | STREAMPOL_REDUCE_EACH);
}

#endif
