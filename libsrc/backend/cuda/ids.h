/* The sp_backend entry that numbers ids. */
#ifndef SP_BACKEND_CUDA_IDS_H
#define SP_BACKEND_CUDA_IDS_H

#include "backend/backend.h"

streampol_status sp_cuda_number_ids(streampol_stream *stream, const sp_labels *ids, int64_t rows,
                                    int64_t *keys, int64_t *count);

#endif
