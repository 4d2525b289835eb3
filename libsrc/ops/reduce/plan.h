/* Validates a call and plans it. Unless it has a custom op or scratch memory, that needs no device. It
 * allocates only for a list. */
#ifndef SP_OPS_REDUCE_PLAN_H
#define SP_OPS_REDUCE_PLAN_H

#include "call/call.h"

typedef enum sp_plan_kind { SP_PLAN_NOTHING, SP_PLAN_WHOLE, SP_PLAN_GROUPED } sp_plan_kind;

struct streampol_plan {
    streampol_device device;
    sp_plan_kind kind;
    void *memory;  /* a list's, to be freed */
    void *scratch; /* the caller's, or NULL */
    union {
        sp_reduction whole;
        sp_grouped grouped;
    };
    sp_custom custom; /* they point to it, so a plan cannot move */
};

/* Leaves nothing to free if it fails. */
streampol_status sp_plan_fill(const sp_arguments *arguments, streampol_plan *plan);

/* The bytes of scratch memory that a caller who lends any must lend. */
streampol_status sp_plan_measure_scratch(const streampol_plan *plan, size_t *bytes);

/* Queues it on a stream of its device, or with NULL runs a host plan at once. */
streampol_status sp_plan_run_at(const streampol_plan *plan, streampol_stream *stream);

#endif
