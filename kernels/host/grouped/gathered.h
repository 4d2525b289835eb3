/* A quicker `run` for the commonest call with an index: a float32 sum or mean of many short segments. The
 * loader's route would spend more on each segment than on its rows. The bits are the same. */
#ifndef SP_KERNELS_HOST_GROUPED_GATHERED_H
#define SP_KERNELS_HOST_GROUPED_GATHERED_H

#include "kernels/host/grouped/job.h"

/* For a job of sp_by_loader. Other calls, and the segments that it cannot take, go to sp_run_units. */
void sp_run_gathered(const sp_worker *worker, int64_t first, int64_t end);

#endif
