#ifndef SP_BACKEND_HOST_ROW_DOTS_H
#define SP_BACKEND_HOST_ROW_DOTS_H

#include "backend/backend.h"

/* The sp_backend entry. With no stream it works on the calling thread. */
streampol_status sp_host_dot_rows(streampol_stream *stream, const sp_row_dots *dots);

#endif
