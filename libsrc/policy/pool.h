/* The policy's streams: one pool of numbered slots for each device. A slot's stream is made on first
 * use and lives as long as the process, because frameworks keep the handles that they have seen.
 *
 * Past max_streams, slots are shared. But a CUDA graph that is captured on a stream takes in all its work, so
 * on a GPU only a thread and its own tasks share one, and a thread that finds none gets one more.
 * Devices are resolved ones, and sp_config_require has succeeded. */
#ifndef SP_POLICY_POOL_H
#define SP_POLICY_POOL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "streampol.h"

typedef enum sp_holder { SP_HOLDER_THREAD, SP_HOLDER_TASK } sp_holder;

typedef struct sp_lease {
    struct sp_lease *next;
    streampol_stream *stream;
    streampol_device device;
    struct sp_slot *slot;
    int number; /* the slot's */
    sp_holder holder;
} sp_lease;

/* The leases of one thread or task, at most one for each device. The list only grows until its holder
 * ends, so any thread may read it and add to it with no lock. */
typedef _Atomic(sp_lease *) sp_leases;

/* The lease on `device`, which is taken now if `leases` has none. */
streampol_status sp_pool_lease(sp_leases *leases, sp_holder holder, streampol_device device,
                               const sp_lease **lease);

/* Gives every lease back and empties the list. */
void sp_pool_return(sp_leases *leases);

/* The stream in slot 0, borrowed, with no lease. */
streampol_status sp_pool_first_stream(streampol_device device, streampol_stream **stream);

/* How many threads and tasks hold the lease's slot, its own holder included. */
long sp_pool_count_holders(const sp_lease *lease);

/* In a forked child: frees the slots of all threads but the one that lives on. */
void sp_pool_forget_other_threads(sp_leases *survivor);

#endif
