/* Adjacent results of narrow items, taken two at a time. See kernels/cuda/grouped/twins.cuh. */
#ifndef SP_BACKEND_CUDA_PLAN_TWINS_H
#define SP_BACKEND_CUDA_PLAN_TWINS_H

#include "kernels/grouped.h"

/* Whether the route has such a kernel, and the arrays are laid out for it. */
bool sp_suits_twins(const sp_grouped *grouped, const sp_route *route);

/* The same call with half as many results, of unsigned items that are twice as wide. */
void sp_as_twins(const sp_grouped *grouped, sp_grouped *twins);

#endif
