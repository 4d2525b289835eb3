/* The plan of streampol_dot_rows. C and CUDA. */
#ifndef SP_KERNELS_ROW_DOTS_H
#define SP_KERNELS_ROW_DOTS_H

#include "kernels/grouped.h"

/* On a GPU, a lane loads this many adjacent items of each row, and has this many pairs in flight. */
enum { SP_DOTS_LANE_ITEMS = 4, SP_DOTS_IN_FLIGHT = 4 };

/* Strides are in bytes. */
typedef struct sp_dot_side {
    const char *first;
    int64_t rows, row_stride, head_stride, item_stride;
    sp_labels index;
} sp_dot_side;

typedef struct sp_row_dots {
    sp_dot_side u, v;
    char *out;
    int64_t pair_stride, head_stride;
    int64_t pairs, heads, width;
    sp_type type;
} sp_row_dots;

#endif
