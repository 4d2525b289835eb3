#include "backend/cuda/grouped/digits.h"

#include "backend/cuda/division.h"
#include "kernels/counts.h"

sp_digit sp_digit_of(sp_dim dim) {
    const sp_division division = sp_division_by(dim.extent);
    return (sp_digit){dim.extent, dim.stride, dim.index_stride, division.multiplier, division.shift};
}

void sp_digits_of_leaves(const sp_dim *dims, int ndim, int leaf_dim, int leaf_items, sp_digit *digits,
                         sp_source *source) {
    const sp_dim run = dims[leaf_dim];
    const sp_dim leaves = {sp_larger(sp_ceil_div(run.extent, leaf_items), 1), 0, 0};
    for (int d = 0; d < ndim - 1; d++)
        digits[d] = sp_digit_of(d == leaf_dim ? leaves : dims[d]);
    /* Nothing is divided by the last extent. Without it, arrays that differ only in length have equal digits.
     */
    const sp_dim last = leaf_dim == ndim - 1 ? leaves : dims[ndim - 1];
    digits[ndim - 1] = (sp_digit){.stride = last.stride, .index_stride = last.index_stride};

    source->extent = run.extent;
    source->stride = run.stride;
    source->index_stride = run.index_stride;
    source->num_digits = (uint8_t)ndim;
    source->leaf_digit = (uint8_t)leaf_dim;
}
