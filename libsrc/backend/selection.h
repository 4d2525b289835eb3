/* What both back ends need to know of a plan's medians and quantiles. */
#ifndef SP_BACKEND_SELECTION_H
#define SP_BACKEND_SELECTION_H

#include "kernels/select/selection.h"

bool sp_has_selections(const sp_grouped *plan);

/* A copy with only the other outputs, of which there may be none. */
void sp_without_selections(const sp_grouped *plan, sp_grouped *folds);

/* Returns how many an output has, by rising q. For any other op than `quantile` that is the median alone. */
int64_t sp_quantiles_of(const sp_grouped *plan, const sp_output *output, const sp_quantile **quantiles);

sp_selection sp_selection_of(const sp_grouped *plan, const sp_output *output);

#endif
