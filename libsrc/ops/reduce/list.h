/* A list of arrays as one input. */
#ifndef SP_OPS_REDUCE_LIST_H
#define SP_OPS_REDUCE_LIST_H

#include "call/call.h"

/* Fills in the parts of `grouped`, which live in one new block for the caller to free. */
streampol_status sp_list_plan(const sp_arguments *arguments, const sp_call *call, sp_grouped *grouped,
                              void **memory);

/* One of its arrays, which no output may overlap. */
streampol_status sp_list_read_part(const sp_arguments *arguments, const sp_call *call, size_t place,
                                   sp_view *view);

#endif
