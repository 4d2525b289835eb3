#include "fixtures.h"
#include "hold.h"

static streampol_stream *first, *second, *third;
static stream_hold hold;

static void make_streams(void) {
    first = new_stream(HOST);
    second = new_stream(HOST);
    third = new_stream(HOST);
}

static void scopes_nest_and_restore(void) {
    make_streams();
    streampol_stream *own = current_stream(HOST);
    streampol_scope *outer = enter(OPTIONS(.device = HOST));
    CHECK(streampol_scope_stream(outer) == own);
    CHECK_CONTAINS(explanation(HOST), "scope of this thread, which took it from the policy");
    streampol_scope *middle = enter(OPTIONS(.stream = first));
    streampol_scope *inner = enter(OPTIONS(.device = HOST));
    CHECK(streampol_current_scope() == inner && current_stream(HOST) == first);
    CHECK_CONTAINS(explanation(HOST), "was given this stream");

    CHECK_FAILS(streampol_scope_exit(middle), STREAMPOL_ERROR_STATE, "not the innermost");
    CHECK_OK(streampol_scope_exit(inner));
    CHECK(current_stream(HOST) == first);
    CHECK_OK(streampol_scope_exit(middle));
    CHECK(current_stream(HOST) == own);
    CHECK_OK(streampol_scope_exit(outer));
    CHECK(streampol_current_scope() == NULL);
    CHECK_FAILS(streampol_scope_exit(outer), STREAMPOL_ERROR_STATE, "none is open");
}

static void no_options_mean_the_current_device(void) {
    streampol_device device;
    CHECK_OK(streampol_current_device(&device));
    streampol_stream *own = current_stream(device);
    CHECK(streampol_scope_stream(enter(NULL)) == own);
}

static void a_scope_keeps_its_streams_alive(void) {
    streampol_stream *stream = new_stream(HOST), *caller = new_stream(HOST);
    uint64_t id = streampol_stream_id(stream);
    streampol_scope *scope = enter(OPTIONS(.stream = stream, CALLERS(caller)));
    streampol_stream_release(stream);
    streampol_stream_release(caller);
    CHECK_EQ(streampol_stream_id(current_stream(HOST)), id);
    CHECK_OK(streampol_scope_exit(scope));
}

static void a_policy_change_does_not_move_an_open_scope(void) {
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    streampol_stream *slot_zero = current_stream(HOST);
    CHECK_OK(streampol_task_enter(new_task()));
    streampol_scope *scope = enter(OPTIONS(.device = HOST));
    streampol_stream *stream = current_stream(HOST);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_SINGLE));
    streampol_scope *nested = enter(OPTIONS(.device = HOST));
    CHECK(stream != slot_zero && current_stream(HOST) == stream);
    CHECK_OK(streampol_scope_exit(nested));
    CHECK_OK(streampol_scope_exit(scope));
    CHECK(current_stream(HOST) == slot_zero);
}

static void order_puts_the_scope_after_each_caller(void) {
    make_streams();
    streampol_stream *callers[] = {first, second};
    for (int held = 0; held < 2; held++) {
        hold_stream(&hold, callers[held]);
        streampol_scope *scope = enter(OPTIONS(.device = HOST, CALLERS(first, second, first)));
        check_held_by(&hold, current_stream(HOST));
        CHECK_OK(streampol_scope_exit(scope));
    }
}

static void order_puts_each_caller_after_the_scope(void) {
    make_streams();
    streampol_stream *callers[] = {first, second};
    for (int checked = 0; checked < 2; checked++) {
        streampol_scope *scope = enter(OPTIONS(.device = HOST, CALLERS(first, second)));
        hold_stream(&hold, current_stream(HOST));
        CHECK_OK(streampol_scope_exit(scope));
        check_held_by(&hold, callers[checked]);
    }
}

static void the_enclosing_scope_counts_as_the_caller(void) {
    make_streams();
    enter(OPTIONS(.stream = first));
    const streampol_scope_options *ways[] = {OPTIONS(.stream = second),
                                             OPTIONS(.device = HOST, .flags = STREAMPOL_SCOPE_PTDS)};
    for (int way = 0; way < 2; way++) {
        hold_stream(&hold, first);
        streampol_scope *inner = enter(ways[way]);
        CHECK(current_stream(HOST) != first);
        check_held_by(&hold, current_stream(HOST));
        hold_stream(&hold, current_stream(HOST));
        CHECK_OK(streampol_scope_exit(inner));
        check_held_by(&hold, first);
    }
}

static void respect_stays_on_the_first_caller_and_orders_the_rest(void) {
    make_streams();
    hold_stream(&hold, second);
    enter(OPTIONS(.stream = third, .outer = STREAMPOL_OUTER_RESPECT, CALLERS(first, second)));
    CHECK(current_stream(HOST) == first);
    CHECK_CONTAINS(explanation(HOST), "respects its caller's stream");
    check_held_by(&hold, first);
    enter(OPTIONS(.stream = third, .outer = STREAMPOL_OUTER_RESPECT));
    CHECK(current_stream(HOST) == first);
}

static void respect_with_no_caller_uses_the_scopes_stream(void) {
    make_streams();
    enter(OPTIONS(.stream = first, .outer = STREAMPOL_OUTER_RESPECT));
    CHECK(current_stream(HOST) == first);
}

static void ignore_orders_nothing(void) {
    make_streams();
    enter(OPTIONS(.stream = first));
    hold_stream(&hold, first);
    streampol_scope *scope =
        enter(OPTIONS(.stream = second, .outer = STREAMPOL_OUTER_IGNORE, CALLERS(first)));
    CHECK(current_stream(HOST) == second);
    check_not_held_by(&hold, second);
    hold_stream(&hold, second);
    CHECK_OK(streampol_scope_exit(scope));
    check_not_held_by(&hold, first);
}

static void ptds_on_the_host_is_the_threads_stream_under_any_policy(void) {
    streampol_stream *own = current_stream(HOST);
    CHECK_OK(streampol_set_policy(STREAMPOL_POLICY_PER_TASK));
    CHECK_OK(streampol_task_enter(new_task()));
    CHECK(current_stream(HOST) != own);
    enter(OPTIONS(.device = HOST, .flags = STREAMPOL_SCOPE_PTDS));
    CHECK(current_stream(HOST) == own);
}

static void bad_options_open_nothing(void) {
    make_streams();
    const struct {
        const streampol_scope_options *options;
        const char *message;
    } cases[] = {
        {&(streampol_scope_options){0}, "size"},
        {OPTIONS(.outer = (streampol_outer)3), "outer"},
        {OPTIONS(.flags = 2), "flags"},
        {OPTIONS(.stream = first, .flags = STREAMPOL_SCOPE_PTDS), "not both"},
        {OPTIONS(.stream = first, .device = {STREAMPOL_DEVICE_CUDA, 0}),
         "for cuda:0, but its stream is on cpu"},
        {OPTIONS(.device = {7, 0}), "type 7"},
        {OPTIONS(.num_caller_streams = 1), "NULL"},
        {OPTIONS(CALLERS(first, NULL)), "caller stream 1 is NULL"},
        {OPTIONS(.caller_streams = &first, .num_caller_streams = SIZE_MAX), "the most is"},
    };
    streampol_scope *scope = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        CHECK_FAILS(streampol_scope_enter(cases[i].options, &scope), STREAMPOL_ERROR_VALUE, cases[i].message);
    CHECK_FAILS(streampol_scope_enter(NULL, NULL), STREAMPOL_ERROR_VALUE, "scope");
    CHECK_FAILS(streampol_scope_exit(NULL), STREAMPOL_ERROR_VALUE, "scope");
    CHECK(!scope && !streampol_current_scope() && !streampol_scope_stream(NULL));
}

int main(int argc, char **argv) {
    /* The default would supply many of the waits that these cases look for. */
    setenv("STREAMPOL_ORDERING", "explicit", 1);
    return RUN_CASES(
        argc, argv, CASE(scopes_nest_and_restore), CASE(no_options_mean_the_current_device),
        CASE(a_scope_keeps_its_streams_alive), CASE(a_policy_change_does_not_move_an_open_scope),
        CASE(order_puts_the_scope_after_each_caller), CASE(order_puts_each_caller_after_the_scope),
        CASE(the_enclosing_scope_counts_as_the_caller),
        CASE(respect_stays_on_the_first_caller_and_orders_the_rest),
        CASE(respect_with_no_caller_uses_the_scopes_stream), CASE(ignore_orders_nothing),
        CASE(ptds_on_the_host_is_the_threads_stream_under_any_policy), CASE(bad_options_open_nothing));
}
