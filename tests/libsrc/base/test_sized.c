/* Structs that start with their size work for callers built against older and newer headers. */
#include "support/objects.h"

/* Reduces [1, 2, 3, 6] with options that have exactly `size` bytes, so ASan sees any read past them. */
static streampol_status variance_with(const void *options, size_t size, double *result) {
    double items[] = {1, 2, 3, 6};
    streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &(int64_t){4});
    streampol_array out = scalar_of(result, DTYPE(FLOAT, 64));
    void *copy = malloc(size);
    CHECK(copy != NULL);
    memcpy(copy, options, size);
    streampol_status status = streampol_reduce_into(&in, &out, STREAMPOL_OP_VAR, copy, NULL);
    free(copy);
    return status;
}

static void a_smaller_struct_gets_defaults(void) {
    streampol_reduce_options options = {.size = sizeof options, .ddof = 2};
    double result;
    CHECK_OK(variance_with(&options, options.size, &result));
    CHECK_NEAR(result, 7, 1e-14);
    for (options.size = sizeof options.size; options.size < sizeof options; options.size += 8) {
        CHECK_OK(variance_with(&options, options.size, &result));
        CHECK_NEAR(result, options.size > offsetof(streampol_reduce_options, ddof) ? 7 : 3.5, 1e-14);
    }
}

static void a_larger_struct_needs_a_zero_tail(void) {
    struct {
        streampol_reduce_options known;
        unsigned char tail[24];
    } options = {.known = {.size = sizeof options, .ddof = 2}};
    double result;
    CHECK_OK(variance_with(&options, sizeof options, &result));
    CHECK_NEAR(result, 7, 1e-14);
    for (size_t i = 0; i < sizeof options.tail; i++) {
        result = 99;
        options.tail[i] = 1;
        CHECK_FAILS(variance_with(&options, sizeof options, &result), STREAMPOL_ERROR_VALUE, "newer");
        CHECK(result == 99);
        options.tail[i] = 0;
    }
}

static void a_size_that_was_never_set_is_refused(void) {
    const size_t sizes[] = {0, 1, 9, 1 << 20, SIZE_MAX};
    double result;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        streampol_reduce_options options = {.size = sizes[i]};
        streampol_device_info info = {.size = sizes[i]};
        CHECK_FAILS(variance_with(&options, sizeof options, &result), STREAMPOL_ERROR_VALUE, "size");
        CHECK_FAILS(streampol_device_get_info(HOST, &info), STREAMPOL_ERROR_VALUE, "size");
        CHECK_STR(info.name, "");
    }
}

static void a_size_that_cuts_a_pointer_in_half_is_refused(void) {
    streampol_reduce_options options = {.size = offsetof(streampol_reduce_options, num_items) + 4,
                                        .num_items = &(int64_t){2}};
    double result;
    CHECK_FAILS(variance_with(&options, options.size, &result), STREAMPOL_ERROR_VALUE, "size");
}

static void an_unknown_flag_is_refused(void) {
    streampol_reduce_options options = {.size = sizeof options, .flags = UINT64_C(1) << 40};
    double result;
    CHECK_FAILS(variance_with(&options, sizeof options, &result), STREAMPOL_ERROR_VALUE, "flags");
}

static void a_result_is_cut_or_padded_to_the_callers_size(void) {
    struct {
        streampol_device_info known;
        uint64_t tail;
    } info = {.known = {.size = offsetof(streampol_device_info, memory_bytes), .memory_bytes = 99},
              .tail = 99};
    CHECK_OK(streampol_device_get_info(HOST, &info.known));
    CHECK_STR(info.known.name, "host");
    CHECK_EQ(info.known.size, offsetof(streampol_device_info, memory_bytes));
    CHECK_EQ(info.known.memory_bytes, 99);

    info.known.size = sizeof info;
    CHECK_OK(streampol_device_get_info(HOST, &info.known));
    CHECK(info.known.size == sizeof info && info.known.processors > 0 && info.tail == 0);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(a_smaller_struct_gets_defaults),
                     CASE(a_larger_struct_needs_a_zero_tail), CASE(a_size_that_was_never_set_is_refused),
                     CASE(a_size_that_cuts_a_pointer_in_half_is_refused), CASE(an_unknown_flag_is_refused),
                     CASE(a_result_is_cut_or_padded_to_the_callers_size));
}
