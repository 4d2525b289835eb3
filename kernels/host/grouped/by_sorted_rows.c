/* Running sums and products of wide rows by key. After a sort of the keys, a unit adds its key's rows one
 * after the other to one row of states, which stays in the cache. That is the order of by_tables.c, so the
 * bits do not depend on which of the two serves. */
#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"

enum {
    /* Its states stay in the L1 cache. */
    WIDEST_STRIP = 1024,
    /* Rows lie anywhere, so the start of each is prefetched this many rows ahead. */
    LEAD_ROWS = 8,
    PREFETCHED_BYTES = 512,
};

static void prepare(sp_job *job) {
    sp_job_cut(job, job->plan->kept.dims[0].extent, WIDEST_STRIP);
    job->bank_states = job->stage_items = job->strip_width;
    job->leaf_rows = sp_larger(job->rows, 1);
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++)
        sp_pass_find_scatter(job, pass);
}

static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    static const int64_t only_key = 0;
    const sp_job *job = worker->job;
    const sp_grouped *plan = job->plan;
    const char *in = (const char *)plan->in + sp_offset_at(&plan->kept, unit->first_result);
    const sp_dim line = {unit->width, plan->kept.dims[0].stride, 0};
    const int64_t down = plan->reduced.dims[0].stride;
    const int64_t last = sp_label_at(&job->offsets, job->groups) - 1;
    const int64_t prefetched = sp_smaller(line.extent * line.stride, PREFETCHED_BYTES);

    sp_bank_clear(job, unit, bank);
    for (int64_t row = first_row; row < end_row; row++) {
        const char *ahead = in + (job->sorted[sp_smaller(row + LEAD_ROWS, last)] * down);
        for (int64_t at = 0; at < prefetched + 63; at += 64)
            __builtin_prefetch(ahead + sp_smaller(at, prefetched - 1));
        const void *items = in + (job->sorted[row] * down);
        if (line.stride != job->item_size) {
            job->target->gather(worker->gathered, items, (size_t)job->item_size, &line, 1, 0);
            items = worker->gathered;
        }
        for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
            const sp_host_keyed_rows one = {sp_worker_convert(worker, items, pass->loaded, unit->width),
                                            &only_key, 1, (size_t)unit->width, 0, true};
            pass->scatter(&one, sp_bank_part(pass, bank));
        }
    }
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

const sp_host_route sp_by_sorted_rows = {"rows, after a sort of the keys", prepare, NULL, fold_leaf, finish, sp_run_units};
