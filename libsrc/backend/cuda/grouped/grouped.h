/* The sp_backend entry for axes, segments, keys, lists and several ops. */
#ifndef SP_BACKEND_CUDA_GROUPED_GROUPED_H
#define SP_BACKEND_CUDA_GROUPED_GROUPED_H

#include "backend/backend.h"

streampol_status sp_cuda_reduce_grouped(streampol_stream *stream, const sp_grouped *grouped, void *scratch,
                                        sp_lasting_error *lasting);
streampol_status sp_cuda_measure_scratch(int32_t device_id, const sp_grouped *grouped, size_t *bytes);

#endif
