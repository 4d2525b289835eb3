/* Long columns of a fold that is cut into blocks. To get the bits of rows they are copied into runs and
 * walked, unless the target has a column kernel that gives those bits. */
#ifndef SP_KERNELS_HOST_GROUPED_TRANSPOSED_H
#define SP_KERNELS_HOST_GROUPED_TRANSPOSED_H

#include "kernels/host/grouped/job.h"

/* Sets up the passes' walks and the leaves, and makes room in the stage. The strips are already cut. */
void sp_transposed_prepare(sp_job *job);

/* A route's `fold_leaf`, for a strip that lies in one line. */
void sp_transposed_fold(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                        char *bank);

#endif
