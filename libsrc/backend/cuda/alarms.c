#include "backend/cuda/alarms.h"

#include "backend/device.h"

/* Driver 580 has room for 56 pending callbacks and blocking events, which the program needs too. One more
 * holds up its caller, and every other thread's launches, until the GPU has reached one of them. */
enum { MOST_ALARMS = 16 };

typedef struct cuda_alarm {
    atomic_bool is_set;
    const sp_gpu *gpu;
    sp_cuda_place place;
    void (*ring)(void);
    CUstream side_streams[SP_MAX_CUDA_DEVICES];
} cuda_alarm;

static cuda_alarm alarms[MOST_ALARMS];

/* Its wait is queued and cannot be taken back, so its callback is tried until the driver accepts it. */
static cuda_alarm *unfinished;

static void CUDA_CB go_off(CUstream stream, CUresult result, void *data) {
    (void)stream;
    (void)result;
    cuda_alarm *alarm = data;
    void (*ring)(void) = alarm->ring;
    atomic_store(&alarm->is_set, false);
    ring();
}

static streampol_status queue_callback(void) {
    SP_TRY(SP_CU(StreamAddCallback, unfinished->side_streams[unfinished->gpu->id], go_off, unfinished, 0));
    unfinished = NULL;
    return STREAMPOL_OK;
}

static streampol_status queue_alarm(cuda_alarm *alarm, const sp_cuda_event *event) {
    CUstream *side = &alarm->side_streams[event->gpu->id];
    if (!*side) {
        CUstream made;
        SP_TRY(SP_CU(StreamCreateWithPriority, &made, CU_STREAM_NON_BLOCKING, 0));
        *side = made;
    }
    SP_TRY(SP_CU(StreamWaitEvent, *side, event->handle, 0));
    alarm->gpu = event->gpu;
    alarm->place = event->place;
    atomic_store(&alarm->is_set, true);
    unfinished = alarm;
    return queue_callback();
}

static streampol_status retry_callback(void) {
    sp_visit visit;
    SP_TRY(sp_gpu_enter(unfinished->gpu, &visit));
    return sp_gpu_leave(&visit, queue_callback());
}

bool sp_cuda_alarm_set(const sp_cuda_event *event, void (*ring)(void)) {
    if (unfinished && retry_callback() != STREAMPOL_OK)
        return false;
    cuda_alarm *unset = NULL;
    for (cuda_alarm *alarm = alarms; alarm < alarms + MOST_ALARMS; alarm++) {
        if (!atomic_load(&alarm->is_set))
            unset = unset ? unset : alarm;
        else if (sp_cuda_is_reached_by(alarm->place, event->place))
            return true;
    }
    sp_visit visit;
    if (!unset || sp_gpu_enter(event->gpu, &visit) != STREAMPOL_OK)
        return false;
    unset->ring = ring;
    return sp_gpu_leave(&visit, queue_alarm(unset, event)) == STREAMPOL_OK;
}
