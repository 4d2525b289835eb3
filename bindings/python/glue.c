#include "glue.h"

#include <sched.h>
#include <stdbool.h>
#include <time.h>

enum { BRIEF_NANOSECONDS = 2000000 };

const char *const sp_used_legacy_name = "used_dltensor";
const char *const sp_used_versioned_name = "used_dltensor_versioned";

/* Points `options` to the offsets and keys among `arrays`, and returns the number of inputs. */
static size_t fill_options(const sp_recipe *recipe, const streampol_array *arrays, size_t count,
                           streampol_reduce_options *options) {
    size_t num_ins = count - recipe->num_ops;
    *options = recipe->options;
    if (recipe->has_keys)
        options->keys = &arrays[--num_ins];
    if (recipe->has_offsets)
        options->offsets = &arrays[--num_ins];
    return num_ins;
}

streampol_status sp_recipe_outputs(const sp_recipe *recipe, streampol_array *arrays, size_t count,
                                   const streampol_output_options *wanted, int64_t *shape) {
    streampol_reduce_options options;
    const size_t num_ins = fill_options(recipe, arrays, count, &options);
    return streampol_reduce_get_outputs(arrays, num_ins, recipe->ops, recipe->num_ops, recipe->custom,
                                        &options, wanted, shape, arrays + count - recipe->num_ops);
}

/* The calls for a custom op have no way to be given a list, so this one words the refusal. */
static streampol_status refuse_list(const sp_recipe *recipe, const streampol_array *arrays, size_t num_ins) {
    int64_t shape[STREAMPOL_MAX_DIMS];
    streampol_array out;
    return streampol_reduce_get_outputs(arrays, num_ins, NULL, 1, recipe->custom, NULL, NULL, shape, &out);
}

streampol_status sp_recipe_run(const sp_recipe *recipe, const streampol_array *arrays, size_t count,
                               streampol_stream *stream) {
    streampol_reduce_options options;
    const size_t num_ins = fill_options(recipe, arrays, count, &options);
    const streampol_array *outs = arrays + count - recipe->num_ops;
    if (recipe->custom && num_ins > 1)
        return refuse_list(recipe, arrays, num_ins);
    if (recipe->custom)
        return streampol_reduce_custom_into(arrays, outs, recipe->custom, &options, stream);
    return streampol_reduce_many_into(arrays, num_ins, outs, recipe->ops, recipe->num_ops, &options, stream);
}

streampol_status sp_recipe_plan(const sp_recipe *recipe, const streampol_array *arrays, size_t count,
                                streampol_plan **plan) {
    streampol_reduce_options options;
    const size_t num_ins = fill_options(recipe, arrays, count, &options);
    const streampol_array *outs = arrays + count - recipe->num_ops;
    if (recipe->custom && num_ins > 1)
        return refuse_list(recipe, arrays, num_ins);
    if (recipe->custom)
        return streampol_plan_create_custom(arrays, outs, recipe->custom, &options, plan);
    return streampol_plan_create_many(arrays, num_ins, outs, recipe->ops, recipe->num_ops, &options, plan);
}

streampol_status sp_recipe_accumulate(const sp_recipe *recipe, streampol_accumulator *accumulator,
                                      const streampol_array *arrays, size_t count, streampol_stream *stream) {
    streampol_reduce_options options;
    fill_options(recipe, arrays, count + recipe->num_ops, &options);
    return streampol_accumulator_add(accumulator, arrays, &options, stream);
}

static int64_t nanoseconds_now(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return ((int64_t)now.tv_sec * 1000000000) + now.tv_nsec;
}

static bool may_ask_again(int64_t start) {
    (void)sched_yield();
    return nanoseconds_now() - start < BRIEF_NANOSECONDS;
}

streampol_status sp_stream_wait_briefly(streampol_stream *stream, int *done) {
    const int64_t start = nanoseconds_now();
    streampol_status status = streampol_stream_query(stream, done);
    while (status == STREAMPOL_OK && !*done && may_ask_again(start))
        status = streampol_stream_query(stream, done);
    return status;
}

streampol_status sp_event_wait_briefly(streampol_event *event, int *done) {
    const int64_t start = nanoseconds_now();
    streampol_status status = streampol_event_query(event, done);
    while (status == STREAMPOL_OK && !*done && may_ask_again(start))
        status = streampol_event_query(event, done);
    return status;
}

/* As a new task, which has no errors to collect. */
streampol_status sp_event_wait_aside(streampol_event *event) {
    streampol_task *task = NULL;
    streampol_status status = streampol_task_create(&task);
    if (status == STREAMPOL_OK)
        status = streampol_task_enter(task);
    if (status == STREAMPOL_OK) {
        status = streampol_event_synchronize(event);
        (void)streampol_task_leave(task);
    }
    streampol_task_release(task);
    return status;
}

void sp_place_arrays(streampol_array *arrays, streampol_array *const *layouts, const uintptr_t *addresses,
                     size_t count) {
    for (size_t i = 0; i < count; i++) {
        arrays[i] = *layouts[i];
        arrays[i].data = (void *)addresses[i];
    }
}
