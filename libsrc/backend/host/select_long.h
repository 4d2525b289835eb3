/* Selects from one result that is too long to copy. */
#ifndef SP_BACKEND_HOST_SELECT_LONG_H
#define SP_BACKEND_HOST_SELECT_LONG_H

#include "kernels/host/loader.h"
#include "kernels/host/select/ranks.h"

/* The block is the result's one column. `ranks` has its quantiles and its room, and gets all the rest. */
streampol_status sp_host_select_long(const sp_loader *loader, sp_block block, int allowed_threads,
                                     sp_ranks *ranks);

#endif
