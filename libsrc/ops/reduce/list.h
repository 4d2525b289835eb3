/* A list of arrays as one input. */
#ifndef SP_OPS_REDUCE_LIST_H
#define SP_OPS_REDUCE_LIST_H

#include "call/call.h"

/* Fills in the parts of `grouped`, which live in one new block for the caller to free. */
streampol_status sp_list_plan(const sp_arguments *arguments, const sp_call *call, sp_grouped *grouped,
                              void **memory);

#endif
