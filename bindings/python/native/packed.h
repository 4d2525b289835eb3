/* A call's arrays and options, as the library's functions take them. */
#ifndef STREAMPOL_PYTHON_NATIVE_PACKED_H
#define STREAMPOL_PYTHON_NATIVE_PACKED_H

#include "call.h"

/* It points into itself, so it must not be moved. */
typedef struct sp_packed {
    streampol_array *arrays; /* one for each of the call's, and so the inputs first */
    size_t num_ins;
    const streampol_array *outs;
    streampol_reduce_options options;
    streampol_array few_arrays[SP_FEW_ARRAYS];
} sp_packed;

/* Valid while the call lives. After a failure there is nothing to free. */
bool sp_pack(const sp_call *call, sp_packed *packed);
void sp_packed_free(sp_packed *packed);

/* These need no GIL. The first makes `*plan` in place of running, unless `plan` is NULL. */
streampol_status sp_packed_reduce(const sp_call *call, const sp_packed *packed, streampol_plan **plan);
streampol_status sp_packed_get_outputs(const sp_call *call, const sp_packed *packed,
                                       const streampol_dtype *dtypes, int64_t *shape, streampol_array *outs);

streampol_status sp_packed_get_scratch_size(const sp_call *call, const sp_packed *packed, size_t *size);

#endif
