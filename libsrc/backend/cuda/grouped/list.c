/* Describes the arrays of a list to the tiles kernel, in a table on the GPU. */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/grouped/digits.h"
#include "backend/cuda/grouped/families.h"

/* A warp takes a run of the innermost dimension, unless that would leave most of its lanes idle. */
static sp_batching batching_of(const sp_dim *dims, int ndim, int items) {
    int longest = 0;
    for (int d = 1; d < ndim && dims[0].extent < (int64_t)SP_WARP_THREADS * items / 2; d++)
        longest = dims[d].extent > dims[longest].extent ? d : longest;
    const int64_t lanes = sp_smaller(sp_ceil_div(dims[0].extent, items), SP_WARP_THREADS);
    const int64_t interleave = ndim == 1 ? SP_WARP_THREADS : lanes;
    return (sp_batching){longest, longest == 0 ? interleave : 1, items};
}

/* Returns the number of digits. Neighbours with equal digits share them. */
static size_t fill_table(const sp_grouped *plan, sp_source *sources, sp_digit *digits, int64_t *batches) {
    size_t used = 0;
    for (size_t i = 0; i < plan->num_parts; i++) {
        const sp_part *part = &plan->parts[i];
        const sp_dim *dims = plan->part_dims + part->first_dim;
        sp_source *source = &sources[i];
        *source = (sp_source){.in = part->in,
                              .first_batch = *batches,
                              .first_index = part->first_index,
                              .item = (uint8_t)part->item};
        *batches += sp_digits_of_batches(dims, part->ndim,
                                         batching_of(dims, part->ndim, sp_batch_items(plan->route.value)),
                                         digits + used, source);
        const size_t count = source->num_digits;
        if (used < count || memcmp(digits + used - count, digits + used, count * sizeof *digits) != 0)
            used += count;
        source->first_digit = (uint32_t)(used - count);
    }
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
    const size_t source_bytes = plan->num_parts * sizeof(sp_source);
    char *table = malloc(source_bytes + ((plan->num_part_dims + plan->num_parts) * sizeof(sp_digit)));
    if (!table)
        return SP_FAIL_MEMORY("a list of arrays");
    const size_t digits =
        fill_table(plan, (sp_source *)table, (sp_digit *)(table + source_bytes), &tiles->batches);
    void *uploaded;
    streampol_status status =
        upload(launcher, (uint64_t *)table, source_bytes + (digits * sizeof(sp_digit)), &uploaded);
    free(table);
    SP_TRY(status);
    tiles->parts = uploaded;
    tiles->part_digits = (const sp_digit *)(tiles->parts + plan->num_parts);
    tiles->num_parts = (int64_t)plan->num_parts;
    return STREAMPOL_OK;
}
