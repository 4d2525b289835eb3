/* Each result's values are joined as a binary tree, as they arrive. It all runs on one thread, in that
 * thread's floating-point mode, so the functions need not be safe for any other. */
#include "backend/host/custom.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "backend/checks.h"
#include "backend/host/labels.h"
#include "backend/host/outputs.h"
#include "base/error.h"
#include "kernels/custom.h"
#include "kernels/host/cast.h"
#include "kernels/host/cursor.h"
#include "kernels/host/grouped/labels.h"
#include "kernels/spoil.h"

/* A subtree for each bit of a count, and one more to write to. */
enum { SLOTS = 65 };

typedef struct tree {
    const sp_grouped *plan;
    const sp_custom *custom;
    uint64_t count;
    int depth;
    char *slots[SLOTS]; /* they trade places, so that no value is copied */
    alignas(16) char item[STREAMPOL_MAX_STRUCT_BYTES];
    alignas(16) char rooms[SLOTS][STREAMPOL_MAX_STRUCT_BYTES];
} tree;

/* What the op's functions can ask and tell. */
typedef struct running_call {
    alignas(16) sp_custom_values values;
    size_t context_at;
    bool is_spoiling, has_bad_index;
    int64_t index, length; /* the first bad one */
} running_call;

static _Thread_local running_call *running;

/* Returns the call to go back to: a function may make a reduction of its own. */
static running_call *begin_call(const sp_custom *custom, running_call *call) {
    running_call *outer = running;
    *call = (running_call){.values = custom->values, .context_at = SP_CONTEXT_AT((size_t)custom->value.size)};
    running = call;
    return outer;
}

const void *streampol_custom_context(void) {
    return running ? (const char *)running->values.words + running->context_at : NULL;
}

int streampol_custom_check_index(int64_t index, int64_t length) {
    if (index >= 0 && index < length)
        return 1;
    if (running && !running->has_bad_index) {
        running->has_bad_index = true;
        running->index = index;
        running->length = length;
    }
    return 0;
}

int streampol_custom_is_spoiled(void) {
    return running && running->is_spoiling;
}

static void join_top_two(tree *self) {
    char **top = &self->slots[--self->depth];
    self->custom->host.combine(top[-1], top[0], top[1]);
    char *joined = top[1];
    top[1] = top[-1];
    top[-1] = joined;
}

static void add_item(tree *self, const char *item) {
    const sp_custom *custom = self->custom;
    char *value = self->slots[self->depth++];
    if (custom->loads)
        custom->host.load((int64_t)((uintptr_t)item - SP_FIRST_INPUT_POSITION), value);
    else if (custom->host.transform)
        custom->host.transform(memcpy(self->item, item, (size_t)custom->item.size), value);
    else if (custom->item.type == SP_TYPE_STRUCT)
        memcpy(value, item, (size_t)custom->item.size);
    else
        sp_host_cast((sp_type)custom->item.type, item, (sp_type)custom->value.type, value);
    for (uint64_t count = ++self->count; count % 2 == 0; count /= 2)
        join_top_two(self);
}

static void write_result(const sp_grouped *plan, int64_t group, int64_t place, const void *value) {
    char *out = sp_host_result_at(plan, &plan->outputs[0], group, place);
    if (plan->custom->stores)
        plan->custom->host.store((int64_t)((uintptr_t)out - SP_FIRST_OUTPUT_POSITION), value);
    else
        memcpy(out, value, (size_t)plan->custom->value.size);
}

/* `order` is NULL, or the rows that `begin` and `end` count. There are items, or else an h_init. */
static void reduce_group(tree *self, int64_t group, int64_t begin, int64_t end, const int64_t *order) {
    const sp_grouped *plan = self->plan;
    const size_t size = (size_t)self->custom->value.size;
    for (int64_t place = 0; place < plan->kept_count && sp_has_results(plan); place++) {
        self->count = 0;
        self->depth = plan->outputs[0].finish.has_init;
        memcpy(self->slots[0], self->custom->values.words, size);
        if (begin < end) {
            const char *first = (const char *)plan->in + sp_offset_at(&plan->kept, place);
            sp_cursor at;
            sp_cursor_seek(&at, &plan->reduced, begin);
            for (int64_t row = begin; row < end; row++, sp_cursor_advance(&at, &plan->reduced, 0, 1))
                add_item(self, first + (order ? order[row] * plan->reduced.dims[0].stride : at.offset));
        }
        while (self->depth > 1)
            join_top_two(self);
        write_result(plan, group, place, self->slots[0]);
    }
}

static streampol_status get_bounds(const tree *self, int64_t segment, int64_t *begin, int64_t *end) {
    const int64_t rows = self->plan->reduced_count;
    *begin = *end = 0;
    self->custom->host.bounds(segment, begin, end);
    if (*begin < *end && (*begin < 0 || *end > rows))
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "segment %" PRId64 " has a bound of %" PRId64 ", outside the input's %" PRId64 " rows",
                       segment, *begin < 0 ? *begin : *end, rows);
    return STREAMPOL_OK;
}

/* They are all checked before anything is written. */
static streampol_status reduce_by_bounds(tree *self) {
    int64_t begin;
    int64_t end;
    for (int64_t segment = 0; segment < self->plan->groups; segment++)
        SP_TRY(get_bounds(self, segment, &begin, &end));
    for (int64_t segment = 0; segment < self->plan->groups; segment++) {
        SP_TRY(get_bounds(self, segment, &begin, &end));
        reduce_group(self, segment, begin, end, NULL);
    }
    return STREAMPOL_OK;
}

static streampol_status reduce_groups(tree *self, const sp_host_target *target) {
    const sp_grouped *plan = self->plan;
    if (plan->grouping == SP_BY_BOUNDS)
        return reduce_by_bounds(self);
    if (plan->grouping == SP_BY_AXES) {
        reduce_group(self, 0, 0, plan->reduced_count, NULL);
    } else if (plan->grouping == SP_BY_OFFSETS) {
        SP_TRY(sp_host_check_labels(target, plan));
        for (int64_t group = 0; group < plan->groups; group++)
            reduce_group(self, group, sp_label_at(&plan->labels, group),
                         sp_label_at(&plan->labels, group + 1), NULL);
    } else {
        const int64_t *bounds;
        SP_TRY(sp_host_sort_keys(target, plan, SP_SORTED_ROWS, &bounds));
        for (int64_t group = 0; group < plan->groups; group++)
            reduce_group(self, group, bounds[group], bounds[group + 1], sp_host_sorted_rows(plan, bounds));
        sp_host_free_sort(plan, bounds);
    }
    return STREAMPOL_OK;
}

void sp_host_spoil_custom(const sp_grouped *plan) {
    alignas(16) char value[STREAMPOL_MAX_STRUCT_BYTES] = {0};
    sp_spoil_value(value, plan->custom->value.type, plan->custom->value.size);
    running_call call;
    running_call *outer = begin_call(plan->custom, &call);
    call.is_spoiling = true;
    for (int64_t result = 0; result < plan->groups * plan->kept_count; result++)
        write_result(plan, result / plan->kept_count, result % plan->kept_count, value);
    running = outer;
}

streampol_status sp_host_reduce_custom(const sp_host_settings *settings, const sp_grouped *plan) {
    tree *self = calloc(1, sizeof *self);
    if (!self)
        return SP_FAIL_MEMORY("a reduction");
    self->plan = plan;
    self->custom = plan->custom;
    for (int slot = 0; slot < SLOTS; slot++)
        self->slots[slot] = self->rooms[slot];
    running_call call;
    running_call *outer = begin_call(plan->custom, &call);
    const streampol_status status = reduce_groups(self, settings->target);
    running = outer;
    free(self);
    if (!call.has_bad_index)
        return status;
    if (sp_has_results(plan)) /* it shows only once results have been written */
        sp_host_spoil_custom(plan);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "the index %" PRId64 " is outside the %" PRId64 " items",
                   call.index, call.length);
}
