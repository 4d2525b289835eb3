/* A prepared sum as a C program would run it, for test_overhead.py. */
#include <streampol.h>

/* NOLINTNEXTLINE(misc-use-internal-linkage): ctypes calls this. */
streampol_status sum_from_c(void *items, int64_t count, void *result, streampol_device_type where, int calls);

/* Of float32 items, on the current stream. */
streampol_status sum_from_c(void *items, int64_t count, void *result, streampol_device_type where,
                            int calls) {
    const streampol_dtype float32 = {STREAMPOL_DTYPE_FLOAT, 32, 1};
    const streampol_array in = {items, {(int32_t)where, 0}, 1, float32, &count, NULL, 0};
    const streampol_array out = {result, in.device, 0, float32, NULL, NULL, 0};
    streampol_plan *plan = NULL;
    streampol_status status = streampol_plan_create(&in, &out, STREAMPOL_OP_SUM, NULL, &plan);
    for (int call = 0; call < calls && status == STREAMPOL_OK; call++)
        status = streampol_plan_run(plan, NULL);
    streampol_plan_destroy(plan);
    return status;
}
