#include "kernels/host/grouped/transposed.h"

#include "kernels/host/cursor.h"

enum {
    /* This much of each row is copied at once: a few cache lines, and at most a megabyte in all. */
    BAND_BYTES = 256,
    /* A gap between the runs keeps them out of each other's cache sets. */
    GAP_ITEMS = 64,
    /* Narrower rows are gathered column by column. */
    NARROWEST_TRANSPOSED_BYTES = 16,
};

static int64_t band_width(const sp_job *job) {
    return sp_smaller(BAND_BYTES / job->item_size, job->strip_width);
}

void sp_transposed_prepare(sp_job *job) {
    const sp_dim run = {SP_HOST_BLOCK_ITEMS, job->item_size, 0};
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
        sp_pass_start_walk(job, pass, job->plan->item, &run, 1, &pass->walk);
    job->leaf_rows = SP_HOST_BLOCK_ITEMS;
    job->listed_rows = sp_smaller(job->leaf_rows, job->rows) + SP_HOST_ROWS_AT_ONCE;
    job->stage_items =
        sp_larger(job->stage_items, band_width(job) * (sp_smaller(job->leaf_rows, job->rows) + GAP_ITEMS));
}

static void copy_band(const sp_worker *worker, const char *in, int64_t width, int64_t first_row,
                      int64_t height, int64_t pitch) {
    const sp_job *job = worker->job;
    const int64_t across = job->plan->kept.dims[0].stride;
    const int64_t down = job->plan->reduced.dims[0].stride;
    if (across != job->item_size || width * across < NARROWEST_TRANSPOSED_BYTES) {
        for (int64_t column = 0; column < width; column++)
            sp_gather_column(job, worker->gathered + (column * pitch), in + (column * across), first_row,
                             height);
        return;
    }
    sp_host_tile tile = {
        .first = in + (first_row * down), .pitch = down, .height = (int32_t)height, .width = (size_t)width};
    if (job->sorted) {
        sp_list_sorted_rows(worker, in, first_row, height);
        tile.rows = worker->rows;
    }
    job->target->transpose(worker->gathered, pitch, &tile, (size_t)job->item_size);
}

void sp_transposed_fold(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                        char *bank) {
    const sp_job *job = worker->job;
    const int64_t height = end_row - first_row;
    const int64_t pitch = (height + GAP_ITEMS - (height % (GAP_ITEMS / 2))) * job->item_size;
    const char *in = (const char *)job->plan->in + sp_offset_at(&job->plan->kept, unit->first_result);
    for (int64_t first = 0, width; first < unit->width; first += width) {
        width = sp_smaller(band_width(job), unit->width - first);
        copy_band(worker, in + (first * job->plan->kept.dims[0].stride), width, first_row, height, pitch);
        for (int64_t column = 0; column < width; column++) {
            for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
                sp_host_partial partial;
                sp_walk_fold(&pass->walk, worker->gathered + (column * pitch), 0, height, &partial);
                sp_pass_keep(pass, &partial, sp_bank_part(pass, bank), (size_t)(first + column));
            }
        }
    }
}
