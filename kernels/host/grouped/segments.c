#include "kernels/host/grouped/segments.h"

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"

enum {
    /* A batch's rows stay in the cache for each column and each op. */
    BATCH_ROWS = 4096,
    /* Scalar code gets this far in the time that a unit takes to start and stop. */
    LONGEST_SCALAR_RUN = 48,
    /* Past this, gathering each column costs more than a tile. */
    LONGEST_GATHERED_RUN = 128,
};

void sp_segments_prepare(sp_job *job) {
    job->short_rows = job->strip_width > 1 ? LONGEST_GATHERED_RUN : BATCH_ROWS;
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        if (pass->cut != SP_CUT_TREE)
            job->short_rows = sp_smaller(
                job->short_rows, pass->cut == SP_CUT_BLOCKS ? SP_HOST_SHORT_BLOCK_ITEMS : LONGEST_SCALAR_RUN);
    }
    job->stage_items = sp_larger(job->stage_items, sp_smaller(BATCH_ROWS, job->rows));
}

static void fold_column(const sp_worker *worker, int64_t position, int64_t first_group, const int64_t *bounds,
                        size_t number) {
    const sp_job *job = worker->job;
    const sp_grouped *plan = job->plan;
    const int64_t rows = bounds[number] - bounds[0];
    const char *items = worker->gathered;
    if (rows > 0) {
        const char *in = (const char *)plan->in + sp_offset_at(&plan->kept, position);
        if (!job->sorted && plan->reduced.dims[0].stride == job->item_size)
            items = in + (bounds[0] * job->item_size);
        else
            sp_gather_column(job, worker->gathered, in, bounds[0], rows);
    }
    uint64_t sizes[SP_BATCH];
    for (size_t i = 0; plan->skip_nan && i < number; i++)
        sizes[i] = (uint64_t)(bounds[i + 1] - bounds[i]);

    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_runs runs = {sp_worker_convert(worker, items, pass->short_runs.loaded, rows),
                                   bounds[0],
                                   bounds,
                                   bounds + 1,
                                   number,
                                   plan->skip_nan,
                                   bounds[number]};
        pass->short_runs.kernels.runs(&runs, worker->batch);
        const sp_host_results results = {worker->batch.states, worker->batch.counts, 1, 1, number};
        sp_results_write_groups(job, pass, pass->short_runs.fold, results,
                                plan->skip_nan ? sizes : results.counts, first_group, position);
    }
}

static void run_groups(const sp_worker *worker, int64_t strip, int64_t first_group, const int64_t *bounds,
                       int64_t number) {
    const sp_job *job = worker->job;
    for (int64_t first = 0, end; first < number; first = end) {
        end = first;
        while (end < number && bounds[end + 1] - bounds[end] <= job->short_rows &&
               bounds[end + 1] - bounds[first] <= BATCH_ROWS)
            end++;
        const sp_unit unit = sp_unit_of(job, strip, first_group + first, bounds[first], bounds[first + 1]);
        if (end == first) {
            sp_run_unit(worker, &unit);
            end++;
            continue;
        }
        for (int64_t column = 0; column < unit.width; column++)
            fold_column(worker, unit.first_result + column, unit.group, bounds + first,
                        (size_t)(end - first));
    }
}

void sp_segments_run(const sp_worker *worker, int64_t first, int64_t end) {
    const sp_job *job = worker->job;
    sp_label_buffer buffer;
    for (int64_t number; first < end; first += number) {
        const int64_t strip = first / job->groups;
        const int64_t group = first % job->groups;
        number = sp_smaller(SP_BATCH, sp_smaller(end - first, job->groups - group));
        run_groups(worker, strip, group,
                   sp_labels_read(job->target, &job->offsets, group, number + 1, &buffer), number);
    }
}
