/* A few driver callbacks, each of which tells the watcher's thread that an event is done.
 *
 * A callback holds up its stream, and can only go at the stream's end. So it goes on a side stream that
 * first waits for the event. It is a stream callback, not a host function, because only the former
 * still runs after the GPU has failed. */
#ifndef SP_BACKEND_CUDA_ALARMS_H
#define SP_BACKEND_CUDA_ALARMS_H

#include "backend/cuda/event.h"

/* Whether a callback will call `ring`, at the latest once `event` is done. False if none is free, or the
 * driver fails. For one thread only, and always with the same `ring`. */
bool sp_cuda_alarm_set(const sp_cuda_event *event, void (*ring)(void));

#endif
