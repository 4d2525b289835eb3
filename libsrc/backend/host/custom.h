/* Runs a custom op's host functions. */
#ifndef SP_BACKEND_HOST_CUSTOM_H
#define SP_BACKEND_HOST_CUSTOM_H

#include "backend/host/reduce.h"
#include "kernels/grouped.h"

streampol_status sp_host_reduce_custom(const sp_host_settings *settings, const sp_grouped *plan);

/* sp_host_spoil, for a custom op. */
void sp_host_spoil_custom(const sp_grouped *plan);

#endif
