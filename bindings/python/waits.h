/* The binding's own waits, which cffi calls with no GIL. generate_ffi.py reads this too. */
#ifndef STREAMPOL_PYTHON_WAITS_H
#define STREAMPOL_PYTHON_WAITS_H

#include <streampol.h>

/* These query until `*done` is set, or for so long that a sleeping thread's wake-up would no longer show. */
streampol_status sp_stream_wait_briefly(streampol_stream *stream, int *done);
streampol_status sp_event_wait_briefly(streampol_event *event, int *done);

/* streampol_event_synchronize, for the binding's own waits: it leaves the caller's deferred errors alone. */
streampol_status sp_event_wait_aside(streampol_event *event);

#endif
