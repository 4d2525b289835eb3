/* ordering = "host", as streampol.h states it. Under "explicit", these do nothing.
 *
 * A scope that ends with its stream busy leaves a mark (marks.h). The streams of the scopes that are open
 * wait for it there and then (open_streams.h), and any other catches up when it is next asked for or used.
 *
 * A scope replaces code on the legacy stream, which CUDA orders with blocking streams that we never see. So a
 * scope also passes through the legacy stream as it starts and ends, unless that would put it behind another
 * open scope. */
#ifndef SP_POLICY_HOST_ORDER_H
#define SP_POLICY_HOST_ORDER_H

#include "policy/open_streams.h"

/* One scope's part in it. All zero for a scope that has none. */
typedef struct sp_host_order {
    sp_open_stream *entry;
    uint64_t awaited_marks;
    bool publishes;
} sp_host_order;

/* As a scope opens on `stream`. `replaces_legacy`: without the scope, its code would use the legacy stream.
 */
streampol_status sp_host_order_open(streampol_stream *stream, bool replaces_legacy, sp_host_order *order);

/* As it ends. A NULL `stream` puts nothing after its work. */
streampol_status sp_host_order_close(streampol_stream *stream, const sp_host_order *order);

/* Puts `stream` after the scopes that have ended: on its own device, or as a scope's would be. */
streampol_status sp_host_order_catch_up(streampol_stream *stream, bool as_scope);

/* Puts later work after what `stream` has queued outside any scope. */
streampol_status sp_host_order_publish(streampol_stream *stream);

bool sp_host_order_is_on(void);

/* In a forked child. */
void sp_host_order_forget(void);

#endif
