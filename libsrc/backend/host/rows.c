/* Copies and multiplies rows that an index names. */
#include "backend/host/rows.h"

#include <stdatomic.h>
#include <string.h>

#include "backend/host/host.h"
#include "backend/host/reduce.h"
#include "backend/host/workers.h"
#include "base/error.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/host/row_dots.h"

enum { PAIRS_FOR_A_TASK = 256, ITEMS_FOR_A_THREAD = 1 << 17 };

static void copy_rows(void *argument) {
    const sp_row_copies *copies = argument;
    for (int64_t row = 0; row < copies->out_rows; row++) {
        const int64_t named = sp_label_at(&copies->index, row);
        char *out = copies->out + (row * copies->out_stride);
        if (named >= 0 && named < copies->in_rows)
            memcpy(out, copies->in + (named * copies->in_stride), (size_t)copies->row_bytes);
        else
            memset(out, 0, (size_t)copies->row_bytes);
    }
}

streampol_status sp_host_take_rows(streampol_stream *stream, const sp_row_copies *copies) {
    sp_row_copies own = *copies;
    return sp_host_queue_or_run(stream, copy_rows, &own, sizeof own);
}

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
