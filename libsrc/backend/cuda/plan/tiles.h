/* Shares out the work of the tiles kernel, by estimating the time of each way that might serve. No choice
 * here changes the bits of a result along one axis. */
#ifndef SP_BACKEND_CUDA_PLAN_TILES_H
#define SP_BACKEND_CUDA_PLAN_TILES_H

#include "kernels/grouped.h"

/* `route` has its outputs and its type already. */
void sp_tiles_choose(const sp_grouped *grouped, sp_route *route);

/* Whether the kernel would take the results in its loop for short ones. */
bool sp_tiles_are_short(const sp_grouped *grouped, const sp_route *route);

#endif
