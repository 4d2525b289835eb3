/* Products of pairs of rows on the host. */
#ifndef SP_KERNELS_HOST_ROW_DOTS_H
#define SP_KERNELS_HOST_ROW_DOTS_H

#include "kernels/row_dots.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes the results of one pair, whose rows are these. */
void sp_host_dot_pair(const sp_row_dots *dots, int64_t pair, int64_t u_row, int64_t v_row);

#ifdef __cplusplus
}
#endif

#endif
