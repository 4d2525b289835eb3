#include "ops/reduce/each.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static size_t size_of(const streampol_plan *part) {
    const size_t bytes =
        offsetof(streampol_plan, whole) +
        (part->kind == SP_PLAN_GROUPED ? sp_grouped_size(&part->grouped) : sizeof part->whole);
    return bytes + (-bytes % alignof(streampol_plan));
}

streampol_status sp_each_add(streampol_plan *plan, const streampol_plan *part) {
    sp_each *each = &plan->each;
    /* A whole plan's room is left at the end, so that any of them can be read as one. */
    if (each->room - each->used_bytes < sizeof *part) {
        const size_t room = 2 * (each->room + sizeof *part);
        void *memory = realloc(plan->memory, room);
        if (!memory)
            return SP_FAIL_MEMORY("a list of arrays");
        plan->memory = memory;
        each->room = room;
    }
    memcpy((char *)plan->memory + each->used_bytes, part, size_of(part));
    each->used_bytes += size_of(part);
    each->count++;
    return STREAMPOL_OK;
}

const streampol_plan *sp_each_next(const streampol_plan *plan, const streampol_plan *part) {
    if (plan->kind != SP_PLAN_EACH)
        return NULL;
    const char *next = part ? (const char *)part + size_of(part) : plan->memory;
    return next < (const char *)plan->memory + plan->each.used_bytes ? (const streampol_plan *)next : NULL;
}
