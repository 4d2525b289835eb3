#include "backend/host/softmax.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "backend/host/workers.h"
#include "backend/shares.h"
#include "base/error.h"
#include "kernels/host/float_mode.h"
#include "kernels/host/shares.h"

/* A worker is worth waking for so many. */
enum { ITEMS_FOR_A_TASK = 1 << 17 };

typedef struct team {
    const sp_host_target *target;
    sp_shares shares;
    _Atomic int64_t next;
} team;

static void take_tasks(void *argument) {
    team *all = argument;
    const sp_float_mode mode = sp_float_mode_reset();
    for (int64_t first; (first = atomic_fetch_add(&all->next, ITEMS_FOR_A_TASK)) < all->shares.count;)
        sp_write_shares(all->target, &all->shares, first,
                        sp_smaller(first + ITEMS_FOR_A_TASK, all->shares.count));
    sp_float_mode_restore(&mode);
}

streampol_status sp_host_softmax(const sp_host_settings *settings, const sp_grouped *plan,
                                 sp_host_reducer *reduce) {
    sp_grouped *first_half = malloc(sizeof *first_half + sp_normalizer_bytes(plan));
    if (!first_half)
        return SP_FAIL_MEMORY("the sums of a softmax");
    memcpy(first_half, plan, sp_grouped_size(plan));
    first_half->outputs[0].finish.out = plan->groups > 0 ? first_half + 1 : NULL;
    const streampol_status status = reduce(settings, first_half);
    if (status == STREAMPOL_OK) {
        team all = {.target = settings->target};
        sp_shares_plan(plan, first_half + 1, &all.shares);
        const int64_t threads = sp_smaller(settings->threads, all.shares.count / ITEMS_FOR_A_TASK);
        if (threads > 1)
            sp_workers_share(take_tasks, &all, (int)threads - 1);
        else
            take_tasks(&all);
    }
    free(first_half);
    return status;
}

void sp_host_spoil_softmax(const sp_grouped *plan) {
    sp_shares shares;
    sp_shares_plan(plan, plan, &shares); /* no normalizer is read */
    sp_write_shares(NULL, &shares, 0, shares.count);
}
