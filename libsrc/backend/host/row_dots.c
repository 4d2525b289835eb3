/* Shares the pairs of streampol_dot_rows among threads. */
#include "backend/host/row_dots.h"

#include <stdatomic.h>

#include "backend/host/host.h"
#include "backend/host/reduce.h"
#include "backend/host/workers.h"
#include "base/error.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/row_dots.h"

enum { PAIRS_FOR_A_TASK = 256, ITEMS_FOR_A_THREAD = 1 << 17 };

typedef struct job {
    sp_row_dots dots;
    int32_t most_threads;
    _Atomic int64_t next;
} job;

static void take_tasks(void *argument) {
    job *all = argument;
    const sp_row_dots *dots = &all->dots;
    const sp_float_mode mode = sp_float_mode_reset();
    for (int64_t first; (first = atomic_fetch_add(&all->next, PAIRS_FOR_A_TASK)) < dots->pairs;)
        for (int64_t pair = first; pair < sp_smaller(first + PAIRS_FOR_A_TASK, dots->pairs); pair++)
            sp_host_dot_pair(dots, pair, sp_label_at(&dots->u.index, pair),
                             sp_label_at(&dots->v.index, pair));
    sp_float_mode_restore(&mode);
}

static void run(void *argument) {
    job *all = argument;
    const double threads =
        (double)(all->dots.pairs * all->dots.heads) * (double)all->dots.width / ITEMS_FOR_A_THREAD;
    if (threads >= 2 && all->most_threads > 1)
        sp_workers_share(take_tasks, all,
                         (threads < all->most_threads ? (int)threads : all->most_threads) - 1);
    else
        take_tasks(all);
}

streampol_status sp_host_dot_rows(streampol_stream *stream, const sp_row_dots *dots) {
    const sp_host_settings *settings;
    SP_TRY(sp_host_get_settings(&settings));
    job all = {.dots = *dots, .most_threads = settings->threads};
    return sp_host_queue_or_run(stream, run, &all, sizeof all);
}
