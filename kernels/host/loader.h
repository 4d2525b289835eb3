/* Loads a block of a call's items, weights or mask, through its sorted keys and its index, to adjacent
 * places. */
#ifndef SP_KERNELS_HOST_LOADER_H
#define SP_KERNELS_HOST_LOADER_H

#include "kernels/grouped.h"
#include "kernels/host/kernels.h"

/* The index has been checked. */
typedef struct sp_loader {
    const sp_grouped *plan;
    const sp_host_target *target;
    const int64_t *sorted; /* NULL, or the rows at the positions that blocks name */
    int64_t positions;
} sp_loader;

/* Its columns are within one line of the kept positions. It has items. */
typedef struct sp_block {
    int64_t first_row, height;
    int64_t first_result, width;
} sp_block;

/* Beside SP_WHERE and SP_WEIGHTS. */
enum { SP_ITEMS = SP_COMPANIONS };

/* Row after row, in the array's own type: in place, or in `to`. */
const void *sp_load_block(const sp_loader *loader, int array, const sp_block *block, void *to);

/* The same for the index, of a call whose rows are sorted. The block has one column. */
const void *sp_load_sorted_index(const sp_loader *loader, const sp_block *block, void *to);

/* Keeps those of `count` items, `step` items apart, whose byte of `mask` is set, and returns their number.
 * `mask` has the same step, or is NULL for all. `to` may be `from`. */
int64_t sp_compact(void *to, const void *from, const uint8_t *mask, int64_t count, int64_t step,
                   int64_t size);

#endif
