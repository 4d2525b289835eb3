/* The second half of a softmax on the host. */
#ifndef SP_KERNELS_HOST_SHARES_H
#define SP_KERNELS_HOST_SHARES_H

#include "kernels/host/kernels.h"
#include "kernels/shares.h"

/* Writes the shares of the items from position `first` to `end`. The labels have been checked. With no
 * `target`, it spoils them instead. */
void sp_write_shares(const sp_host_target *target, const sp_shares *shares, int64_t first, int64_t end);

#endif
