/* Where a call that queues work stands among scopes. See host_order.h. */
#ifndef SP_POLICY_CALL_ORDER_H
#define SP_POLICY_CALL_ORDER_H

#include "streampol.h"

/* Before work is queued on `stream`. */
streampol_status sp_call_order_begin(streampol_stream *stream);

/* Afterwards. Returns `status`. */
streampol_status sp_call_order_end(streampol_stream *stream, streampol_status status);

#endif
