/* Plans on the host. */
#include "support/objects.h"

static int32_t items[] = {1, 2, 4, 8, 16, 32};
static int64_t result = -1;

/* Adds 100 and the items 0 and 2. What describes that is gone on return. */
static streampol_plan *new_plan(void) {
    streampol_plan *plan = NULL;
    streampol_array in = {items, HOST, 1, DTYPE(INT, 32), (int64_t[]){3}, (int64_t[]){2}, 0};
    streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    streampol_array h_init = scalar_of(&(int8_t){100}, DTYPE(INT, 8));
    streampol_reduce_options options = {
        .size = sizeof options, .num_items = &(int64_t){2}, .h_init = &h_init};
    CHECK_OK(streampol_plan_create(&in, &out, STREAMPOL_OP_SUM, &options, &plan));
    return plan;
}

static void runs_on_what_the_arrays_hold_then(void) {
    streampol_plan *plan = new_plan();
    CHECK_EQ(result, -1);
    CHECK_OK(streampol_plan_run(plan, NULL));
    CHECK_EQ(result, 105);
    items[2] = 50;
    CHECK_OK(streampol_plan_run(plan, NULL));
    CHECK_EQ(result, 151);
    streampol_plan_destroy(plan);
}

static void a_queued_run_outlives_the_plan(void) {
    streampol_stream *stream = new_stream(HOST);
    streampol_plan *plan = new_plan();
    sem_t gate;
    close_gate(stream, &gate);
    CHECK_OK(streampol_plan_run(plan, stream));
    streampol_plan_destroy(plan);
    CHECK_EQ(result, -1);
    open_gate(&gate);
    finish_and_release(stream);
    CHECK_EQ(result, 105);
}

static streampol_stream *shared_stream;

static void *run_often(void *plan) {
    for (int i = 0; i < 500; i++)
        CHECK_OK(streampol_plan_run(plan, shared_stream));
    return NULL;
}

static void many_threads_run_one(void) {
    streampol_plan *plan = new_plan();
    shared_stream = new_stream(HOST);
    run_threads(8, run_often, plan);
    finish_and_release(shared_stream);
    CHECK_EQ(result, 105);
    streampol_plan_destroy(plan);
}

static void refuses_null(void) {
    streampol_plan *plan = NULL;
    streampol_array in = scalar_of(items, DTYPE(INT, 32));
    streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    CHECK_FAILS(streampol_plan_create(NULL, &out, STREAMPOL_OP_SUM, NULL, &plan), STREAMPOL_ERROR_VALUE,
                "in");
    CHECK_FAILS(streampol_plan_create(&in, NULL, STREAMPOL_OP_SUM, NULL, &plan), STREAMPOL_ERROR_VALUE,
                "out");
    CHECK_FAILS(streampol_plan_create(&in, &out, STREAMPOL_OP_SUM, NULL, NULL), STREAMPOL_ERROR_VALUE,
                "plan");
    CHECK_FAILS(streampol_plan_run(NULL, NULL), STREAMPOL_ERROR_VALUE, "plan");
    streampol_plan_destroy(NULL);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(runs_on_what_the_arrays_hold_then),
                     CASE(a_queued_run_outlives_the_plan), CASE(many_threads_run_one), CASE(refuses_null));
}
