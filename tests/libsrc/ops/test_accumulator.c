/* Accumulators on the host. */
#include "support/objects.h"

enum { THREADS = 6, ROUNDS = 50, SAVED_BYTES = 604 };

static double items[] = {1e300, 0.5, -1e300};
static const int64_t num_items = 3;

static double result_of(streampol_accumulator *accumulator, streampol_op op) {
    double result = -1;
    const streampol_array out = scalar_of(&result, DTYPE(FLOAT, 64));
    CHECK_OK(streampol_accumulator_result(accumulator, &out, op, NULL));
    return result;
}

static void *add_and_merge(void *shared) {
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &num_items);
    streampol_stream *stream = new_stream(HOST);
    for (int round = 0; round < ROUNDS; round++) {
        streampol_accumulator *own = NULL;
        CHECK_OK(streampol_accumulator_create(NULL, 0, &own));
        CHECK_OK(streampol_accumulator_add(own, &in, NULL, stream));
        CHECK_OK(streampol_accumulator_merge(shared, own, round % 2 ? stream : NULL));
        streampol_accumulator_destroy(own);
        CHECK_OK(streampol_accumulator_add(shared, &in, NULL, round % 3 ? stream : NULL));
        CHECK(result_of(shared, STREAMPOL_OP_MEAN) == 0.5 / 3);
    }
    finish_and_release(stream);
    return NULL;
}

static void threads_and_streams_share_one(void) {
    streampol_accumulator *shared = NULL;
    CHECK_OK(streampol_accumulator_create(NULL, 0, &shared));
    run_threads(THREADS, add_and_merge, shared);
    CHECK(result_of(shared, STREAMPOL_OP_SUM) == THREADS * ROUNDS);
    streampol_accumulator_destroy(shared);
}

static void it_is_saved_and_loaded(void) {
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &num_items);
    streampol_accumulator *accumulator = NULL;
    streampol_accumulator *loaded = NULL;
    unsigned char bytes[SAVED_BYTES];
    size_t size = 0;
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    CHECK_OK(streampol_accumulator_add(accumulator, &in, NULL, NULL));
    CHECK_OK(streampol_accumulator_to_bytes(accumulator, NULL, 0, &size));
    CHECK_EQ(size, SAVED_BYTES);
    CHECK_FAILS(streampol_accumulator_to_bytes(accumulator, bytes, size - 1, &size), STREAMPOL_ERROR_VALUE,
                "604 bytes");
    CHECK_OK(streampol_accumulator_to_bytes(accumulator, bytes, size, &size));
    CHECK_FAILS(streampol_accumulator_from_bytes(bytes, size - 1, &loaded), STREAMPOL_ERROR_VALUE,
                "cut short");
    CHECK_FAILS(streampol_accumulator_from_bytes(NULL, 0, &loaded), STREAMPOL_ERROR_VALUE, "cut short");
    CHECK(!loaded);
    CHECK_OK(streampol_accumulator_from_bytes(bytes, size, &loaded));
    CHECK(result_of(loaded, STREAMPOL_OP_SUM) == 0.5);
    streampol_accumulator_destroy(loaded);
    streampol_accumulator_destroy(accumulator);
}

static void any_words_are_safe_as_a_state(void) {
    const int64_t num_words = STREAMPOL_STATE_WORDS;
    const int64_t extremes[] = {INT64_MAX, INT64_MIN, -1};
    for (int i = 0; i < 3; i++) {
        int64_t words[STREAMPOL_STATE_WORDS] = {extremes[i]};
        for (int word = 5; word < num_words; word++)
            words[word] = extremes[i];
        const streampol_array state = vector_of(words, DTYPE(INT, 64), &num_words);
        streampol_accumulator *accumulator = NULL;
        CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
        CHECK_OK(streampol_accumulator_add_state(accumulator, &state, NULL));
        CHECK(result_of(accumulator, STREAMPOL_OP_SUM) != 0);
        CHECK(result_of(accumulator, STREAMPOL_OP_MEAN) != 0);
        CHECK_OK(streampol_accumulator_merge(accumulator, accumulator, NULL));
        streampol_accumulator_destroy(accumulator);
    }
}

static void bad_arguments_are_named(void) {
    const streampol_array in = vector_of(items, DTYPE(FLOAT, 64), &num_items);
    const streampol_reduce_options with_init = {.size = sizeof with_init, .h_init = &in};
    const int64_t shape[STREAMPOL_MAX_DIMS] = {0};
    streampol_accumulator *accumulator = NULL;
    CHECK_FAILS(streampol_accumulator_create(NULL, 1, &accumulator), STREAMPOL_ERROR_VALUE, "shape");
    CHECK_FAILS(streampol_accumulator_create(shape, STREAMPOL_MAX_DIMS, &accumulator), STREAMPOL_ERROR_VALUE,
                "at most 31");
    CHECK_FAILS(streampol_accumulator_add(NULL, &in, NULL, NULL), STREAMPOL_ERROR_VALUE, "accumulator");
    CHECK_OK(streampol_accumulator_create(NULL, 0, &accumulator));
    CHECK_FAILS(streampol_accumulator_add(accumulator, &in, &with_init, NULL), STREAMPOL_ERROR_VALUE,
                "h_init");
    streampol_accumulator_destroy(accumulator);
    streampol_accumulator_destroy(NULL);
}

int main(int argc, char **argv) {
    return RUN_CASES(argc, argv, CASE(threads_and_streams_share_one), CASE(it_is_saved_and_loaded),
                     CASE(any_words_are_safe_as_a_state), CASE(bad_arguments_are_named));
}
