/* Which calls kernels/cuda/grouped/rows.cu takes. It gives the bits of the kernel for pieces. */
#ifndef SP_BACKEND_CUDA_PLAN_ROWS_H
#define SP_BACKEND_CUDA_PLAN_ROWS_H

#include "kernels/grouped.h"

bool sp_suits_rows(const sp_grouped *grouped, const sp_route *route);

/* For a plan along an axis that suits it. The offsets have no array: each is its place times their stride. */
void sp_as_segments(const sp_grouped *grouped, sp_grouped *segments);

/* The longest load that every lane's columns allow, in bytes. */
int sp_rows_vector_bytes(const sp_grouped *grouped);

#endif
