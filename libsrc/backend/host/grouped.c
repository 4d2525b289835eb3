/* The units are cut into tasks of equal work, which threads take in turn. A unit that is larger than a
 * task waits until the end, and then all the threads take subtrees of it. */
#include "backend/host/grouped.h"

#include <stdlib.h>
#include <string.h>

#include "backend/checks.h"
#include "backend/host/custom.h"
#include "backend/host/exact.h"
#include "backend/host/labels.h"
#include "backend/host/outputs.h"
#include "backend/host/select.h"
#include "backend/host/softmax.h"
#include "backend/host/workers.h"
#include "backend/selection.h"
#include "base/error.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/grouped/results.h"
#include "kernels/host/grouped/routes.h"
#include "kernels/spoil.h"

enum {
    /* A worker is worth waking for about a megabyte. */
    BYTES_FOR_A_THREAD = 1 << 20,
    /* Enough to even out the threads' loads. */
    TASKS_FOR_A_THREAD = 4,
    MOST_TASKS = 256,
    /* What it costs to start and finish a unit, in rows. */
    UNIT_WORK = 8,
    /* Large tables get fewer threads, down to one, to stay below this. */
    MOST_SHARED_SCRATCH_BYTES = 256 << 20,
};

typedef struct team {
    sp_job *job;
    int threads, most_tasks;
    size_t worker_bytes;
    char *memory; /* each thread's, then a bank for each task */

    atomic_int next_worker, next_task;
    int tasks;
    /* A task is the units from its start to its end, or else a subtree of `shared`. */
    int64_t starts[MOST_TASKS + 1], ends[MOST_TASKS];
    const sp_unit *shared;
    int64_t subtree_leaves; /* a power of two */
} team;

static int64_t work_before(const sp_job *job, int64_t unit) {
    if (!job->offsets.first)
        return unit * (job->rows + UNIT_WORK);
    const int64_t start = sp_label_at(&job->offsets, 0);
    const int64_t rows = (unit / job->groups * (sp_label_at(&job->offsets, job->groups) - start)) +
                         (sp_label_at(&job->offsets, unit % job->groups) - start);
    return rows + (unit * UNIT_WORK);
}

/* The first unit that has at least this much work before it. */
static int64_t unit_after(const sp_job *job, int64_t work) {
    int64_t low = 0;
    for (int64_t high = job->groups * job->strips; low < high;) {
        const int64_t middle = low + ((high - low) / 2);
        if (work_before(job, middle) < work)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static char *bank_of_task(const team *all, int task) {
    return all->memory + ((size_t)all->threads * all->worker_bytes) + ((size_t)task * all->job->bank_bytes);
}

static void take_tasks(void *argument) {
    team *all = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    sp_worker worker;
    sp_worker_init(&worker, all->job,
                   all->memory + ((size_t)atomic_fetch_add(&all->next_worker, 1) * all->worker_bytes));
    for (int task; (task = atomic_fetch_add(&all->next_task, 1)) < all->tasks;) {
        if (all->shared) {
            const int64_t first = task * all->subtree_leaves;
            sp_fold_leaves(&worker, all->shared, first,
                           sp_smaller(all->subtree_leaves, all->shared->leaves - first));
            memcpy(bank_of_task(all, task), worker.banks, all->job->bank_bytes);
        } else {
            all->job->route->run(&worker, all->starts[task], all->ends[task]);
        }
    }
    sp_float_mode_restore(&mode);
}

static void share_tasks(team *all, int tasks, int threads) {
    all->tasks = tasks;
    atomic_store(&all->next_worker, 0);
    atomic_store(&all->next_task, 0);
    if (threads > 1)
        sp_workers_share(take_tasks, all, threads - 1);
    else
        take_tasks(all);
}

static void share_unit(team *all, const sp_unit *unit) {
    all->shared = unit;
    all->subtree_leaves = 1;
    while (all->subtree_leaves * all->most_tasks < unit->leaves)
        all->subtree_leaves *= 2;
    const int subtrees = (int)sp_pieces(unit->leaves, all->subtree_leaves);
    share_tasks(all, subtrees, (int)sp_smaller(all->threads, subtrees));
    for (int width = 1; width < subtrees; width *= 2)
        for (int left = 0; left + width < subtrees; left += 2 * width)
            sp_bank_merge(all->job, unit, bank_of_task(all, left), bank_of_task(all, left + width));
    all->job->route->finish(all->job, unit, bank_of_task(all, 0));
    all->shared = NULL;
}

static void run_on_threads(team *all) {
    const sp_job *job = all->job;
    const int64_t task_work = sp_pieces(work_before(job, job->groups * job->strips), all->most_tasks);
    int busy = 0;
    all->starts[0] = 0;
    for (int task = 0; task < all->most_tasks; task++) {
        all->ends[task] = all->starts[task + 1] = unit_after(job, (task + 1) * task_work);
        /* A unit of more than a task's work is the last that starts in its task. */
        if (all->ends[task] > all->starts[task]) {
            const sp_unit last = sp_unit_at(job, all->ends[task] - 1);
            all->ends[task] -= last.end_row - last.first_row > task_work && last.leaves >= TASKS_FOR_A_THREAD;
        }
        busy += all->ends[task] > all->starts[task];
    }
    share_tasks(all, all->most_tasks, (int)sp_smaller(all->threads, busy));
    for (int task = 0; task < all->most_tasks; task++) {
        if (all->ends[task] < all->starts[task + 1]) {
            const sp_unit unit = sp_unit_at(job, all->ends[task]);
            share_unit(all, &unit);
        }
    }
}

static int useful_threads(const sp_job *job, size_t worker_bytes, int allowed) {
    const double bytes = (double)work_before(job, job->groups * job->strips) *
                         (double)(job->strip_width * job->inner * job->item_size);
    if (bytes < (double)allowed * BYTES_FOR_A_THREAD)
        allowed = (int)(bytes / BYTES_FOR_A_THREAD);
    const size_t each = worker_bytes + (TASKS_FOR_A_THREAD * job->bank_bytes);
    return allowed > 1 ? (int)sp_larger(sp_smaller(allowed, (int64_t)(MOST_SHARED_SCRATCH_BYTES / each)), 1)
                       : 1;
}

static streampol_status run_job(sp_job *job, int allowed_threads) {
    team all;
    all.job = job;
    all.shared = NULL;
    all.worker_bytes = sp_worker_bytes(job);
    all.threads = useful_threads(job, all.worker_bytes, allowed_threads);
    all.most_tasks =
        all.threads > 1 ? (int)sp_smaller((int64_t)all.threads * TASKS_FOR_A_THREAD, MOST_TASKS) : 0;
    const size_t bytes =
        ((size_t)all.threads * all.worker_bytes) + ((size_t)all.most_tasks * job->bank_bytes);
    char *memory = malloc(bytes + 64);
    if (!memory)
        return SP_FAIL_MEMORY("a reduction's scratch");
    all.memory = memory + (-(uintptr_t)memory % 64);
    if (all.threads > 1) {
        run_on_threads(&all);
    } else {
        all.starts[0] = 0;
        all.ends[0] = job->groups * job->strips;
        share_tasks(&all, 1, 1);
    }
    free(memory);
    return STREAMPOL_OK;
}

/* Keys are checked as they are read. `*bounds` is NULL until a job has sorted them. */
static streampol_status check_and_run(sp_job *job, int threads, const int64_t **bounds) {
    const sp_grouped *plan = job->plan;
    if (plan->reduced_count == 0) {
        for (int64_t group = 0; group < plan->groups; group++)
            sp_results_write_empty(job, group, 0, plan->kept_count);
        return STREAMPOL_OK;
    }
    if (job->route == &sp_by_sorted_columns || job->route == &sp_by_sorted_rows ||
        (job->route == &sp_by_loader && plan->grouping == SP_BY_KEYS)) {
        if (!*bounds)
            SP_TRY(sp_host_sort_keys(job->target, plan, SP_SORTED_ROWS, bounds));
        job->sorted = sp_host_sorted_rows(plan, *bounds);
        job->offsets = (sp_labels){*bounds, sizeof **bounds, SP_TYPE_I64};
    }
    SP_TRY(run_job(job, threads));
    return atomic_load(&job->has_bad_key) ? sp_host_check_labels(job->target, plan) : STREAMPOL_OK;
}

/* Sorted items are segments. Fetching them by sorted row numbers would miss the cache at every one. */
static streampol_status run_on_sorted_items(const sp_host_settings *settings, const sp_grouped *plan,
                                            const sp_host_route *route, uint32_t outputs, sp_job *job) {
    sp_grouped *segments = malloc(sizeof *segments);
    if (!segments)
        return SP_FAIL_MEMORY("a reduction");
    const bool has_mask = plan->companions[SP_WHERE].first;
    const int64_t *bounds = NULL;
    streampol_status status = sp_host_sort_keys(
        settings->target, plan, has_mask ? SP_SORTED_ITEMS_AND_MASK : SP_SORTED_ITEMS, &bounds);
    if (status == STREAMPOL_OK) {
        memcpy(segments, plan, sp_grouped_size(plan));
        segments->grouping = SP_BY_OFFSETS;
        segments->labels = (sp_labels){bounds, sizeof *bounds, SP_TYPE_I64};
        segments->in = sp_host_sorted_rows(plan, bounds);
        segments->reduced.dims[0].stride = sp_size_of(plan->item);
        if (has_mask) {
            segments->companions[SP_WHERE].first =
                (char *)segments->in + (plan->reduced_count * sp_size_of(plan->item));
            segments->companions[SP_WHERE].reduced[0] = 1;
        }
        sp_job_init(job, segments, outputs, settings->target, route);
        status = check_and_run(job, settings->threads, &bounds);
    }
    sp_host_free_sort(plan, bounds);
    free(segments);
    return status;
}

static streampol_status run_jobs(const sp_host_settings *settings, const sp_grouped *plan, sp_job *job) {
    if (plan->grouping == SP_BY_OFFSETS)
        SP_TRY(sp_host_check_labels(settings->target, plan));
    streampol_status status = STREAMPOL_OK;
    const int64_t *bounds = NULL;
    for (uint32_t left = sp_all_outputs(plan), outputs; left != 0 && status == STREAMPOL_OK;
         left &= ~outputs) {
        outputs = left;
        const sp_host_route *route = sp_host_choose_route(plan, &outputs);
        if (route == &sp_by_sorted_runs || route == &sp_by_sorted_blocks) {
            status = run_on_sorted_items(settings, plan, route, outputs, job);
        } else {
            sp_job_init(job, plan, outputs, settings->target, route);
            status = check_and_run(job, settings->threads, &bounds);
        }
    }
    sp_host_free_sort(plan, bounds);
    return status;
}

static streampol_status reduce(const sp_host_settings *settings, const sp_grouped *plan) {
    SP_TRY(sp_host_check_index(settings->target, plan));
    if (!sp_has_results(plan))
        return sp_host_check_labels(settings->target, plan);
    if (plan->sorting.sorted)
        return sp_host_keep_sort(settings->target, plan);
    if (plan->exact)
        return sp_host_reduce_exactly(settings, plan);
    sp_job *job = malloc(sp_job_bytes(plan));
    if (!job)
        return SP_FAIL_MEMORY("a reduction");
    const sp_float_mode mode = sp_float_mode_reset();
    const streampol_status status = run_jobs(settings, plan, job);
    sp_float_mode_restore(&mode);
    free(job);
    return status;
}

static streampol_status reduce_and_select(const sp_host_settings *settings, const sp_grouped *plan) {
    sp_grouped folds;
    sp_without_selections(plan, &folds);
    if (folds.num_outputs > 0)
        SP_TRY(reduce(settings, &folds));
    return sp_host_select(settings, plan);
}

streampol_status sp_host_reduce_grouped(const sp_host_settings *settings, const sp_grouped *plan) {
    if (plan->custom)
        return sp_host_reduce_custom(settings, plan);
    if (sp_has_selections(plan) && sp_has_results(plan))
        return reduce_and_select(settings, plan);
    return sp_is_softmax(plan) ? sp_host_softmax(settings, plan, reduce) : reduce(settings, plan);
}

void sp_host_spoil(const sp_grouped *plan) {
    if (!sp_has_results(plan))
        return;
    if (sp_is_softmax(plan)) {
        sp_host_spoil_softmax(plan);
        return;
    }
    if (plan->custom) {
        sp_host_spoil_custom(plan);
        return;
    }
    for (const sp_output *output = plan->outputs; output < plan->outputs + plan->num_outputs; output++) {
        sp_finish finish = output->finish;
        const sp_quantile *quantiles;
        const int64_t count = sp_quantiles_of(plan, output, &quantiles);
        for (int64_t result = 0; result < plan->groups * plan->kept_count; result++) {
            char *first =
                sp_host_result_at(plan, output, result / plan->kept_count, result % plan->kept_count);
            for (int64_t i = 0; i < count; i++) {
                finish.out = first + quantiles[i].offset;
                sp_spoil_result(&finish);
            }
        }
    }
}
