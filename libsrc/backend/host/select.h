/* Medians and quantiles on the host. */
#ifndef SP_BACKEND_HOST_SELECT_H
#define SP_BACKEND_HOST_SELECT_H

#include "backend/host/reduce.h"
#include "kernels/grouped.h"

/* Writes those of the plan's outputs that are one. */
streampol_status sp_host_select(const sp_host_settings *settings, const sp_grouped *plan);

#endif
