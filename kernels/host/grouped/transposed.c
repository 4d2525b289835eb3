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

static bool has_rows_for_vectors(const sp_job *job) {
    const sp_grouped *plan = job->plan;
    const int64_t row_bytes = job->strip_width * job->item_size;
    const bool are_adjacent = plan->grouping != SP_BY_KEYS && plan->reduced.dims[0].stride == row_bytes;
    return plan->kept.dims[0].stride == job->item_size &&
           (are_adjacent || row_bytes >= NARROWEST_TRANSPOSED_BYTES);
}

void sp_transposed_prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    const sp_dim run = {SP_HOST_BLOCK_ITEMS, job->item_size, 0};
    job->leaf_rows = SP_HOST_BLOCK_ITEMS;
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_pass_start_walk(job, pass, plan->item, &run, 1, &pass->walk);
        pass->block_columns = has_rows_for_vectors(job) && !plan->skip_nan
                                  ? job->target->find_block_column_kernel(pass->fold, plan->item, pass->value)
                                  : NULL;
        /* It reads the items in place, so no other pass has longer blocks. */
        if (pass->block_columns)
            job->leaf_rows = pass->walk.room;
    }
    job->listed_rows = sp_smaller(job->leaf_rows, job->rows) + SP_HOST_ROWS_AT_ONCE;
    job->stage_items =
        sp_larger(job->stage_items, band_width(job) * (sp_smaller(job->leaf_rows, job->rows) + GAP_ITEMS));
}

static sp_host_tile tile_at(const sp_worker *worker, const char *in, int64_t width, int64_t first_row,
                            int64_t height) {
    const int64_t down = worker->job->plan->reduced.dims[0].stride;
    sp_host_tile tile = {.first = in + (first_row * down),
                         .pitch = down,
                         .height = (int32_t)height,
                         .width = (size_t)width,
                         .lanes = worker->lanes};
    if (worker->job->sorted) {
        sp_list_sorted_rows(worker, in, first_row, height);
        tile.rows = worker->rows;
    }
    return tile;
}

static void copy_band(const sp_worker *worker, const char *in, int64_t width, int64_t first_row,
                      int64_t height, int64_t pitch) {
    const sp_job *job = worker->job;
    const int64_t across = job->plan->kept.dims[0].stride;
    if (across != job->item_size || width * across < NARROWEST_TRANSPOSED_BYTES) {
        for (int64_t column = 0; column < width; column++)
            sp_gather_column(job, worker->gathered + (column * pitch), in + (column * across), first_row,
                             height);
        return;
    }
    const sp_host_tile tile = tile_at(worker, in, width, first_row, height);
    job->target->transpose(worker->gathered, pitch, &tile, (size_t)job->item_size);
}

void sp_transposed_fold(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                        char *bank) {
    const sp_job *job = worker->job;
    const int64_t height = end_row - first_row;
    const int64_t pitch = (height + GAP_ITEMS - (height % (GAP_ITEMS / 2))) * job->item_size;
    const char *in = (const char *)job->plan->in + sp_offset_at(&job->plan->kept, unit->first_result);
    bool needs_runs = false;
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        if (pass->block_columns) {
            const sp_host_tile tile = tile_at(worker, in, unit->width, first_row, height);
            pass->block_columns(&tile, sp_bank_part(pass, bank));
        } else {
            needs_runs = true;
        }
    }
    for (int64_t first = 0, width; needs_runs && first < unit->width; first += width) {
        width = sp_smaller(band_width(job), unit->width - first);
        copy_band(worker, in + (first * job->plan->kept.dims[0].stride), width, first_row, height, pitch);
        for (int64_t column = 0; column < width; column++) {
            for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
                if (pass->block_columns)
                    continue;
                sp_host_partial partial;
                sp_walk_fold(&pass->walk, worker->gathered + (column * pitch), 0, height, &partial);
                sp_pass_keep(pass, &partial, sp_bank_part(pass, bank), (size_t)(first + column));
            }
        }
    }
}
