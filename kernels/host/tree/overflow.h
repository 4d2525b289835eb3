// Vectors add a leaf as it is, which is fastest and nearly always safe. If the processor then reports an
// overflow, the scalar fold redoes the sums that are not finite. NaNs and infinities among the items raise
// no such flag, and give the same either way.
#ifndef SP_KERNELS_HOST_TREE_OVERFLOW_H
#define SP_KERNELS_HOST_TREE_OVERFLOW_H

#include "kernels/host/float_mode.h"
#include "kernels/host/kernels.h"
#include "kernels/host/tree/arithmetic.h"

// `states` are the sums of the tile's columns, in the items' natural value type. It serves every target.
void sp_mend_sums(void *states, const sp_host_tile *tile, sp_type item, bool skip_nan);

namespace SP_TARGET {

template <class Item, class Math>
inline constexpr bool needs_mending =
    Math::has_signs && !Math::multiplies && may_overflow<PartOf<Item>, typename Math::V>;

} // namespace SP_TARGET

#endif
