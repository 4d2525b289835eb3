// The vector kernels of medians and quantiles. See sp_host_target.
#ifndef SP_KERNELS_HOST_SELECT_KERNELS_H
#define SP_KERNELS_HOST_SELECT_KERNELS_H

#include "kernels/host/kernels.h"

namespace SP_TARGET {

int64_t make_keys(const sp_key_order *order, void *keys, const void *items, int64_t count);
void span_keys(const void *keys, int64_t count, int key_size, sp_key_range *range);
int64_t keep_keys(void *to, const void *keys, int64_t count, int key_size, sp_key_range range);
void find_ranks(void *keys, void *spare, int64_t count, int key_size, int64_t before, const int64_t *ranks,
                int64_t num_ranks, uint64_t *found);

} // namespace SP_TARGET

#endif
