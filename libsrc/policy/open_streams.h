/* The streams that have a scope open on them, in any thread or task. */
#ifndef SP_POLICY_OPEN_STREAMS_H
#define SP_POLICY_OPEN_STREAMS_H

#include <stdbool.h>

#include "streampol.h"

typedef struct sp_open_stream sp_open_stream;

/* Counts one more scope on `stream`. `is_alone` tells whether no other stream of its device has one. */
streampol_status sp_open_streams_add(streampol_stream *stream, sp_open_stream **entry, bool *is_alone);

/* Counts one less. No other thread uses the stream for it afterwards, so its owner may destroy it. */
void sp_open_streams_remove(sp_open_stream *entry);

typedef struct sp_others {
    bool exist;
    bool include_ptds; /* another thread's handle 2, which this one cannot reach */
} sp_others;

/* Makes the other open streams of `source`'s device wait for `event`, unless they are capturing. */
streampol_status sp_open_streams_wait(const streampol_stream *source, streampol_event *event,
                                      sp_others *others);

/* In a forked child, where no other thread is at work on them. */
void sp_open_streams_forget_visitors(void);

#endif
