/* The host back end, as the rest of the library sees it. */
#ifndef SP_BACKEND_HOST_HOST_H
#define SP_BACKEND_HOST_HOST_H

#include "backend/backend.h"
#include "backend/host/queue.h"

extern const sp_backend sp_host_backend;
extern const sp_planner sp_host_planner;

/* Waits for the stream's work, as a call must that goes on to work on its own thread. */
streampol_status sp_host_catch_up(streampol_stream *stream);

/* These two reduce on the calling thread. */
streampol_status sp_host_reduce_now(const sp_reduction *reduction);
streampol_status sp_host_reduce_grouped_now(const sp_grouped *grouped);

/* Queues a job with a copy of its data, or with no stream runs it at once. */
streampol_status sp_host_queue_or_run(streampol_stream *stream, sp_job_fn run, void *data, size_t size);

#endif
