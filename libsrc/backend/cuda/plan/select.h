/* The route of a median or a quantile. */
#ifndef SP_BACKEND_CUDA_PLAN_SELECT_H
#define SP_BACKEND_CUDA_PLAN_SELECT_H

#include "base/writer.h"
#include "kernels/grouped.h"

/* Its `value` is the type of the keys. A tile of histograms has its `columns`, and a block of lists its
 * `block_results`. */
sp_route sp_route_for_selection(const sp_grouped *grouped);

/* Whether a call by keys sorts them, even if they come with their sort. */
bool sp_selection_sorts(const sp_grouped *grouped, const sp_route *route);

void sp_write_selection(sp_writer *text, const sp_grouped *grouped, const sp_route *route);

#endif
