/* The second half of a softmax, which takes each item to its share, in the order of the input's memory. */
#ifndef SP_KERNELS_SHARES_H
#define SP_KERNELS_SHARES_H

#include "kernels/grouped.h"

typedef struct sp_share_dim {
    int64_t extent;
    int64_t in, out, normalizers; /* strides in bytes */
} sp_share_dim;

typedef struct sp_shares {
    const void *in, *normalizers;
    void *out;
    int64_t count;
    sp_labels labels;
    int64_t groups, group_stride;
    sp_grouping grouping;
    sp_type item, value, out_type;
    bool is_log;
    int32_t ndim;
    int32_t row_dim; /* the one that the labels divide, or -1 */
    sp_share_dim dims[STREAMPOL_MAX_DIMS];
} sp_shares;

#endif
