/* Bad offsets, keys and indices, which a kernel finds long after its call has returned. It writes them to
 * pinned host memory that belongs to the call's report. The stream's context must be current. */
#ifndef SP_BACKEND_CUDA_FAULTS_H
#define SP_BACKEND_CUDA_FAULTS_H

#include "backend/backend.h"
#include "kernels/cuda/grouped/fault.h"

/* Where one call's kernels write. */
typedef struct sp_fault_place {
    sp_fault *fault;
    sp_report *report; /* NULL for a captured call, whose graph has the hold on it */
} sp_fault_place;

/* For work that is about to be queued on `stream`. */
streampol_status sp_faults_begin(const streampol_stream *stream, sp_lasting_error *lasting,
                                 sp_fault_place *place);

/* Call after the last launch, also if one has failed. */
streampol_status sp_faults_end(streampol_stream *stream, const sp_fault_place *place);

#endif
