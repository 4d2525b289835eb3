// The steps that make a run of what a kernel cannot read in place. See sp_host_target.
#ifndef SP_KERNELS_HOST_STAGING_H
#define SP_KERNELS_HOST_STAGING_H

#include "kernels/host/kernels.h"

namespace SP_TARGET {

void gather(void *to, const void *from, size_t item_size, const sp_dim *row, size_t rows, int64_t row_stride);
void transpose(void *to, int64_t to_pitch, const sp_host_tile *tile, size_t item_size);
void widen(void *to, sp_type value, const void *from, sp_type item, size_t count);
size_t drop_nans(void *to, const void *from, sp_type item, size_t count);
void weigh(void *to, const void *items, const void *weights, sp_type type, size_t count, size_t width);
void pad(void *to, const void *items, const uint8_t *mask, sp_type type, size_t count, bool with_ones);
void share(void *items, const void *peaks, const void *scales, sp_type type, size_t count, bool is_log);
bool sum_gathered(const sp_host_gathered *segment, float *out);

} // namespace SP_TARGET

#endif
