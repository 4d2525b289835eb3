/* Plans the order in which a kernel walks an array. */
#ifndef SP_OPS_REDUCE_LAYOUT_H
#define SP_OPS_REDUCE_LAYOUT_H

#include "call/call.h"

/* Orders the dimensions among `axes` by stride and merges neighbours, so that a transposed or reversed
 * array is walked straight through memory. With `indexed`, each item's C-order index stays known and
 * rises along every dimension. Returns the bytes from the view's first item to the start of the walk. */
int64_t sp_layout_plan(const sp_view *view, uint32_t axes, bool indexed, sp_layout *layout);

/* The same for the axes that are kept, which the input and the outputs walk together. Fills in `kept`,
 * its count and the outputs' strides, and moves each output to the start of the walk. */
int64_t sp_layout_plan_kept(const sp_call *call, uint32_t axes, sp_grouped *grouped);

int64_t sp_layout_count(const sp_layout *layout);

#endif
