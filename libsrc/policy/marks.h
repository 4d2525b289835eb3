/* The work of scopes that have ended: an event, or mark, for each that ended with its stream busy.
 *
 * A new mark replaces those that it implies, so there is at most about one for each stream, and only one
 * while scopes take turns. No stream that comes here is capturing. */
#ifndef SP_POLICY_MARKS_H
#define SP_POLICY_MARKS_H

#include <stdbool.h>

#include "streampol.h"

/* How many marks there have ever been. */
extern _Atomic uint64_t sp_marks_added __attribute__((visibility("hidden")));

/* The number of the last mark, or 0 if all are known to be done. Takes no lock. */
uint64_t sp_marks_latest(void);

/* Makes `stream` wait for the marks of its device, and of all others that it can wait for if `of_any_device`.
 */
streampol_status sp_marks_wait(streampol_stream *stream, bool of_any_device);

/* Leaves a mark on `stream`, which has waited for those up to `awaited`. The caller releases `*event`. */
streampol_status sp_marks_add(streampol_stream *stream, uint64_t awaited, streampol_event **event);

/* In a forked child: the parent's work is not the child's to wait for. */
void sp_marks_forget(void);

#endif
