/* Device numbers, and the back end that serves each. */
#ifndef SP_BACKEND_DEVICE_H
#define SP_BACKEND_DEVICE_H

#include "backend/backend.h"

/* GPUs past this many are not used. */
enum { SP_MAX_CUDA_DEVICES = 64 };

/* The device whose streams work on memory of `device`: {CPU, 0} or {CUDA, 0..SP_MAX_CUDA_DEVICES - 1}.
 * It touches no GPU, so whether that one exists is known only when a stream is made for it. */
streampol_status sp_device_resolve(streampol_device device, streampol_device *resolved);

/* The rest take resolved devices. */
streampol_status sp_device_backend(streampol_device device, const sp_backend **backend);

/* Touches no GPU. */
const sp_planner *sp_device_planner(streampol_device device);

static inline bool sp_device_equal(streampol_device a, streampol_device b) {
    return a.device_type == b.device_type && a.device_id == b.device_id;
}

/* "cpu" or "cuda:1", as in printf("%s", sp_device_label(device).text). */
typedef struct sp_label {
    char text[20];
} sp_label;
sp_label sp_device_label(streampol_device device);

#endif
