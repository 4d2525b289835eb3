#ifndef SP_BACKEND_CUDA_ROW_DOTS_H
#define SP_BACKEND_CUDA_ROW_DOTS_H

#include "backend/backend.h"

/* The sp_backend entry. */
streampol_status sp_cuda_dot_rows(streampol_stream *stream, const sp_row_dots *dots);

#endif
