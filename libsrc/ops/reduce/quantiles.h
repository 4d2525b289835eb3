/* Copies a call's quantiles into its plan. */
#ifndef SP_OPS_REDUCE_QUANTILES_H
#define SP_OPS_REDUCE_QUANTILES_H

#include "call/call.h"

/* The call's shape has been checked. If there are several, `*memory` gets them. */
streampol_status sp_quantiles_plan(const sp_call *call, sp_quantiles *quantiles, void **memory);

#endif
