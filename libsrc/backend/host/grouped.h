/* Runs a grouped reduction on the host: checks the labels, and shares the work among threads. */
#ifndef SP_BACKEND_HOST_GROUPED_H
#define SP_BACKEND_HOST_GROUPED_H

#include "backend/host/reduce.h"
#include "kernels/grouped.h"

/* Finishes before it returns. With bad labels or short of memory, it fails and writes nothing. A bad
 * index of a custom op spoils the results. */
streampol_status sp_host_reduce_grouped(const sp_host_settings *settings, const sp_grouped *plan);

/* Replaces every result, for a call that has failed where its caller cannot see that yet. */
void sp_host_spoil(const sp_grouped *plan);

#endif
