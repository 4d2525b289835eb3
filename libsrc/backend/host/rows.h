#ifndef SP_BACKEND_HOST_ROWS_H
#define SP_BACKEND_HOST_ROWS_H

#include "backend/backend.h"

/* The sp_backend entries. With no stream they work on the calling thread. */
streampol_status sp_host_take_rows(streampol_stream *stream, const sp_row_copies *copies);
streampol_status sp_host_dot_rows(streampol_stream *stream, const sp_row_dots *dots);

#endif
