/* Makes accumulators, adds to them and reads them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/writer.h"
#include "call/overlap.h"
#include "ops/accumulator/forks.h"
#include "ops/accumulator/shards.h"
#include "ops/reduce/plan.h"
#include "ops/reduce/run.h"
#include "policy/call_order.h"

_Static_assert(STREAMPOL_STATE_WORDS == SP_EXACT_WORDS, "the header publishes the size of a state");

/* A kernel's grid has a block for every 64 of them. */
static const int64_t most_sums = INT64_C(1) << 36;

streampol_status streampol_accumulator_create(const int64_t *shape, size_t ndim,
                                              streampol_accumulator **accumulator) {
    SP_REQUIRE(accumulator);
    if (ndim >= STREAMPOL_MAX_DIMS) /* its state has one more */
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator has at most %d dimensions, not %zu",
                       STREAMPOL_MAX_DIMS - 1, ndim);
    if (ndim > 0)
        SP_REQUIRE(shape);
    int64_t count = 1;
    int64_t spanned = 1;
    for (size_t axis = 0; axis < ndim; axis++) {
        if (shape[axis] < 0)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator's shape cannot hold %" PRId64, shape[axis]);
        if (shape[axis] > most_sums / spanned)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator's shape has at most 2^36 items");
        count *= shape[axis];
        spanned *= shape[axis] > 0 ? shape[axis] : 1;
    }
    streampol_accumulator *made = calloc(1, sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("an accumulator");
    made->ndim = (int32_t)ndim;
    for (size_t axis = 0; axis < ndim; axis++)
        made->shape[axis] = shape[axis];
    made->count = count;
    pthread_mutex_init(&made->lock, NULL);
    sp_accumulator_list(made);
    *accumulator = made;
    return STREAMPOL_OK;
}

void streampol_accumulator_destroy(streampol_accumulator *accumulator) {
    if (!accumulator)
        return;
    sp_accumulator_unlist(accumulator);
    sp_lasting_error_end(&accumulator->failed_addition);
    for (int i = 0; i < SP_SHARDS; i++)
        sp_shard_drop(&accumulator->shards[i]);
    pthread_mutex_destroy(&accumulator->lock);
    free(accumulator);
}

streampol_status streampol_accumulator_get_shape(const streampol_accumulator *accumulator,
                                                 const int64_t **shape, size_t *ndim) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(shape);
    SP_REQUIRE(ndim);
    *shape = accumulator->shape;
    *ndim = (size_t)accumulator->ndim;
    return STREAMPOL_OK;
}

/* One call's work on the shard of its site. */
typedef struct visit {
    streampol_accumulator *accumulator;
    sp_site site;
    sp_shard *shard;
} visit;

static streampol_status end_visit(const visit *self, streampol_status status) {
    status = sp_shard_leave(self->shard, self->site, status);
    pthread_mutex_unlock(&self->accumulator->lock);
    return self->site.stream ? sp_call_order_end(self->site.stream, status) : status;
}

/* The caller's own error comes first. It is sure to be there if it is the reason for the refusal. */
static streampol_status check_earlier_work(streampol_accumulator *accumulator, bool reads) {
    const char *reason = reads ? sp_lasting_error_text(&accumulator->failed_addition) : NULL;
    SP_TRY(sp_deferred_collect(NULL));
    if (reason)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the accumulator cannot be read, because %s", reason);
    return STREAMPOL_OK;
}

static streampol_status begin_visit(streampol_accumulator *accumulator, streampol_device device,
                                    streampol_stream *stream, bool reads, visit *self) {
    self->accumulator = accumulator;
    SP_TRY(sp_site_choose(device, stream, &self->site));
    const bool takes_from_host = reads && device.device_type != STREAMPOL_DEVICE_CPU;
    SP_TRY(sp_accumulator_lock(accumulator, !self->site.stream || takes_from_host));
    streampol_status status = sp_shard_enter(accumulator, self->site, &self->shard);
    if (status != STREAMPOL_OK) {
        pthread_mutex_unlock(&accumulator->lock);
        return status;
    }
    if (reads)
        status = sp_shards_gather(accumulator, self->shard, self->site);
    if (status == STREAMPOL_OK)
        status = check_earlier_work(accumulator, reads);
    return status == STREAMPOL_OK ? status : end_visit(self, status);
}

/* Plans an exact sum whose output is the first word of each state, and then turns it into an addition. */
static streampol_status plan_addition(const visit *self, const streampol_array *in,
                                      const streampol_reduce_options *options, streampol_plan *plan) {
    const streampol_accumulator *accumulator = self->accumulator;
    int64_t strides[STREAMPOL_MAX_DIMS];
    int64_t stride = SP_EXACT_WORDS;
    for (int axis = accumulator->ndim - 1; axis >= 0; stride *= accumulator->shape[axis--])
        strides[axis] = stride;
    const streampol_array out = {self->shard->states,
                                 self->site.device,
                                 accumulator->ndim,
                                 {STREAMPOL_DTYPE_FLOAT, 64, 1},
                                 accumulator->shape,
                                 strides,
                                 0};
    const streampol_status status =
        sp_plan_fill(&(sp_arguments){in, 1, &out, &(streampol_op){STREAMPOL_OP_SUM}, 1, options, NULL}, plan);
    if (status != STREAMPOL_OK)
        return SP_FAIL(status, "with the accumulator as the output, %s", streampol_last_error());
    (plan->kind == SP_PLAN_WHOLE ? &plan->whole.finish : &plan->grouped.outputs[0].finish)->op =
        SP_OP_ACCUMULATE;
    return STREAMPOL_OK;
}

/* Only a grouped one can fail once it is queued. */
static streampol_status run_addition(const visit *self, const streampol_plan *plan) {
    streampol_stream *stream = self->site.stream;
    if (stream && plan->kind == SP_PLAN_GROUPED)
        return stream->backend->reduce_grouped(stream, &plan->grouped, NULL,
                                               &self->accumulator->failed_addition);
    return sp_plan_run_at(plan, stream);
}

streampol_status streampol_accumulator_add(streampol_accumulator *accumulator, const streampol_array *in,
                                           const streampol_reduce_options *options,
                                           streampol_stream *stream) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(in);
    streampol_reduce_options exact;
    sp_view items;
    SP_TRY(sp_sized_read("streampol_reduce_options", options, &exact, sizeof exact));
    SP_TRY(sp_view_read(in, "the input", &items));
    if (sp_types[items.type].kind == SP_KIND_COMPLEX)
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "an accumulator takes real items, not %s: give each part one of its own",
                       sp_types[items.type].name);
    if (exact.h_init)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator takes no h_init: add it as an array");
    if (exact.weights)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator takes no weights: products outrun its range");
    if (exact.fills || exact.flags & STREAMPOL_REDUCE_EACH)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator takes no fill, and no list of arrays");
    if (exact.scratch)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator has its own memory, and takes no scratch");
    exact.size = sizeof exact;
    exact.flags |= STREAMPOL_REDUCE_EXACT;

    visit self;
    streampol_plan plan;
    SP_TRY(begin_visit(accumulator, items.device, stream, false, &self));
    const streampol_status status = plan_addition(&self, in, &exact, &plan);
    return end_visit(&self, status == STREAMPOL_OK ? run_addition(&self, &plan) : status);
}

/* `view` must have the accumulator's shape, and then `last_extent` unless that is 0. */
static streampol_status require_shape(const streampol_accumulator *accumulator, const sp_view *view,
                                      int64_t last_extent, const char *role) {
    int64_t wanted[STREAMPOL_MAX_DIMS];
    const int ndim = accumulator->ndim + (last_extent > 0);
    memcpy(wanted, accumulator->shape, sizeof wanted);
    wanted[accumulator->ndim] = last_extent;
    if (view->ndim == ndim && memcmp(view->shape, wanted, (size_t)ndim * sizeof *wanted) == 0)
        return STREAMPOL_OK;
    char message[SP_ERROR_CAPACITY];
    sp_writer text = {.end = message, .room = sizeof message};
    sp_write(&text, "%s has the shape ", role);
    sp_write_shape(&text, view->shape, view->ndim);
    sp_write(&text, ", where the accumulator needs ");
    sp_write_shape(&text, wanted, ndim);
    return SP_FAIL(STREAMPOL_ERROR_VALUE, "%s", message);
}

streampol_status streampol_accumulator_result(streampol_accumulator *accumulator, const streampol_array *out,
                                              streampol_op op, streampol_stream *stream) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(out);
    sp_view view;
    SP_TRY(sp_view_read(out, "the output", &view));
    if (op != STREAMPOL_OP_SUM && op != STREAMPOL_OP_MEAN)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "an accumulator gives only sum and mean");
    if (sp_types[view.type].kind < SP_KIND_FLOAT)
        return SP_FAIL(STREAMPOL_ERROR_TYPE,
                       "an accumulator gives floats, which would lose their kind in an output of %s",
                       sp_types[view.type].name);
    if (SP_IS_FLOAT8(view.type))
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "an accumulator gives no %s", sp_types[view.type].name);
    if (accumulator->ndim > 0 || view.count != 1) /* one sum goes to any array of one item */
        SP_TRY(require_shape(accumulator, &view, 0, "the output"));
    if (sp_view_overlaps_itself(&view))
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "the output overlaps itself");
    if (view.count == 0)
        return check_earlier_work(accumulator, true);

    const sp_finish finish = {.out = view.first,
                              .op = (uint8_t)op,
                              .out_type = (uint8_t)view.type,
                              .out_size = (uint8_t)sp_types[view.type].size};
    sp_layout layout = {.ndim = view.ndim};
    for (int axis = 0; axis < view.ndim; axis++)
        layout.dims[view.ndim - 1 - axis] = (sp_dim){view.shape[axis], view.strides[axis], 0};
    visit self;
    SP_TRY(begin_visit(accumulator, view.device, stream, true, &self));
    return end_visit(&self, self.shard->backend->finish(self.site.stream, self.shard->states, view.count,
                                                        &finish, &layout));
}

static streampol_status read_state(const streampol_accumulator *accumulator, const streampol_array *state,
                                   sp_view *view) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(state);
    SP_TRY(sp_view_read(state, "the state", view));
    if (view->type != SP_TYPE_I64)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "a state is int64, not %s", sp_types[view->type].name);
    SP_TRY(require_shape(accumulator, view, SP_EXACT_WORDS, "the state"));
    int64_t stride = sizeof(int64_t);
    for (int axis = view->ndim - 1; axis >= 0 && view->count > 0; stride *= view->shape[axis--])
        if (view->shape[axis] > 1 && view->strides[axis] != stride)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "a state must be C-contiguous");
    return STREAMPOL_OK;
}

streampol_status streampol_accumulator_get_state(streampol_accumulator *accumulator,
                                                 const streampol_array *state, streampol_stream *stream) {
    sp_view view;
    visit self;
    SP_TRY(read_state(accumulator, state, &view));
    if (view.count == 0)
        return check_earlier_work(accumulator, true);
    SP_TRY(begin_visit(accumulator, view.device, stream, true, &self));
    return end_visit(&self, self.shard->backend->copy(self.site.stream, (int64_t *)view.first,
                                                      self.shard->states, accumulator->count));
}

streampol_status streampol_accumulator_add_state(streampol_accumulator *accumulator,
                                                 const streampol_array *state, streampol_stream *stream) {
    sp_view view;
    visit self;
    SP_TRY(read_state(accumulator, state, &view));
    if (view.count == 0)
        return STREAMPOL_OK;
    SP_TRY(begin_visit(accumulator, view.device, stream, false, &self));
    return end_visit(&self, self.shard->backend->merge(self.site.stream, self.shard->states,
                                                       (const int64_t *)view.first, accumulator->count));
}

/* The one device on which it has states, or else the host. */
static streampol_device home_of(streampol_accumulator *accumulator) {
    streampol_device home = {STREAMPOL_DEVICE_CPU, 0};
    int shards = 0;
    pthread_mutex_lock(&accumulator->lock);
    for (int i = 0; i < SP_SHARDS; i++)
        if (accumulator->shards[i].states)
            home =
                ++shards == 1 ? accumulator->shards[i].device : (streampol_device){STREAMPOL_DEVICE_CPU, 0};
    pthread_mutex_unlock(&accumulator->lock);
    return home;
}

static streampol_status copy_into(streampol_accumulator *from, sp_shard *copy, sp_site site) {
    visit self;
    SP_TRY(begin_visit(from, site.device, site.stream, true, &self));
    return end_visit(&self, copy->backend->copy(site.stream, copy->states, self.shard->states, from->count));
}

static streampol_status merge_from(streampol_accumulator *into, const sp_shard *copy, sp_site site) {
    visit self;
    SP_TRY(begin_visit(into, site.device, site.stream, false, &self));
    return end_visit(&self, copy->backend->merge(site.stream, self.shard->states, copy->states, into->count));
}

/* It goes through a copy, so that no call holds two locks. */
streampol_status streampol_accumulator_merge(streampol_accumulator *accumulator, streampol_accumulator *other,
                                             streampol_stream *stream) {
    SP_REQUIRE(accumulator);
    SP_REQUIRE(other);
    sp_view theirs = {.ndim = other->ndim};
    memcpy(theirs.shape, other->shape, sizeof theirs.shape);
    SP_TRY(require_shape(accumulator, &theirs, 0, "the other accumulator"));
    if (other->count == 0)
        return check_earlier_work(other, true);
    sp_site site;
    sp_shard copy = {0};
    SP_TRY(sp_site_choose(stream ? stream->device : home_of(other), stream, &site));
    SP_TRY(sp_shard_create(&copy, other->count, site));
    streampol_status status = copy_into(other, &copy, site);
    if (status == STREAMPOL_OK)
        status = merge_from(accumulator, &copy, site);
    status = sp_shard_leave(&copy, site, status);
    sp_shard_drop(&copy);
    return status;
}
