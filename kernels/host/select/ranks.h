/* The ranks that one result's quantiles need, and the results of the keys that were found there. */
#ifndef SP_KERNELS_HOST_SELECT_RANKS_H
#define SP_KERNELS_HOST_SELECT_RANKS_H

#include "kernels/select/selection.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sp_ranks {
    const sp_selection *selection;
    const sp_quantile *quantiles; /* by rising q */
    int64_t num_quantiles;
    int64_t items, nans; /* of the result */
    /* The ranks rise. Both arrays have room for two for each quantile. */
    int64_t count;
    int64_t *ranks;
    uint64_t *keys;
} sp_ranks;

/* Sets `count` and `ranks`. There are none if the result is NaN or a fill. */
void sp_ranks_list(sp_ranks *ranks);

/* Once `keys` are set. */
void sp_ranks_write(const sp_ranks *ranks, char *out);

#ifdef __cplusplus
}
#endif

#endif
