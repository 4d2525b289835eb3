/* Results whose own items are the nearest in memory: rows, segments, and the arrays of a list. The kernels
 * for whole arrays fold them, one result at a time. */
#include <string.h>

#include "kernels/host/cursor.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"
#include "kernels/host/grouped/segments.h"
#include "kernels/matrix.h"

static void cut_into_results(sp_job *job) {
    sp_job_cut(job, job->plan->kept_count, 1);
    job->bank_states = 1;
    /* A walk cuts a leaf of a narrower type further. */
    job->leaf_rows = SP_HOST_RUN_BYTES / job->item_size;
    for (int32_t p = 0; p < job->num_passes; p++)
        job->passes[p].has_counts = true;
}

static void finish(const sp_job *job, const sp_unit *unit, char *bank) {
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        const sp_host_states one = sp_bank_part(pass, bank);
        sp_results_write(job, pass, pass->banked, (sp_host_results){one.states, one.counts, 0, 0, 1},
                         unit->group, unit->first_result);
    }
}

/* ---- Rows and segments */

static void prepare(sp_job *job) {
    const sp_grouped *plan = job->plan;
    cut_into_results(job);
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_pass_start_walk(job, pass, plan->item, plan->reduced.dims, plan->reduced.ndim, &pass->walk);
        pass->banked = pass->walk.fold;
    }
    if (plan->grouping == SP_BY_OFFSETS)
        sp_segments_prepare(job);
}

static void fold_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                      char *bank) {
    const sp_job *job = worker->job;
    const char *in = (const char *)job->plan->in + sp_offset_at(&job->plan->kept, unit->first_result);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_host_partial partial;
        sp_walk_fold(&pass->walk, in, first_row, end_row, &partial);
        sp_pass_keep(pass, &partial, sp_bank_part(pass, bank), 0);
    }
}

/* Results of one leaf each. */
static void fold_batch(const sp_worker *worker, int64_t first, size_t number) {
    const sp_job *job = worker->job;
    const sp_grouped *plan = job->plan;
    const int shift = __builtin_ctzll((uint64_t)job->item_size);
    int64_t starts[SP_BATCH];
    int64_t ends[SP_BATCH];
    sp_cursor at;
    sp_cursor_seek(&at, &plan->kept, first);
    for (size_t done = 0; done < number;) {
        const int64_t taken = sp_smaller((int64_t)(number - done), plan->kept.dims[0].extent - at.steps[0]);
        const int64_t step = plan->kept.dims[0].stride >> shift;
        for (int64_t i = 0, start = at.offset >> shift; i < taken; i++, done++, start += step) {
            starts[done] = start;
            ends[done] = start + job->rows;
        }
        sp_cursor_advance(&at, &plan->kept, 0, taken);
    }

    const bool are_runs = plan->reduced.ndim == 1 && plan->reduced.dims[0].stride == job->item_size;
    const bool are_adjacent = plan->kept.ndim == 1 && plan->kept.dims[0].stride == job->rows * job->item_size;
    const int64_t readable_end = are_adjacent ? (first + (int64_t)number) * job->rows : INT64_MIN;
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        if (are_runs && pass->cut == SP_CUT_TREE && pass->short_runs.loaded == plan->item) {
            pass->short_runs.kernels.runs(
                &(sp_host_runs){plan->in, 0, starts, ends, number, plan->skip_nan, readable_end},
                worker->batch);
        } else {
            for (size_t i = 0; i < number; i++) {
                sp_host_partial partial;
                sp_walk_fold(&pass->walk, (const char *)plan->in + (starts[i] << shift), 0, job->rows,
                             &partial);
                sp_pass_keep(pass, &partial, worker->batch, i);
            }
        }
        const sp_host_results results = {worker->batch.states, worker->batch.counts, 1, 1, number};
        sp_results_write(job, pass, pass->banked, results, 0, first);
    }
}

static void run(const sp_worker *worker, int64_t first, int64_t end) {
    const sp_job *job = worker->job;
    if (job->offsets.first) {
        sp_segments_run(worker, first, end);
    } else if (job->rows > job->leaf_rows) {
        sp_run_units(worker, first, end);
    } else {
        const int64_t batch = sp_smaller(SP_BATCH, job->leaf_rows / job->rows);
        for (; first < end; first += batch)
            fold_batch(worker, first, (size_t)sp_smaller(batch, end - first));
    }
}

const sp_host_route sp_by_runs = {"runs", prepare, NULL, fold_leaf, finish, run};
const sp_host_route sp_by_sorted_runs = {
    "runs, after a sort of the keys", prepare, NULL, fold_leaf, finish, run};

/* ---- Lists. A leaf may hold many small arrays, or a piece of a large one. */

static bool keeps_value_type(const sp_job *job, const sp_pass *pass, sp_type item) {
    if (pass->cut == SP_CUT_TREE)
        return sp_choose_batch(job->target, pass->fold, item, pass->value, false).value == pass->value;
    return job->target->find_kernel(pass->fold, item, pass->value) != NULL;
}

static void prepare_list(sp_job *job) {
    const sp_grouped *plan = job->plan;
    cut_into_results(job);
    /* All the arrays must give states of one type. */
    for (sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        for (size_t i = 0; i < plan->num_parts; i++)
            if (!keeps_value_type(job, pass, plan->parts[i].item))
                pass->value = sp_widest_of(pass->value);
        pass->banked = sp_host_find_fold(pass->fold, pass->value);
    }
}

static const sp_part *part_holding(const sp_grouped *plan, int64_t index) {
    size_t low = 0;
    for (size_t high = plan->num_parts; high - low > 1;) {
        const size_t middle = low + ((high - low) / 2);
        *(plan->parts[middle].first_index <= index ? &low : &high) = middle;
    }
    return &plan->parts[low];
}

/* Only the items from leaf[0] to leaf[1] count. Not inlined, to keep its frame out of the recursion. */
__attribute__((noinline)) static void fold_part(const sp_job *job, const sp_pass *pass, const sp_part *part,
                                                const int64_t leaf[2], sp_host_partial *partial) {
    sp_walk walk;
    sp_pass_start_walk(job, pass, part->item, job->plan->part_dims + part->first_dim, part->ndim, &walk);
    sp_walk_fold(&walk, part->in, sp_larger(leaf[0] - part->first_index, 0),
                 sp_smaller(leaf[1] - part->first_index, part->count), partial);
    if (pass->banked->index_offset) {
        int64_t index;
        memcpy(&index, partial->state + pass->banked->index_offset, sizeof index);
        index += index >= 0 ? part->first_index : 0;
        memcpy(partial->state + pass->banked->index_offset, &index, sizeof index);
    }
}

static void fold_parts(const sp_job *job, const sp_pass *pass, const sp_part *first, const sp_part *last,
                       const int64_t leaf[2], sp_host_partial *partial) {
    if (first == last) {
        fold_part(job, pass, first, leaf, partial);
        return;
    }
    const sp_part *middle = first + ((last - first) / 2);
    sp_host_partial later;
    fold_parts(job, pass, first, middle, leaf, partial);
    fold_parts(job, pass, middle + 1, last, leaf, &later);
    pass->banked->merge(partial, &later);
}

static void fold_list_leaf(const sp_worker *worker, const sp_unit *unit, int64_t first_row, int64_t end_row,
                           char *bank) {
    (void)unit;
    const sp_job *job = worker->job;
    const sp_part *first = part_holding(job->plan, first_row);
    const sp_part *last = part_holding(job->plan, end_row - 1);
    for (const sp_pass *pass = job->passes; pass < job->passes + job->num_passes; pass++) {
        sp_host_partial partial;
        fold_parts(job, pass, first, last, (const int64_t[]){first_row, end_row}, &partial);
        sp_pass_keep(pass, &partial, sp_bank_part(pass, bank), 0);
    }
}

const sp_host_route sp_by_list = {"runs of each array", prepare_list, NULL,
                                  fold_list_leaf,       finish,       sp_run_units};
