/* Shapes the blocks of the tiles kernel, by estimating the time of each shape that might serve. */
#ifndef SP_BACKEND_CUDA_PLAN_TILES_H
#define SP_BACKEND_CUDA_PLAN_TILES_H

#include "kernels/grouped.h"

/* `route` has its fold and value type already. */
void sp_tiles_choose(const sp_grouped *grouped, sp_route *route);

#endif
