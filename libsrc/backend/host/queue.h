/* Ordered queues of host jobs. A queue borrows a thread only while it has work, so an idle one costs
 * none, and one whose job blocks holds up no other. A forked child starts with every queue empty. */
#ifndef SP_BACKEND_HOST_QUEUE_H
#define SP_BACKEND_HOST_QUEUE_H

#include <stdbool.h>

#include "streampol.h"

typedef struct sp_queue sp_queue;

/* A job's data is copied into the queue, and may be this large. */
enum { SP_JOB_CAPACITY = 1024 };
typedef void (*sp_job_fn)(void *data);

streampol_status sp_queue_create(sp_queue **queue);
sp_queue *sp_queue_retain(sp_queue *queue);
/* Jobs that are queued still run. */
void sp_queue_release(sp_queue *queue);

streampol_status sp_queue_push(sp_queue *queue, sp_job_fn run, const void *data, size_t size);

/* A position is the number of jobs pushed up to some moment. It is reached once they have all run. */
uint64_t sp_queue_position(const sp_queue *queue);
bool sp_queue_reached(const sp_queue *queue, uint64_t position);
/* Refuses a wait from the queue's own job, which would never end. */
streampol_status sp_queue_wait(sp_queue *queue, uint64_t position);
/* Calls `wake(data)` once `position` is reached, perhaps at once, and perhaps under the queues' lock. */
streampol_status sp_queue_watch(sp_queue *queue, uint64_t position, streampol_host_fn wake, void *data);

/* Whether the calling thread is running some queue's job. */
bool sp_queue_in_job(void);

#endif
