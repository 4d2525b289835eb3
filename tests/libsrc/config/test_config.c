/* Precedence and the calls. test_config_file.py has the files. */
#include <stdatomic.h>

#include "libsrc/policy/fixtures.h"

static streampol_config config_in_force(void) {
    streampol_config config = {.size = sizeof config};
    CHECK_OK(streampol_get_config(&config));
    return config;
}

static const char *origin_of(const char *key) {
    static char text[256];
    CHECK_OK(streampol_config_origin(key, text, sizeof text, NULL));
    return text;
}

static void the_defaults(void) {
    streampol_config config = config_in_force();
    CHECK_EQ(config.policy, STREAMPOL_POLICY_PER_THREAD);
    CHECK_EQ(config.ordering, STREAMPOL_ORDERING_HOST);
    CHECK_EQ(config.max_streams, 128);
    CHECK_EQ(config.priority, 0);
    CHECK_STR(origin_of("max_streams"), "default");
}

static void the_environment_beats_the_file(void) {
    setenv("STREAMPOL_POLICY", " Per_TASK\n", 1);
    setenv("STREAMPOL_PRIORITY", "-2", 1);
    setenv("STREAMPOL_ORDERING", "", 1);
    CHECK_OK(load_text("[streaming]\npolicy = 'single'\npriority = -1\nordering = 'host'"));
    streampol_config config = config_in_force();
    CHECK_EQ(config.policy, STREAMPOL_POLICY_PER_TASK);
    CHECK_EQ(config.priority, -2);
    CHECK_EQ(config.ordering, STREAMPOL_ORDERING_HOST);
    CHECK_STR(origin_of("policy"), "STREAMPOL_POLICY");
    CHECK_STR(strrchr(origin_of("ordering"), ':'), ":4");
}

static void set_policy_beats_both_in_either_order(void) {
    setenv("STREAMPOL_POLICY", "per-task", 1);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    CHECK_EQ(config_in_force().policy, STREAMPOL_POLICY_SINGLE);
    CHECK_OK(load_text("streaming.policy = 'per-task'"));
    CHECK_EQ(streampol_get_policy(), STREAMPOL_POLICY_SINGLE);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_THREAD));
    CHECK_EQ(streampol_get_policy(), STREAMPOL_POLICY_PER_THREAD);
    CHECK_STR(origin_of("policy"), "set_policy");
}

static void a_second_file_replaces_the_first(void) {
    CHECK_OK(load_text("streaming = {max_streams = 7, priority = -1}"));
    CHECK_OK(load_text("streaming = {priority = -3}"));
    CHECK_EQ(config_in_force().max_streams, 128);
    CHECK_EQ(config_in_force().priority, -3);
}

static void a_bad_file_changes_nothing(void) {
    CHECK_OK(load_text("streaming.max_streams = 7"));
    CHECK_FAILS(load_text("[streaming]\npolicy = 'single'\nmax_streams = 0"), STREAMPOL_ERROR_CONFIG,
                ":3: max_streams cannot be 0: use an integer from 1 to 1024");
    CHECK_EQ(config_in_force().max_streams, 7);
    CHECK_EQ(streampol_get_policy(), STREAMPOL_POLICY_PER_THREAD);
    CHECK_STR(strrchr(origin_of("max_streams"), ':'), ":1");
}

static void a_bad_variable_fails_every_call_until_it_is_corrected(void) {
    setenv("STREAMPOL_POLICY", "single", 1);
    setenv("STREAMPOL_MAX_STREAMS", "many", 1);
    const char *message = "STREAMPOL_MAX_STREAMS cannot be \"many\": use an integer from 1 to 1024";
    streampol_config config = {.size = sizeof config};
    streampol_stream *stream;
    streampol_scope *scope;
    CHECK_EQ(streampol_get_policy(), STREAMPOL_POLICY_PER_THREAD);
    CHECK_FAILS(streampol_get_config(&config), STREAMPOL_ERROR_CONFIG, message);
    CHECK_FAILS(streampol_current_stream(HOST, &stream), STREAMPOL_ERROR_CONFIG, message);
    CHECK_FAILS(streampol_scope_enter(OPTIONS(.device = HOST), &scope), STREAMPOL_ERROR_CONFIG, message);
    CHECK_FAILS(load_text(""), STREAMPOL_ERROR_CONFIG, message);

    setenv("STREAMPOL_MAX_STREAMS", "+04", 1);
    CHECK_EQ(config_in_force().max_streams, 4);
    CHECK_EQ(streampol_get_policy(), STREAMPOL_POLICY_SINGLE);
}

static void numbers_in_the_environment_are_whole_and_in_range(void) {
    const char *refused[] = {"2147483648", "-2147483649", "18446744073709551617", "1.0", "1 2", "-",
                             " ",          "0x1"};
    for (size_t i = 0; i < sizeof refused / sizeof refused[0]; i++) {
        setenv("STREAMPOL_PRIORITY", refused[i], 1);
        CHECK_FAILS(load_text(""), STREAMPOL_ERROR_CONFIG, refused[i]);
    }
    setenv("STREAMPOL_PRIORITY", "-2147483648", 1);
    CHECK_EQ(config_in_force().priority, INT32_MIN);
}

static void text_is_cut_to_its_room(void) {
    char text[] = "????????";
    CHECK_OK(streampol_config_origin("policy", text, 0, NULL));
    CHECK_STR(text, "????????");
    size_t size = 0;
    CHECK_OK(streampol_config_origin("policy", text, 4, &size));
    CHECK_EQ(size, sizeof "default");
    CHECK(memcmp(text, "def\0????", sizeof text) == 0);
    CHECK_OK(streampol_explain_stream(HOST, text, 7, NULL));
    CHECK(memcmp(text, "stream\0?", sizeof text) == 0);
    char whole[512];
    CHECK_OK(streampol_explain_stream(HOST, NULL, 0, &size));
    CHECK_OK(streampol_explain_stream(HOST, whole, sizeof whole, NULL));
    CHECK_EQ(size, strlen(whole) + 1);
}

static void an_older_struct_is_not_overrun(void) {
    streampol_config config = {.size = offsetof(streampol_config, max_streams), .max_streams = -1};
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    CHECK_OK(streampol_get_config(&config));
    CHECK_EQ(config.policy, STREAMPOL_POLICY_SINGLE);
    CHECK_EQ(config.max_streams, -1);
}

static void bad_arguments_are_refused(void) {
    char text[8];
    CHECK_FAILS(streampol_set_policy((streampol_policy)3), STREAMPOL_ERROR_VALUE, "per-task");
    CHECK_FAILS(streampol_load_config(NULL), STREAMPOL_ERROR_VALUE, "path");
    CHECK_FAILS(streampol_load_config(""), STREAMPOL_ERROR_CONFIG, "empty");
    CHECK_FAILS(streampol_get_config(NULL), STREAMPOL_ERROR_VALUE, "config");
    CHECK_FAILS(streampol_config_origin("streams", text, sizeof text, NULL), STREAMPOL_ERROR_VALUE,
                "max_streams");
    CHECK_FAILS(streampol_config_origin("policy", NULL, 8, NULL), STREAMPOL_ERROR_VALUE, "text");
    CHECK_FAILS(streampol_explain_stream(HOST, NULL, 8, NULL), STREAMPOL_ERROR_VALUE, "text");
    CHECK_STR(origin_of("policy"), "default");
}

static void *load_pairs(void *text) {
    for (int round = 0; round < 200; round++) {
        CHECK_OK(load_text(text));
        streampol_config config = config_in_force();
        CHECK_EQ(config.priority, -config.max_streams);
    }
    return NULL;
}

static void a_reader_never_sees_half_of_a_load(void) {
    pthread_t other = start_thread(load_pairs, "streaming = {max_streams = 1, priority = -1}");
    load_pairs("streaming = {max_streams = 2, priority = -2}");
    join_thread(other);
}

static atomic_bool should_stop;

static void *keep_loading(void *unused) {
    while (!should_stop)
        CHECK_OK(streampol_load_config("/dev/null"));
    return unused;
}

static void load_in_child(void) {
    /* A sanitizer's own lock, in malloc, may be held here. */
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
    CHECK_OK(streampol_load_config("/dev/null"));
#endif
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    _exit(EXIT_SUCCESS);
}

static void a_fork_during_a_load_leaves_no_lock_held(void) {
    pthread_t busy = start_thread(keep_loading, NULL);
    for (int round = 0; round < 300; round++)
        CHECK(check_in_child(load_in_child));
    should_stop = true;
    join_thread(busy);
}

int main(int argc, char **argv) {
    return RUN_CASES(
        argc, argv, CASE(the_defaults), CASE(the_environment_beats_the_file),
        CASE(set_policy_beats_both_in_either_order), CASE(a_second_file_replaces_the_first),
        CASE(a_bad_file_changes_nothing), CASE(a_bad_variable_fails_every_call_until_it_is_corrected),
        CASE(numbers_in_the_environment_are_whole_and_in_range), CASE(text_is_cut_to_its_room),
        CASE(an_older_struct_is_not_overrun), CASE(bad_arguments_are_refused),
        CASE(a_reader_never_sees_half_of_a_load), CASE(a_fork_during_a_load_leaves_no_lock_held));
}
