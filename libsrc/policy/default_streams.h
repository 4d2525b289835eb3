/* CUDA's two default streams, as objects that live as long as the process. */
#ifndef SP_POLICY_DEFAULT_STREAMS_H
#define SP_POLICY_DEFAULT_STREAMS_H

#include "streampol.h"

/* `handle` is SP_LEGACY_HANDLE or SP_PTDS_HANDLE, and `gpu` is resolved. The stream is borrowed. */
streampol_status sp_default_stream(streampol_device gpu, int handle, streampol_stream **stream);

/* A blocking stream for waits alone. The legacy stream comes after whatever it waits for. Unlike a wait on
 * the legacy stream itself, that holds up no other stream and ruins no capture. */
streampol_status sp_relay_stream(streampol_device gpu, streampol_stream **stream);

#endif
