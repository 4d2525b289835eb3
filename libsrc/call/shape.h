/* Which axes a call reduces, and whether its outputs have the shape that follows. */
#ifndef SP_CALL_SHAPE_H
#define SP_CALL_SHAPE_H

#include "call/call.h"

typedef struct sp_shape {
    uint32_t reduced_axes; /* a bit for each; axis 0 by offsets or keys */
    int64_t groups;
    bool has_no_items; /* some reduced axis is empty */
    bool has_one_result, has_no_work;
} sp_shape;

/* Whether the inputs leave the number of groups open. */
static inline bool sp_shape_needs_groups(const sp_call *call) {
    return call->grouping == SP_BY_KEYS || call->grouping == SP_BY_BOUNDS;
}

/* Sets `reduced_axes`, and `groups` unless that is left open. It needs no outputs. */
streampol_status sp_shape_read(const sp_call *call, sp_shape *shape);

/* Fills `extents`, and returns their number. */
int sp_shape_of_result(const sp_call *call, const sp_shape *shape, bool keeps_dims, int64_t *extents);

/* Unless there is just one result, this leaves each output's view with the input's axes, in which a
 * reduced one has extent 1. */
streampol_status sp_shape_check(sp_call *call, sp_shape *shape);

#endif
