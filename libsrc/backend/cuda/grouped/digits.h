/* Numbers the results and the leaves of a layout, for the kernels. */
#ifndef SP_BACKEND_CUDA_GROUPED_DIGITS_H
#define SP_BACKEND_CUDA_GROUPED_DIGITS_H

#include "kernels/cuda/grouped/arguments.h"

sp_digit sp_digit_of(sp_dim dim);

/* Writes `ndim` digits, and the fields of `source` that go with them. The runs of `leaf_dim` are cut into
 * leaves. */
void sp_digits_of_leaves(const sp_dim *dims, int ndim, int leaf_dim, int leaf_items, sp_digit *digits,
                         sp_source *source);

#endif
