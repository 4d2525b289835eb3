/* Threads take the small strips in batches, and then share the rows of each large one. Exact sums do not
 * depend on their order, so nothing here has to be the same from run to run. */
#include "backend/host/exact.h"

#include <pthread.h>
#include <stdatomic.h>

#include "backend/host/labels.h"
#include "backend/host/workers.h"
#include "base/error.h"
#include "kernels/host/exact/strips.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/labels.h"

enum { ITEMS_FOR_A_THREAD = 1 << 16, TASKS_FOR_A_THREAD = 8 };

typedef struct team {
    const sp_exact_pass *pass;
    int threads;
    int64_t large_items; /* a strip with more is shared */
    _Atomic int64_t next;
    atomic_bool has_large;

    sp_strip shared;
    pthread_mutex_t lock;
    sp_strip_sums total;
} team;

static bool is_large(const team *all, const sp_strip *strip) {
    return all->threads > 1 && strip->end_row - strip->first_row > all->large_items / strip->width;
}

static void take_strips(void *argument) {
    team *all = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    const int64_t strips = sp_strip_count(all->pass->plan);
    const int64_t batch = sp_pieces(strips, (int64_t)all->threads * TASKS_FOR_A_THREAD);
    sp_strip_sums sums;
    for (int64_t first; (first = atomic_fetch_add(&all->next, batch)) < strips;) {
        for (int64_t number = first; number < sp_smaller(first + batch, strips); number++) {
            const sp_strip strip = sp_strip_at(all->pass, number);
            if (is_large(all, &strip)) {
                atomic_store(&all->has_large, true);
                continue;
            }
            sp_strip_sum(all->pass, &strip, &sums);
            sp_strip_write(all->pass, &strip, &sums);
        }
    }
    sp_float_mode_restore(&mode);
}

static void take_rows(void *argument) {
    team *all = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    sp_strip part = all->shared;
    const int64_t tasks = (int64_t)all->threads * TASKS_FOR_A_THREAD;
    const int64_t rows =
        sp_pieces(part.end_row - part.first_row, tasks * SP_EXACT_BLOCK_ITEMS) * SP_EXACT_BLOCK_ITEMS;
    sp_strip_sums sums;
    while ((part.first_row = atomic_fetch_add(&all->next, rows)) < all->shared.end_row) {
        part.end_row = sp_smaller(part.first_row + rows, all->shared.end_row);
        sp_strip_sum(all->pass, &part, &sums);
        pthread_mutex_lock(&all->lock);
        sp_strip_merge(all->pass, &part, &all->total, &sums);
        pthread_mutex_unlock(&all->lock);
    }
    sp_float_mode_restore(&mode);
}

static void share_large_strips(team *all) {
    for (int64_t number = 0; number < sp_strip_count(all->pass->plan); number++) {
        all->shared = sp_strip_at(all->pass, number);
        if (!is_large(all, &all->shared))
            continue;
        sp_strip_sum(all->pass, &(sp_strip){.width = all->shared.width}, &all->total);
        atomic_store(&all->next, all->shared.first_row);
        sp_workers_share(take_rows, all, all->threads - 1);
        sp_strip_write(all->pass, &all->shared, &all->total);
    }
}

static void run_pass(const sp_exact_pass *pass, int allowed_threads) {
    const int64_t items = pass->plan->reduced_count * pass->plan->kept_count;
    team all;
    all.pass = pass;
    all.threads = (int)sp_smaller(allowed_threads, sp_pieces(items, ITEMS_FOR_A_THREAD));
    atomic_init(&all.next, 0);
    atomic_init(&all.has_large, false);
    if (all.threads <= 1) {
        all.threads = 1;
        take_strips(&all);
        return;
    }
    all.large_items = sp_larger(items / all.threads / 2, ITEMS_FOR_A_THREAD);
    sp_workers_share(take_strips, &all, all.threads - 1);
    if (atomic_load(&all.has_large)) {
        pthread_mutex_init(&all.lock, NULL);
        share_large_strips(&all);
        pthread_mutex_destroy(&all.lock);
    }
}

static void run_passes(sp_exact_pass pass, int threads) {
    uint32_t folds = 0;
    for (int32_t i = 0; i < pass.plan->num_outputs && pass.plan->groups > 0; i++)
        folds |= 1U << pass.plan->outputs[i].fold;
    const sp_float_mode mode = sp_float_mode_reset();
    for (; folds != 0; folds &= folds - 1) {
        pass.fold = (sp_fold)__builtin_ctz(folds);
        run_pass(&pass, threads);
    }
    sp_float_mode_restore(&mode);
}

streampol_status sp_host_reduce_exactly(const sp_host_settings *settings, const sp_grouped *plan) {
    sp_exact_pass pass = {.plan = plan, .target = settings->target};
    const int64_t *bounds = NULL;
    if (plan->grouping == SP_BY_OFFSETS) {
        SP_TRY(sp_host_check_labels(pass.target, plan));
        pass.offsets = plan->labels;
    } else if (plan->grouping == SP_BY_KEYS) {
        SP_TRY(sp_host_sort_keys(pass.target, plan, SP_SORTED_ROWS, &bounds));
        pass.offsets = (sp_labels){bounds, sizeof *bounds, SP_TYPE_I64};
        pass.order = sp_host_sorted_rows(plan, bounds);
    }
    run_passes(pass, settings->threads);
    sp_host_free_sort(plan, bounds);
    return STREAMPOL_OK;
}
