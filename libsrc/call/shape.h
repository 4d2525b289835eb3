/* Which axes a call reduces, and whether its outputs have the shape that follows. */
#ifndef SP_CALL_SHAPE_H
#define SP_CALL_SHAPE_H

#include "call/call.h"

typedef struct sp_shape {
    uint32_t reduced_axes; /* a bit for each */
    int axis;              /* the one that offsets, keys or bounds divide */
    int64_t groups;        /* SP_OPEN_GROUPS where the inputs and the options do not say */
    sp_view items;         /* the input, with as many rows as its index has */
    bool has_no_items;     /* some reduced axis is empty */
    bool has_one_result, has_no_work;
} sp_shape;

enum { SP_OPEN_GROUPS = -1 };

/* Sets the first four fields, and gives `where` and the weights the items' axes. It needs no outputs. */
streampol_status sp_shape_read(sp_call *call, sp_shape *shape);

/* Settles open groups by reading the keys, where that is possible. */
streampol_status sp_shape_count_groups(const sp_call *call, sp_shape *shape);

/* Fills `extents`, and returns their number. It leaves out any axis of q. */
int sp_shape_of_result(const sp_call *call, const sp_shape *shape, bool keeps_dims, int64_t *extents);

/* Unless there is just one result, this leaves each output's view with the input's axes, in which a
 * reduced one has extent 1. Any axis of q becomes the view's last. */
streampol_status sp_shape_check(sp_call *call, sp_shape *shape);

#endif
