/* The sp_backend entry for axes, segments, keys, lists and several ops. */
#ifndef SP_BACKEND_CUDA_GROUPED_GROUPED_H
#define SP_BACKEND_CUDA_GROUPED_GROUPED_H

#include "backend/backend.h"

streampol_status sp_cuda_reduce_grouped(streampol_stream *stream, const sp_grouped *grouped,
                                        sp_lasting_error *lasting);

#endif
