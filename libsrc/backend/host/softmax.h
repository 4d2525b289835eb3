/* A softmax on the host. */
#ifndef SP_BACKEND_HOST_SOFTMAX_H
#define SP_BACKEND_HOST_SOFTMAX_H

#include "backend/host/reduce.h"
#include "kernels/grouped.h"

typedef streampol_status sp_host_reducer(const sp_host_settings *settings, const sp_grouped *plan);

/* `reduce` finds the normalizers, and checks the labels. */
streampol_status sp_host_softmax(const sp_host_settings *settings, const sp_grouped *plan,
                                 sp_host_reducer *reduce);

void sp_host_spoil_softmax(const sp_grouped *plan);

#endif
