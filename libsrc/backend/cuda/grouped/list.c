/* Describes the arrays of a list to the tiles kernel, in a table on the GPU. */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"

/* Returns the number of digits. Neighbours with equal digits share them. */
static size_t fill_table(const sp_grouped *plan, int leaf_items, sp_source *sources, sp_digit *digits) {
    size_t used = 0;
    int64_t leaves = 0;
    for (size_t i = 0; i < plan->num_parts; i++) {
        const sp_part *part = &plan->parts[i];
        const sp_dim *dims = plan->part_dims + part->first_dim;
        const int leaf_dim = sp_leaf_dim_of_part(part, dims, leaf_items);
        sp_source *source = &sources[i];
        *source = (sp_source){.in = part->in,
                              .first_leaf = leaves,
                              .leaves = sp_leaves_of(part->count, dims[leaf_dim].extent, leaf_items),
                              .first_index = part->first_index,
                              .item = (uint8_t)part->item};
        leaves += sp_leaves_of_part(part, dims, leaf_items);
        sp_digits_of_leaves(dims, part->ndim, leaf_dim, leaf_items, digits + used, source);
        const size_t count = source->num_digits;
        if (used < count || memcmp(digits + used - count, digits + used, count * sizeof *digits) != 0)
            used += count;
        source->first_digit = (uint32_t)(used - count);
    }
    sources[plan->num_parts] = (sp_source){.first_leaf = INT64_MAX};
    return used;
}

static streampol_status upload(sp_launcher *launcher, const uint64_t *table, size_t bytes, void **uploaded) {
    SP_TRY(sp_launcher_allocate(launcher, bytes, 0, uploaded));
    const int64_t words = (int64_t)(bytes / sizeof *table);
    for (int64_t done = 0; done < words; done += SP_UPLOAD_WORDS) {
        const sp_launch_shape shape = {.blocks = 1,
                                       .threads = (unsigned)sp_smaller(words - done, SP_UPLOAD_WORDS)};
        sp_upload_args args = {.to = (uint64_t *)*uploaded + done};
        memcpy(args.words, table + done, shape.threads * sizeof *table);
        SP_TRY(sp_launcher_launch_named(launcher, SP_KERNEL_upload, shape, (void *[]){&args}));
    }
    return STREAMPOL_OK;
}

streampol_status sp_queue_list_table(sp_launcher *launcher, sp_tiles_args *tiles) {
    const sp_grouped *plan = launcher->plan;
    const size_t source_bytes = (plan->num_parts + 1) * sizeof(sp_source);
    char *table = malloc(source_bytes + (plan->num_part_dims * sizeof(sp_digit)));
    if (!table)
        return SP_FAIL_MEMORY("a list of arrays");
    const size_t digits = fill_table(plan, sp_leaf_items(launcher->route->value), (sp_source *)table,
                                     (sp_digit *)(table + source_bytes));
    void *uploaded;
    streampol_status status =
        upload(launcher, (uint64_t *)table, source_bytes + (digits * sizeof(sp_digit)), &uploaded);
    free(table);
    SP_TRY(status);
    tiles->parts = uploaded;
    tiles->part_digits = (const sp_digit *)(tiles->parts + plan->num_parts + 1);
    tiles->num_parts = (int64_t)plan->num_parts;
    return STREAMPOL_OK;
}
