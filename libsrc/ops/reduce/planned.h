/* What a plan holds. */
#ifndef SP_OPS_REDUCE_PLANNED_H
#define SP_OPS_REDUCE_PLANNED_H

#include "kernels/custom.h"
#include "kernels/grouped.h"

typedef enum sp_plan_kind { SP_PLAN_NOTHING, SP_PLAN_WHOLE, SP_PLAN_GROUPED, SP_PLAN_EACH } sp_plan_kind;

/* The plans of a list's arrays are in the plan's `memory`. */
typedef struct sp_each {
    size_t count, used_bytes, room;
} sp_each;

struct streampol_plan {
    streampol_device device;
    sp_plan_kind kind;
    void *memory;  /* a list's or the quantiles', to be freed */
    void *scratch; /* the caller's, or NULL */
    union {
        sp_reduction whole;
        sp_grouped grouped;
        sp_each each;
    };
    sp_custom custom; /* they point to it, so a plan with a custom op cannot move */
};

#endif
