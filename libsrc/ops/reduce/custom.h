/* The part of a plan that is a custom op's alone: its types, h_init and context. */
#ifndef SP_OPS_REDUCE_CUSTOM_H
#define SP_OPS_REDUCE_CUSTOM_H

#include "call/call.h"

/* Fills in all but the kernels. */
streampol_status sp_custom_plan(const sp_call *call, sp_custom *custom);

/* Adds the arrays' types to the error of a function that does not fit them. */
void sp_custom_name_types(const sp_custom *custom);

#endif
