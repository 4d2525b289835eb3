/* The plan of streampol_take_rows. C and CUDA. */
#ifndef SP_KERNELS_ROW_COPIES_H
#define SP_KERNELS_ROW_COPIES_H

#include "kernels/grouped.h"

enum { SP_COPIES_IN_FLIGHT = 4 };

/* Strides are in bytes. */
typedef struct sp_row_copies {
    const char *in;
    char *out;
    sp_labels index;
    int64_t in_rows, in_stride, out_rows, out_stride, row_bytes;
} sp_row_copies;

#endif
