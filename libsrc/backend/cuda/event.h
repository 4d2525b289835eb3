/* CUDA events. The sp_backend entries among these are described there. */
#ifndef SP_BACKEND_CUDA_EVENT_H
#define SP_BACKEND_CUDA_EVENT_H

#include "backend/backend.h"
#include "backend/cuda/gpu.h"

/* Where an event was recorded. */
typedef struct sp_cuda_place {
    uint64_t stream_id;    /* the driver's: a handle may be reused while the old stream's work still runs */
    uint64_t began, ended; /* on a count of all records, which threads may make at the same time */
} sp_cuda_place;

/* Whether `first` is sure to be done no later than `second`. */
static inline bool sp_cuda_is_reached_by(sp_cuda_place first, sp_cuda_place second) {
    return first.stream_id == second.stream_id &&
           (first.began == second.began || first.ended <= second.began);
}

typedef struct sp_cuda_event {
    streampol_event base;
    const sp_gpu *gpu;
    CUevent handle;
    bool is_captured;
    sp_cuda_place place; /* unless it is captured */
    struct sp_cuda_event *next_spare;
} sp_cuda_event;

streampol_status sp_cuda_event_record(streampol_stream *stream, streampol_event **event);
void sp_cuda_event_destroy(streampol_event *event);
streampol_status sp_cuda_event_synchronize(streampol_event *event);
streampol_status sp_cuda_event_query(streampol_event *event, int *done);
streampol_status sp_cuda_stream_wait(streampol_stream *stream, streampol_event *event);

#endif
