/* Scratch memory for kernels whose blocks merge: a ticket and room for partial results.
 *
 * Kernels on one stream run one at a time, so they can share a slot, from any number of threads. A slot
 * is found by the driver's id for the stream, never by its handle. Nobody tells us when a caller's stream
 * is destroyed, so a slot passes to another stream once it is known to be idle: each kernel counts itself
 * finished in device memory, and now and then a new stream copies those counts to the host. That costs a
 * warm call no event and no wait. A captured call has a slot to itself until its graph is destroyed,
 * and the graph's instances take turns with it (kernels/cuda/grid.cuh).
 *
 * The GPU's context must be current. */
#ifndef SP_BACKEND_CUDA_SCRATCH_H
#define SP_BACKEND_CUDA_SCRATCH_H

#include "backend/cuda/gpu.h"
#include "kernels/cuda/launch.h"

typedef struct sp_scratch_slot sp_scratch_slot;

/* Lends a slot for one launch on `stream`. */
streampol_status sp_scratch_for_stream(const sp_gpu *gpu, CUstream stream, uint64_t stream_id,
                                       sp_scratch *scratch, sp_scratch_slot **slot);

/* Takes back the loan, where the launch did not happen. */
void sp_scratch_cancel(sp_scratch_slot *slot);

/* Gives a slot to the graph that `stream` is capturing. */
streampol_status sp_scratch_for_graph(const sp_gpu *gpu, CUstream stream, sp_scratch *scratch);

#endif
