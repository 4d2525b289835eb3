/* Keeps the plans of a list's arrays end to end, without the room that each has for the largest call. */
#ifndef SP_OPS_REDUCE_EACH_H
#define SP_OPS_REDUCE_EACH_H

#include "ops/reduce/planned.h"

/* Copies `part`, which has no list and no custom op. */
streampol_status sp_each_add(streampol_plan *plan, const streampol_plan *part);

/* The one after `part`, or after NULL the first. NULL at the end, and for a plan of another kind. */
const streampol_plan *sp_each_next(const streampol_plan *plan, const streampol_plan *part);

#endif
