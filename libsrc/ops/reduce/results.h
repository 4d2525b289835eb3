/* Plans one op of a call: its fold, the type that it works in, and its finish. */
#ifndef SP_OPS_REDUCE_RESULTS_H
#define SP_OPS_REDUCE_RESULTS_H

#include "call/shape.h"

static inline bool sp_call_skips_nan(const sp_call *call) {
    return call->options.flags & STREAMPOL_REDUCE_SKIP_NAN && sp_types[call->item].kind >= SP_KIND_FLOAT;
}

/* Sets all of `output` but its strides. */
streampol_status sp_result_plan(const sp_call *call, const sp_shape *shape, int index, sp_output *output);

/* Refuses an output that is too narrow for an arg op over so many items. */
streampol_status sp_result_check_range(const sp_result *result, int64_t items);

#endif
