/* Wakes the host when a CUDA event is done.
 *
 * One thread, started by the first watch, serves them all, so that the driver never holds up a caller. It
 * sleeps until an alarm rings for the first watch of some stream. It polls only while no alarm is free. */
#ifndef SP_BACKEND_CUDA_WATCH_H
#define SP_BACKEND_CUDA_WATCH_H

#include "streampol.h"

streampol_status sp_cuda_event_watch(streampol_event *event, streampol_host_fn wake, void *data);

#endif
