/* Validates a call and plans it. Unless it has a custom op or scratch memory, that needs no device. It
 * allocates only for a list, or a sequence of q. */
#ifndef SP_OPS_REDUCE_PLAN_H
#define SP_OPS_REDUCE_PLAN_H

#include "call/call.h"
#include "ops/reduce/planned.h"

/* Leaves nothing to free if it fails. */
streampol_status sp_plan_fill(const sp_arguments *arguments, streampol_plan *plan);

/* The bytes of scratch memory that a caller who lends any must lend. */
streampol_status sp_plan_measure_scratch(const streampol_plan *plan, size_t *bytes);

#endif
