/* Picks the GPU kernel for a reduction, and how its threads share the work. The choice depends on the
 * plan alone, so it needs no GPU. */
#ifndef SP_BACKEND_CUDA_PLAN_ROUTE_H
#define SP_BACKEND_CUDA_PLAN_ROUTE_H

#include "kernels/grouped.h"

/* Fills in `grouped->routes`. */
streampol_status sp_route_choose(sp_grouped *grouped);

#endif
