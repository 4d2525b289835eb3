/* The shapes and types of outputs, which are NumPy's. */
#include "support/objects.h"

#define SHAPE(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})
#define OPTIONS(...) (&(streampol_reduce_options){.size = sizeof(streampol_reduce_options), __VA_ARGS__})
#define WANTED(...) (&(streampol_output_options){.size = sizeof(streampol_output_options), __VA_ARGS__})
#define KEEP_DIMS WANTED(.flags = STREAMPOL_OUTPUT_KEEP_DIMS)

static const int64_t extents[] = {4, 5, 6};
static int64_t shape[STREAMPOL_MAX_DIMS];
static streampol_array outs[2];

/* It has no memory. */
static streampol_array block(streampol_device device, streampol_dtype dtype) {
    return (streampol_array){.device = device, .ndim = 3, .dtype = dtype, .shape = extents};
}

static streampol_status ask(streampol_array in, streampol_op op, const streampol_reduce_options *options,
                            const streampol_output_options *wanted) {
    return streampol_reduce_get_outputs(&in, 1, &op, 1, NULL, options, wanted, shape, outs);
}

static bool has_shape(size_t ndim, const int64_t *expected) {
    return outs[0].ndim == (int32_t)ndim && memcmp(outs[0].shape, expected, ndim * sizeof *expected) == 0;
}

static bool has_type(int place, streampol_dtype dtype) {
    return memcmp(&outs[place].dtype, &dtype, sizeof dtype) == 0;
}

static void axes_go_or_stay(void) {
    const streampol_array in = block(GPU(1), DTYPE(INT, 8));
    const streampol_reduce_options *outer = OPTIONS(.axes = (int32_t[]){-1, 0}, .num_axes = 2);
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, NULL, NULL));
    CHECK(outs[0].ndim == 0 && has_type(0, DTYPE(INT, 64)) && outs[0].device.device_id == 1);
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, NULL, KEEP_DIMS));
    CHECK(has_shape(SHAPE(1, 1, 1)));
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, OPTIONS(.num_items = &(int64_t){7}), KEEP_DIMS));
    CHECK(has_shape(SHAPE(1, 1, 1)));
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, outer, NULL));
    CHECK(has_shape(SHAPE(5)));
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, outer, KEEP_DIMS));
    CHECK(has_shape(SHAPE(1, 5, 1)));
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, OPTIONS(.axes = &(int32_t){3}, .num_axes = 1), NULL),
                STREAMPOL_ERROR_VALUE, "axis 3 is out of range");
    CHECK(has_shape(SHAPE(1, 5, 1)));
}

static void labels_give_the_rows_of_an_output_that_the_call_takes(void) {
    const int64_t rows = 4;
    int8_t labels[] = {2, -1, 0, 2};
    double sums[3];
    const streampol_array in = vector_of((double[]){1, 2, 4, 8}, DTYPE(FLOAT, 64), &rows);
    const streampol_array keys = vector_of(labels, DTYPE(INT, 8), &rows);
    CHECK_OK(ask(in, STREAMPOL_OP_SUM, OPTIONS(.keys = &keys), NULL));
    CHECK(has_shape(SHAPE(3)));
    outs[0].data = sums;
    CHECK_OK(streampol_reduce_into(&in, outs, STREAMPOL_OP_SUM, OPTIONS(.keys = &keys), NULL));
    CHECK(sums[0] == 4 && sums[1] == 0 && sums[2] == 9);

    const streampol_array wide = block(HOST, DTYPE(FLOAT, 32));
    CHECK_OK(ask(wide, STREAMPOL_OP_SUM, OPTIONS(.offsets = &keys), NULL));
    CHECK(has_shape(SHAPE(3, 5, 6)));
    CHECK_OK(ask(wide, STREAMPOL_OP_SUM, OPTIONS(.keys = &keys, .num_keys = &(int64_t){9}), NULL));
    CHECK(has_shape(SHAPE(9, 5, 6)));
    memset(labels, -3, sizeof labels);
    CHECK_OK(ask(wide, STREAMPOL_OP_SUM, OPTIONS(.keys = &keys), NULL));
    CHECK(has_shape(SHAPE(0, 5, 6)));
}

static void refuses_keys_that_it_cannot_count(void) {
    streampol_array in = block(HOST, DTYPE(FLOAT, 32));
    streampol_array keys = vector_of((uint64_t[]){0, UINT64_MAX, 0, 0}, DTYPE(UINT, 64), extents);
    const streampol_reduce_options *by_keys = OPTIONS(.keys = &keys);
    const streampol_reduce_options *negative = OPTIONS(.keys = &keys, .num_keys = &(int64_t){-1});
    const streampol_reduce_options *no_keys = OPTIONS(.num_keys = &(int64_t){1});
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, by_keys, NULL), STREAMPOL_ERROR_VALUE, "Groups.from_ids");
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, negative, NULL), STREAMPOL_ERROR_VALUE, "must not be negative");
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, no_keys, NULL), STREAMPOL_ERROR_VALUE, "only with keys");
    keys.data = NULL;
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, by_keys, NULL), STREAMPOL_ERROR_VALUE, "NULL");
    in.device = keys.device = GPU(0);
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, by_keys, NULL), STREAMPOL_ERROR_VALUE, "keys need num_keys");
}

static void a_list_is_promoted_and_reduced_whole(void) {
    const streampol_array ins[] = {block(HOST, DTYPE(INT, 8)), block(HOST, DTYPE(UINT, 8)),
                                   block(HOST, DTYPE(FLOAT, 16))};
    const streampol_op ops[] = {STREAMPOL_OP_MAX, STREAMPOL_OP_ARGMAX};
    CHECK_OK(streampol_reduce_get_outputs(ins, 2, ops, 2, NULL, NULL, NULL, shape, outs));
    CHECK(outs[1].ndim == 0 && has_type(0, DTYPE(INT, 16)) && has_type(1, DTYPE(INT, 64)));
    const streampol_output_options *wanted = WANTED(.dtypes = (streampol_dtype[]){{0}, DTYPE(INT, 32)});
    CHECK_OK(streampol_reduce_get_outputs(ins, 3, ops, 2, NULL, NULL, wanted, shape, outs));
    CHECK(has_type(0, DTYPE(FLOAT, 16)) && has_type(1, DTYPE(INT, 32)));

    CHECK_OK(ask(ins[0], STREAMPOL_OP_SUM, OPTIONS(.flags = STREAMPOL_REDUCE_LIST), KEEP_DIMS));
    CHECK(has_shape(SHAPE(1)));
    CHECK_FAILS(ask(ins[0], STREAMPOL_OP_SUM,
                    OPTIONS(.flags = STREAMPOL_REDUCE_LIST, .axes = &(int32_t){0}, .num_axes = 1), NULL),
                STREAMPOL_ERROR_VALUE, "list of one");
}

static void refuses_types_and_flags(void) {
    const streampol_array in = block(HOST, DTYPE(FLOAT, 32));
    const streampol_dtype int32 = DTYPE(INT, 32);
    CHECK_FAILS(ask(in, STREAMPOL_OP_BIT_OR, NULL, NULL), STREAMPOL_ERROR_TYPE, "bit_or takes");
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, NULL, WANTED(.dtypes = &int32)), STREAMPOL_ERROR_TYPE,
                "lose its kind");
    CHECK_FAILS(ask(in, STREAMPOL_OP_SUM, NULL, WANTED(.flags = 2)), STREAMPOL_ERROR_VALUE, "newer");
    CHECK_FAILS(streampol_reduce_get_outputs(&in, 1, NULL, 1, NULL, NULL, NULL, shape, outs),
                STREAMPOL_ERROR_VALUE, "ops");
}

static void a_custom_op_gives_its_own_type_or_the_inputs(void) {
    const streampol_dtype pair = {STREAMPOL_DTYPE_STRUCT, 8, 12};
    const streampol_array ins[] = {block(GPU(0), pair), block(GPU(0), pair)};
    for (int is_declared = 0; is_declared < 2; is_declared++) {
        streampol_custom_op_options options = {
            .size = sizeof options, .source = "never compiled", .combine = "add"};
        if (is_declared)
            options.value_type = DTYPE(INT, 16);
        streampol_custom_op *op = NULL;
        CHECK_OK(streampol_custom_op_create(&options, &op));
        CHECK_OK(streampol_reduce_get_outputs(ins, 1, NULL, 1, op, NULL, NULL, shape, outs));
        CHECK(has_type(0, is_declared ? DTYPE(INT, 16) : pair));
        CHECK_FAILS(streampol_reduce_get_outputs(ins, 2, NULL, 1, op, NULL, NULL, shape, outs),
                    STREAMPOL_ERROR_VALUE, "not a list");
        streampol_custom_op_destroy(op);
    }
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(axes_go_or_stay),
                     CASE(labels_give_the_rows_of_an_output_that_the_call_takes),
                     CASE(refuses_keys_that_it_cannot_count), CASE(a_list_is_promoted_and_reduced_whole),
                     CASE(refuses_types_and_flags), CASE(a_custom_op_gives_its_own_type_or_the_inputs));
}
