/* Gives an operand the axes of the items that it goes with. Its strides are then 0 wherever it repeats. */
#ifndef SP_CALL_BROADCAST_H
#define SP_CALL_BROADCAST_H

#include "call/view.h"

/* By NumPy's rules. */
streampol_status sp_broadcast_where(sp_view *where, const sp_view *items);

/* By those of numpy.average. `axes` are the reduced ones, if the call names any, and are in range. */
streampol_status sp_broadcast_weights(sp_view *weights, const sp_view *items, const int32_t *axes,
                                      size_t num_axes);

#endif
