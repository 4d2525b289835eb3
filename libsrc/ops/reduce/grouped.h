/* Plans a call that has no kernel for whole arrays, as far as that is the same on every back end. */
#ifndef SP_OPS_REDUCE_GROUPED_H
#define SP_OPS_REDUCE_GROUPED_H

#include "call/shape.h"

/* Where the call has no work, it checks and sets only the outputs. It leaves out a custom op and a list's
 * parts. */
streampol_status sp_grouped_plan(const sp_call *call, const sp_shape *shape, sp_grouped *grouped);

#endif
