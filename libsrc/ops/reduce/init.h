/* h_init, which joins a fold once, and what stands in for the result of no items. */
#ifndef SP_OPS_REDUCE_INIT_H
#define SP_OPS_REDUCE_INIT_H

#include "call/op_info.h"
#include "call/view.h"

/* It must be one item, on the host. */
streampol_status sp_init_check_place(const sp_view *number, const char *role);

/* Checks `h_init` against the op and the types, and copies its value into `finish`. */
streampol_status sp_init_read(const streampol_array *h_init, const sp_op_info *op, sp_type item, sp_type out,
                              sp_finish *finish);

/* Writes a fill as an item of the type `out`, unless that cannot hold it. */
streampol_status sp_init_read_fill(const streampol_array *fill, const sp_op_info *op, sp_type out,
                                   void *item);

/* Gives a finish that has no h_init the result of an empty group, where the fold cannot know it: a kernel
 * may work in a wider type than the input's. */
void sp_init_identity(sp_fold fold, sp_type item, sp_finish *finish);

#endif
