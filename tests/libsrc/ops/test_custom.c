/* Custom ops on the host: the functions and the context that only C has. */
#include "support/objects.h"

enum { ROWS = 1000, SEGMENTS = 5 };

typedef struct context {
    int64_t scale;
    int64_t bounds[SEGMENTS][2];
    int64_t *results;
} context;

static const context *current(void) {
    CHECK((uintptr_t)streampol_custom_context() % 16 == 0);
    return streampol_custom_context();
}

static void add(const void *a, const void *b, void *value) {
    CHECK(value != a && value != b && ((uintptr_t)a | (uintptr_t)b | (uintptr_t)value) % 16 == 0);
    *(int64_t *)value = *(const int64_t *)a + *(const int64_t *)b;
}

static void scale(const void *item, void *value) {
    *(int64_t *)value = *(const int16_t *)item * current()->scale;
}

static void load_position(int64_t position, void *value) {
    *(int64_t *)value = position;
}

static void store_backwards(int64_t position, const void *value) {
    current()->results[SEGMENTS - 1 - position] = *(const int64_t *)value;
}

static void look_up_bounds(int64_t segment, int64_t *begin, int64_t *end) {
    *begin = current()->bounds[segment][0];
    *end = current()->bounds[segment][1];
}

static streampol_custom_op *new_op(streampol_custom_op_options options) {
    streampol_custom_op *op = NULL;
    options.size = sizeof options;
    options.host_combine = add;
    CHECK_OK(streampol_custom_op_create(&options, &op));
    return op;
}

static void queued_work_has_its_own_copy_of_the_context(void) {
    int16_t items[] = {1, 2, 3};
    int64_t result = 0;
    sem_t gate;
    context given = {.scale = 10};
    const streampol_array in = vector_of(items, DTYPE(INT, 16), &(int64_t){3});
    const streampol_array out = scalar_of(&result, DTYPE(INT, 64));
    const streampol_reduce_options options = {
        .size = sizeof options, .context = &given, .context_size = sizeof given};
    streampol_custom_op *op = new_op((streampol_custom_op_options){.host_transform = scale});
    streampol_stream *stream = new_stream(HOST);
    streampol_plan *plan = NULL;
    CHECK_OK(streampol_plan_create_custom(&in, &out, op, &options, &plan));
    streampol_custom_op_destroy(op);
    given.scale = 0;
    close_gate(stream, &gate);
    CHECK_OK(streampol_plan_run(plan, stream));
    streampol_plan_destroy(plan);
    open_gate(&gate);
    finish_and_release(stream);
    CHECK_EQ(result, 60);
    CHECK(streampol_custom_context() == NULL);
}

static void an_input_with_no_memory_has_positions_in_c_order(void) {
    int64_t sums[3] = {0};
    const streampol_array in = {.device = HOST, .ndim = 2, .shape = (int64_t[]){4, 3}};
    const streampol_array out = vector_of(sums, DTYPE(INT, 64), &(int64_t){3});
    const streampol_reduce_options options = {.size = sizeof options, .axes = &(int32_t){0}, .num_axes = 1};
    streampol_custom_op *op = new_op((streampol_custom_op_options){.host_load = load_position});
    CHECK_OK(streampol_reduce_custom_into(&in, &out, op, &options, NULL));
    CHECK(sums[0] == 0 + 3 + 6 + 9 && sums[1] == 1 + 4 + 7 + 10 && sums[2] == 2 + 5 + 8 + 11);
    streampol_custom_op_destroy(op);
}

static void bounds_may_overlap_but_not_leave_the_input(void) {
    int64_t results[SEGMENTS] = {0};
    context given = {.bounds = {{990, 1000}, {0, ROWS}, {7, 7}, {2000, -5}, {2, 5}}, .results = results};
    const streampol_array in = {.device = HOST, .ndim = 1, .shape = &(int64_t){ROWS}};
    const streampol_array out = vector_of(NULL, DTYPE(INT, 64), &(int64_t){SEGMENTS});
    const streampol_array h_init = scalar_of(&(int8_t){-1}, DTYPE(INT, 8));
    streampol_reduce_options options = {
        .size = sizeof options, .h_init = &h_init, .context = &given, .context_size = sizeof given};
    streampol_custom_op *op = new_op((streampol_custom_op_options){
        .host_load = load_position, .host_store = store_backwards, .host_bounds = look_up_bounds});
    given.bounds[4][1] = ROWS + 1;
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, op, &options, NULL), STREAMPOL_ERROR_VALUE,
                "segment 4 has a bound of 1001");
    CHECK_EQ(results[4], 0);
    given.bounds[4][1] = 5;
    CHECK_OK(streampol_reduce_custom_into(&in, &out, op, &options, NULL));
    CHECK(results[4] == 9944 && results[3] == 499499 && results[2] == -1 && results[1] == -1 &&
          results[0] == 8);

    options.axes = &(int32_t){0};
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, op, &options, NULL), STREAMPOL_ERROR_VALUE,
                "cannot be combined with an op that has bounds");
    streampol_custom_op_destroy(op);
}

static void bad_options_are_refused(void) {
    int64_t items[2] = {0};
    const streampol_array in = scalar_of(items, DTYPE(INT, 64));
    const streampol_array out = scalar_of(items + 1, DTYPE(INT, 64));
    streampol_reduce_options options = {.size = sizeof options, .context_size = 8};
    streampol_custom_op *op = new_op((streampol_custom_op_options){0});
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, op, &options, NULL), STREAMPOL_ERROR_VALUE,
                "is NULL");
    options.context = items;
    CHECK_FAILS(streampol_reduce_into(&in, &out, STREAMPOL_OP_SUM, &options, NULL), STREAMPOL_ERROR_VALUE,
                "only a custom op");
    options.context_size = STREAMPOL_MAX_CONTEXT_BYTES + 1;
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, op, &options, NULL), STREAMPOL_ERROR_VALUE, "limit");
    CHECK_FAILS(streampol_reduce_custom_into(&in, &in, op, NULL, NULL), STREAMPOL_ERROR_VALUE, "overlaps");
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, NULL, NULL, NULL), STREAMPOL_ERROR_VALUE, "`op`");
    streampol_custom_op_destroy(op);
    streampol_custom_op_destroy(NULL);

    streampol_custom_op_options both = {
        .size = sizeof both, .host_combine = add, .host_load = load_position, .host_transform = scale};
    CHECK_FAILS(streampol_custom_op_create(&both, &op), STREAMPOL_ERROR_VALUE, "no use for a transform");
    both.num_lto_ir = 1;
    CHECK_FAILS(streampol_custom_op_create(&both, &op), STREAMPOL_ERROR_VALUE, "is NULL");
}

static void load_by_index(int64_t position, void *value) {
    const int64_t index = current()->bounds[position][0];
    *(int64_t *)value = streampol_custom_check_index(index, SEGMENTS) ? current()->bounds[index][1] : 0;
}

static void store_with_a_mark(int64_t position, const void *value) {
    current()->results[2 * position] = *(const int64_t *)value;
    current()->results[(2 * position) + 1] = streampol_custom_is_spoiled();
}

static void a_bad_index_is_an_error_and_spoils_the_result(void) {
    int64_t results[2];
    context given = {.bounds = {{4, 1}, {4, 2}, {0, 4}, {1, 8}, {2, 16}}, .results = results};
    const streampol_array in = vector_of(NULL, DTYPE(INT, 64), &(int64_t){SEGMENTS});
    const streampol_array out = scalar_of(NULL, DTYPE(INT, 64));
    const streampol_reduce_options options = {
        .size = sizeof options, .context = &given, .context_size = sizeof given};
    streampol_custom_op *op =
        new_op((streampol_custom_op_options){.host_load = load_by_index, .host_store = store_with_a_mark});
    streampol_stream *stream = new_stream(HOST);
    CHECK_OK(streampol_reduce_custom_into(&in, &out, op, &options, NULL));
    CHECK(results[0] == 16 + 16 + 1 + 2 + 4 && results[1] == 0);
    given.bounds[3][0] = SEGMENTS;
    CHECK_FAILS(streampol_reduce_custom_into(&in, &out, op, &options, NULL), STREAMPOL_ERROR_VALUE,
                "the index 5 is outside the 5 items");
    CHECK(results[0] == INT64_MIN && results[1] == 1);
    given.bounds[3][0] = -1;
    results[0] = results[1] = 0;
    CHECK_OK(streampol_reduce_custom_into(&in, &out, op, &options, stream));
    CHECK_FAILS(streampol_errors_synchronize(), STREAMPOL_ERROR_DEFERRED, "the index -1 is outside");
    CHECK(results[0] == INT64_MIN && results[1] == 1);
    CHECK(!streampol_custom_check_index(0, 0) && !streampol_custom_is_spoiled());
    finish_and_release(stream);
    streampol_custom_op_destroy(op);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_bad_index_is_an_error_and_spoils_the_result),
                     CASE(queued_work_has_its_own_copy_of_the_context),
                     CASE(an_input_with_no_memory_has_positions_in_c_order),
                     CASE(bounds_may_overlap_but_not_leave_the_input), CASE(bad_options_are_refused));
}
