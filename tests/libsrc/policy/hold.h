/* Holds a host stream back until the test lets go, which shows what waits for that stream. */
#ifndef TESTS_POLICY_HOLD_H
#define TESTS_POLICY_HOLD_H

#include "support/objects.h"

typedef struct stream_hold {
    sem_t gate;
    streampol_stream *stream;
} stream_hold;

static inline void hold_stream(stream_hold *hold, streampol_stream *stream) {
    hold->stream = streampol_stream_retain(stream);
    close_gate(stream, &hold->gate);
}

static inline void let_go(stream_hold *hold) {
    open_gate(&hold->gate);
    finish_and_release(hold->stream);
}

/* Checks that `stream` cannot finish until the held one does, and lets go. */
static inline void check_held_by(stream_hold *hold, streampol_stream *stream) {
    CHECK(stream != hold->stream);
    let_free_work_run();
    CHECK(!stream_is_done(stream));
    let_go(hold);
    CHECK_OK(streampol_stream_synchronize(stream));
}

/* Checks that `stream`, which has no work of its own, waits for nothing, and lets go. */
static inline void check_not_held_by(stream_hold *hold, streampol_stream *stream) {
    CHECK(stream_is_done(stream));
    let_go(hold);
}

#endif
