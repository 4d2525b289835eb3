/* The folds of a route, and the room that their states need. */
#ifndef SP_BACKEND_CUDA_PLAN_PASSES_H
#define SP_BACKEND_CUDA_PLAN_PASSES_H

#include "kernels/grouped.h"

/* A bit for each sp_fold among the route's outputs. */
uint32_t sp_route_folds(const sp_grouped *grouped, const sp_route *route);

/* The most levels that a team may merge in its steps, by the room in a thread's stack. */
int sp_route_most_levels(const sp_grouped *grouped, const sp_route *route);

/* A bound on the bytes of one pass's partial result, and on those of all the route's. */
size_t sp_route_pass_bytes(const sp_grouped *grouped, const sp_route *route, sp_fold fold);
size_t sp_route_partial_bytes(const sp_grouped *grouped, const sp_route *route);

#endif
