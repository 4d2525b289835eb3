/* The CUDA back end, as the rest of the library sees it. A host-only build has absent.c instead.
 * Unless noted, each function opens the driver on first use, or says why CUDA is unavailable. */
#ifndef SP_BACKEND_CUDA_CUDA_H
#define SP_BACKEND_CUDA_CUDA_H

#include "backend/backend.h"

/* These two open nothing. A host-only build has the planner too. */
extern const sp_planner sp_cuda_planner;
const char *sp_cuda_architectures(void);

streampol_status sp_cuda_backend(const sp_backend **backend);
streampol_status sp_cuda_device_count(int32_t *count);

/* Gives -1, and no error, where CUDA is unavailable. */
streampol_status sp_cuda_current_device(int32_t *device_id);

streampol_status sp_cuda_pointer_device(const void *pointer, streampol_device *device);

/* A `device_id` of -1 asks the driver. */
streampol_status sp_cuda_stream_wrap(int32_t device_id, void *handle, streampol_stream **stream);

/* Whether a wait or an event may be queued on the stream. Not while it captures a graph, nor on the legacy
 * stream while any blocking one does, nor once its GPU is out of reach. */
bool sp_cuda_stream_is_usable(const streampol_stream *stream);

/* Whether it is usable and has work to run. The legacy stream has that of every blocking one. A GPU that has
 * failed runs no more. */
bool sp_cuda_stream_is_busy(const streampol_stream *stream);

#endif
