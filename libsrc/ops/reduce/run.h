/* Hands a plan to its back end. */
#ifndef SP_OPS_REDUCE_RUN_H
#define SP_OPS_REDUCE_RUN_H

#include "ops/reduce/planned.h"

/* A NULL `*stream` becomes the current one. Refuses one on another device. */
streampol_status sp_choose_stream(streampol_device device, streampol_stream **stream);

/* `stream` is as for streampol_reduce_into. */
streampol_status sp_plan_run(const streampol_plan *plan, streampol_stream *stream);

/* Queues it on a stream of its device, or with NULL runs a host plan at once. */
streampol_status sp_plan_run_at(const streampol_plan *plan, streampol_stream *stream);

#endif
