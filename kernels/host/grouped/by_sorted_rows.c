/* Running sums and products of wide rows by key. After a sort of the keys, a unit adds its key's rows one
 * after the other to one row of states, which stays in the cache. That is the order of by_tables.c, so the
 * bits do not depend on which of the two serves. */
#include "kernels/host/cursor.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"

enum {
    /* Its states stay in the L1 cache. */
    WIDEST_STRIP = 1024,
};

static void prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    sp_job_cut(job, plan->kept.dims[0].extent, WIDEST_STRIP);
    job->bank_states = job->stage_items = job->strip_width;
    job->leaf_rows = sp_larger(job->rows, 1);
    job->listed_rows = SP_HOST_TILE_ROWS + SP_HOST_ROWS_AT_ONCE;
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_pass_find_scatter(pass);
        pass->columns =
            plan->kept.dims[0].stride == job->item_size
                ? job->target->find_running_kernel(pass->fold, plan->item, pass->value, plan->skip_nan)
                : NULL;
    }
}

static void scatter_rows(const sp_worker *worker, const sp_pass *pass, const sp_host_tile *tile,
                         sp_host_states to) {
    static const int64_t only_key = 0;
    const sp_job *job = worker->job;
    const sp_dim line = {(int64_t)tile->width, job->plan->kept.dims[0].stride, 0};
    for (int32_t row = 0; row < tile->height; row++) {
        const void *items = tile->rows[row];
        __builtin_prefetch(tile->rows[row + SP_HOST_ROWS_AT_ONCE]);
        if (line.stride != job->item_size) {
            job->target->gather(worker->gathered, items, (size_t)job->item_size, &line, 1, 0);
            items = worker->gathered;
        }
        items = sp_worker_convert(worker, items, pass->loaded, line.extent);
        pass->scatter(&(sp_host_keyed_rows){items, &only_key, 1, tile->width, 0, true}, to);
    }
}

static void add_rows(const sp_worker *worker, const sp_unit *unit, char *bank, bool may_overflow) {
    const sp_job *job = worker->job;
    const char *in = (const char *)job->plan->in + sp_offset_at(&job->plan->kept, unit->first_result);
    sp_bank_clear(job, unit, bank);
    for (int64_t top = unit->first_row; top < unit->end_row; top += SP_HOST_TILE_ROWS) {
        const sp_host_tile tile = {.rows = worker->rows,
                                   .height = (int32_t)sp_smaller(SP_HOST_TILE_ROWS, unit->end_row - top),
                                   .width = (size_t)unit->width};
        sp_list_sorted_rows(worker, in, top, tile.height);
        for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
            if (pass->columns && !may_overflow)
                pass->columns(&tile, sp_bank_part(pass, bank));
            else
                scatter_rows(worker, pass, &tile, sp_bank_part(pass, bank));
        }
    }
}

/* A unit is one leaf. Vectors do not guard against an overflow, so a unit that has one is done again. */
static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    (void)first_row;
    (void)end_row;
    (void)sp_float_take(SP_FLOAT_OVERFLOW);
    add_rows(worker, unit, bank, false);
    if (sp_float_take(SP_FLOAT_OVERFLOW))
        add_rows(worker, unit, bank, true);
}

static void finish(const sp_job *job, const sp_unit *unit, char *bank) {
    const uint64_t count = (uint64_t)(unit->end_row - unit->first_row);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states all = sp_bank_part(pass, bank);
        const sp_host_results results = {all.states, all.counts ? all.counts : &count, 1, all.counts ? 1 : 0,
                                         (size_t)unit->width};
        sp_results_write(job, pass, pass->banked, results, unit->group, unit->first_result);
    }
}

const sp_host_route sp_by_sorted_rows = {
    "rows, after a sort of the keys", prepare, NULL, fold_leaf, finish, sp_run_units};
