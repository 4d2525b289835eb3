/* Each driver call of a scenario fails in turn, in a fresh process. The error names the driver's, nothing
 * is left behind, and the same step works at the next try. */
#include <sys/mman.h>

#include "support/folder.h"
#include "support/operands_on_double.h"

static void (*scenario)(void);
static long failing_call;
static bool *reached_the_end; /* shared with the children */
static bool has_reported;

static bool failed_call_is(const char *names) {
    return double_failed_call() && strstr(names, double_failed_call());
}

/* Calls that undo another. If they fail there is nothing more that the library could do. */
static bool an_undo_failed(void) {
    return failed_call_is("cuCtxPopCurrent cuThreadExchangeStreamCaptureMode cuStreamDestroy cuEventDestroy");
}

static bool needs_another_try(streampol_status status) {
    CHECK(double_thread_is_restored() || an_undo_failed());
    if (status == STREAMPOL_OK)
        return false;
    CHECK(double_failed_call() && !has_reported);
    CHECK(status == STREAMPOL_ERROR_CUDA || status == STREAMPOL_ERROR_UNAVAILABLE);
    if (!failed_call_is("cuGetProcAddress")) /* the function that names errors may not be found yet */
        CHECK_CONTAINS(streampol_last_error(), "CUDA_ERROR_OUT_OF_MEMORY");
    has_reported = true;
    return true;
}

#define STEP(call)                    \
    while (needs_another_try(call)) { \
    }

static void run_scenario(void) {
    double_fail(NULL, failing_call, CUDA_ERROR_OUT_OF_MEMORY);
    scenario();
    *reached_the_end = !double_failed_call();
    /* Only a question that the library asks again, or can do without, may fail unreported. */
    CHECK(has_reported || *reached_the_end || an_undo_failed() ||
          failed_call_is("cuCtxGetId cuCtxGetCurrent cuCtxPushCurrent cuStreamIsCapturing cuStreamGetId "
                         "cuStreamQuery cuEventQuery"));
}

static void fail_each_call_of(void (*function)(void)) {
    reached_the_end = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(reached_the_end != MAP_FAILED);
    scenario = function;
    for (; !*reached_the_end; failing_call++) {
        if (!check_in_child(run_scenario)) {
            fprintf(stderr, "with driver call %ld failing\n", failing_call);
            check_stop();
        }
    }
    CHECK(failing_call > 50);
}

static void reduce_on_the_policys_stream(void) {
    STEP(try_sum(1, MANY_ITEMS, NULL));
    STEP(try_sum(1, MANY_ITEMS, NULL));
    CHECK(double_launch_is_done());
    CHECK_EQ(double_calls("cuLaunchKernelEx"), 2 + failed_call_is("cuLaunchKernelEx"));
    CHECK_EQ(double_calls("cuMemAlloc") - double_calls("cuMemFree"), 1 + failed_call_is("cuMemAlloc"));
    CHECK(double_live_streams() == 1 || an_undo_failed());
}

static void capture_on_a_wrapped_stream(void) {
    void *handle = double_stream_create(1, false);
    streampol_stream *stream = NULL;
    STEP(streampol_stream_wrap(GPU(-1), handle, &stream));
    double_begin_capture(handle);
    STEP(try_sum(1, MANY_ITEMS, stream));
    void *graph = double_end_capture(handle);
    CHECK_EQ(double_graph_kernels(graph), 1);
    STEP(try_sum(1, MANY_ITEMS, stream));
    double_graph_destroy(graph);
    streampol_stream_release(stream);
}

static void reduce_each_shape(void) {
    for (shape each = 0; each < SHAPES; each++)
        STEP(try_shape(1, each, NULL));
    CHECK_EQ(double_pool_loans(), failed_call_is("cuMemFreeAsync"));
}

static void reduce_with_operands(void) {
    STEP(try_count_keys(1));
    const long kept = double_pool_loans(); /* it frees as an accumulator does, with no way to report */
    CHECK(kept <= (double_failed_call() != NULL));
    has_reported |= kept > 0;
    for (int each = 0; each < OPERAND_CALLS; each++)
        STEP(operand_calls[each](1));
    CHECK_EQ(double_pool_loans(), kept || failed_call_is("cuMemFreeAsync"));
}

static void reduce_with_no_pools(void) {
    double_remove_pools();
    void *handle = double_stream_create(1, false);
    streampol_stream *stream = NULL;
    STEP(streampol_stream_wrap(GPU(-1), handle, &stream));
    STEP(try_shape(1, BY_COLUMNS, stream));
    STEP(try_shape(1, MEDIAN_BY_KEYS, stream));
    STEP(try_shape(1, BY_COLUMNS, NULL));
    double_begin_capture(handle);
    STEP(try_shape(1, BY_COLUMNS, stream));
    double_graph_destroy(double_end_capture(handle));
    streampol_stream_release(stream);
    has_reported |= failed_call_is("cuMemAlloc"); /* it frees the idle blocks, and asks again */
}

static void order_operands(void) {
    void *producer = double_stream_create(1, false);
    streampol_operand operand = {.stream = producer, .device = GPU(1)};
    streampol_stream *stream = NULL;
    STEP(streampol_stream_create(GPU(1), 0, &stream));
    double_hold(producer);
    STEP(streampol_operands_begin(stream, 0, &operand, 1, NULL));
    STEP(try_sum(1, MANY_ITEMS, stream));
    CHECK(!double_launch_is_done());
    (void)needs_another_try(streampol_operands_end(stream, &operand, 1)); /* a second call does nothing */
    double_release_all();
    CHECK(double_launch_is_done());
    streampol_stream_release(stream);
}

static void hand_work_off(void) {
    streampol_stream *streams[2] = {NULL, NULL};
    streampol_handoff *handoff = NULL;
    for (int i = 0; i < 2; i++)
        STEP(streampol_stream_create(GPU(1), 0, &streams[i]));
    double_hold(streampol_stream_handle(streams[0]));
    STEP(streampol_handoff_create(streams, 1, &handoff));
    STEP(streampol_handoff_wait(handoff, streams[1]));
    CHECK(double_is_held_up(streampol_stream_handle(streams[1])));
    double_release_all();
    streampol_handoff_destroy(handoff);
    for (int i = 0; i < 2; i++)
        streampol_stream_release(streams[i]);
}

static void follow_an_ended_scope(void) {
    streampol_stream *given = NULL, *later = NULL;
    streampol_scope *scope = NULL;
    STEP(streampol_stream_create(GPU(1), 0, &given));
    STEP(streampol_scope_enter(
        &(streampol_scope_options){.size = sizeof(streampol_scope_options), .stream = given}, &scope));
    double_hold(streampol_stream_handle(given));
    const bool exit_failed = needs_another_try(streampol_scope_exit(scope));
    STEP(streampol_current_stream(GPU(1), &later));
    CHECK(double_is_held_up(streampol_stream_handle(later)) || exit_failed);
    double_release_all();
    streampol_stream_release(given);
}

static void run_a_custom_op(void) {
    streampol_custom_op *op = new_sum_op("windows");
    STEP(try_op(op, 100000, NULL));
    STEP(try_op(op, 100000, NULL));
    streampol_custom_op_destroy(op);
    CHECK_EQ(double_calls("cuModuleLoadData") - double_calls("cuModuleUnload"),
             1 + failed_call_is("cuModuleLoadData"));
    CHECK_EQ(double_pool_loans(), failed_call_is("cuMemFreeAsync"));
}

static void enter_scopes(void) {
    streampol_stream *given = NULL;
    streampol_scope *outer = NULL, *inner = NULL;
    STEP(streampol_stream_create(GPU(1), 0, &given));
    STEP(streampol_scope_enter(
        &(streampol_scope_options){.size = sizeof(streampol_scope_options), .device = GPU(1)}, &outer));
    STEP(streampol_scope_enter(
        &(streampol_scope_options){.size = sizeof(streampol_scope_options), .stream = given}, &inner));
    STEP(try_sum(1, MANY_ITEMS, NULL));
    CHECK_EQ(double_launch_stream_id(), double_stream_id(streampol_stream_handle(given)));
    /* A scope ends even if its exit fails. */
    (void)needs_another_try(streampol_scope_exit(inner));
    (void)needs_another_try(streampol_scope_exit(outer));
    CHECK(!streampol_current_scope());
    streampol_stream_release(given);
    CHECK(double_live_streams() == 2 || double_failed_call());
}

static void accumulate_on_both_gpus(void) {
    const int64_t count = MANY_ITEMS;
    streampol_accumulator *accumulator = NULL;
    double sum = 1;
    const streampol_array out = scalar_of(&sum, DTYPE(FLOAT, 64));
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    for (int device = 0; device < DOUBLE_DEVICES; device++) {
        const streampol_array in = {(void *)0x20000000, GPU(device), 1, DTYPE(FLOAT, 32), &count, NULL, 0};
        STEP(streampol_accumulator_add(accumulator, &in, NULL, NULL));
    }
    STEP(streampol_accumulator_merge(accumulator, accumulator, NULL));
    STEP(streampol_accumulator_result(accumulator, &out, STREAMPOL_OP_SUM, NULL));
    CHECK(sum == 0); /* the double's kernels add nothing */
    streampol_accumulator_destroy(accumulator);
    /* Once work is queued, an accumulator gets by without its event, and freeing has no way to report. */
    has_reported |= double_failed_call() != NULL;
    CHECK(double_pool_loans() <= (double_failed_call() != NULL));
}

static void move_states(void) {
    const int gpu = 1;
    int64_t words[STREAMPOL_STATE_WORDS] = {0};
    const streampol_array from_host = vector_of(words, DTYPE(INT, 64), &(int64_t){STREAMPOL_STATE_WORDS});
    streampol_array on_gpu = *LONGS(1, STREAMPOL_STATE_WORDS);
    streampol_accumulator *accumulator = NULL;
    on_gpu.data = double_allocate(gpu, sizeof words, false);
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    STEP(streampol_accumulator_add_state(accumulator, &from_host, NULL));
    STEP(streampol_accumulator_add_state(accumulator, &on_gpu, NULL));
    STEP(streampol_accumulator_get_state(accumulator, &on_gpu, NULL));
    STEP(streampol_accumulator_result(accumulator, FLOATS(2, 1), STREAMPOL_OP_SUM, NULL));
    streampol_accumulator_destroy(accumulator);
    has_reported |= double_failed_call() != NULL; /* as above */
    CHECK(double_pool_loans() <= (double_failed_call() != NULL));
}

static void wait_and_watch(void) {
    streampol_device_info info = {.size = sizeof info};
    streampol_stream *streams[2] = {NULL, NULL};
    streampol_event *event = NULL;
    streampol_notifier *notifier = NULL;
    int done;
    CHECK_OK(streampol_notifier_create(&notifier));
    STEP(streampol_device_get_info(GPU(0), &info));
    STEP(streampol_pointer_device(&info, &(streampol_device){0}));
    for (int i = 0; i < 2; i++)
        STEP(streampol_stream_create(GPU(i), 0, &streams[i]));
    double_hold(streampol_stream_handle(streams[0]));
    STEP(streampol_stream_delay(streams[0], 1));
    STEP(streampol_stream_wait_stream(streams[1], streams[0]));
    STEP(streampol_stream_record(streams[1], &event));
    STEP(streampol_stream_query(streams[1], &done));
    const bool had_failed = double_failed_call();
    STEP(streampol_notifier_watch(notifier, event, 7));
    wait_for_callbacks(1);
    CHECK(!done && !is_readable(notifier, 0));
    double_release_all();
    CHECK_EQ(next_token(notifier), 7);
    has_reported |= !had_failed && double_failed_call(); /* the watcher's thread just tries again */
    STEP(streampol_event_synchronize(event));
    STEP(streampol_stream_synchronize(streams[1]));
    CHECK(!is_readable(notifier, 0));
    streampol_notifier_destroy(notifier);
    streampol_event_release(event);
    streampol_stream_release(streams[0]);
    streampol_stream_release(streams[1]);
}

static void in_a_first_reduction(void) {
    fail_each_call_of(reduce_on_the_policys_stream);
}

static void in_a_capture(void) {
    fail_each_call_of(capture_on_a_wrapped_stream);
}

static void in_each_shape(void) {
    fail_each_call_of(reduce_each_shape);
}

static void in_operands_groups_and_quantiles(void) {
    fail_each_call_of(reduce_with_operands);
}

static void in_a_gpu_with_no_pools(void) {
    fail_each_call_of(reduce_with_no_pools);
}

static void in_the_order_of_operands(void) {
    fail_each_call_of(order_operands);
}

static void in_a_handoff(void) {
    fail_each_call_of(hand_work_off);
}

static void in_the_order_of_scopes(void) {
    fail_each_call_of(follow_an_ended_scope);
}

static void in_an_accumulators_state(void) {
    fail_each_call_of(move_states);
}

static void in_a_custom_op(void) {
    use_new_cache(); /* so that only the first process compiles */
    fail_each_call_of(run_a_custom_op);
}

static void in_scopes(void) {
    fail_each_call_of(enter_scopes);
}

static void in_an_accumulator(void) {
    fail_each_call_of(accumulate_on_both_gpus);
}

static void in_waits_and_watches(void) {
    fail_each_call_of(wait_and_watch);
}

static void failed_launches_use_up_no_scratch(void) {
    CHECK_OK(try_sum(0, MANY_ITEMS, NULL));
    size_t bytes = double_allocated_bytes(0);
    for (int i = 0; i < 600; i++) {
        streampol_stream *stream = new_stream(GPU(0));
        double_fail("cuLaunchKernelEx", 0, CUDA_ERROR_UNKNOWN);
        CHECK_FAILS(try_sum(0, MANY_ITEMS, stream), STREAMPOL_ERROR_CUDA, "cuLaunchKernelEx");
        streampol_stream_release(stream);
    }
    CHECK_EQ(double_allocated_bytes(0), bytes);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(in_a_first_reduction), CASE(in_a_capture), CASE(in_each_shape),
                     CASE(in_operands_groups_and_quantiles), CASE(in_a_gpu_with_no_pools),
                     CASE(in_the_order_of_operands), CASE(in_a_custom_op), CASE(in_scopes),
                     CASE(in_a_handoff), CASE(in_the_order_of_scopes), CASE(in_an_accumulator),
                     CASE(in_an_accumulators_state), CASE(in_waits_and_watches),
                     CASE(failed_launches_use_up_no_scratch));
}
