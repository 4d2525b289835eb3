#ifndef SP_BACKEND_CUDA_ROWS_H
#define SP_BACKEND_CUDA_ROWS_H

#include "backend/backend.h"

/* The sp_backend entries. */
streampol_status sp_cuda_take_rows(streampol_stream *stream, const sp_row_copies *copies);
streampol_status sp_cuda_dot_rows(streampol_stream *stream, const sp_row_dots *dots);

#endif
