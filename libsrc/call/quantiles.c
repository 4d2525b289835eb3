#include "call/quantiles.h"

#include <inttypes.h>

#include "base/error.h"
#include "kernels/host/cast.h"

double sp_q_at(const sp_view *q, int64_t place) {
    double value;
    sp_host_cast(q->type, q->first + (place > 0 ? place * q->strides[0] : 0), SP_TYPE_F64, &value);
    return value;
}

streampol_status sp_quantiles_read(const streampol_reduce_options *options, sp_view *q) {
    if (options->method > STREAMPOL_QUANTILE_MIDPOINT)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "unknown method %" PRIu64 ": this streampol has methods 0 to %d", options->method,
                       STREAMPOL_QUANTILE_MIDPOINT);
    if (!options->q)
        return STREAMPOL_OK;
    SP_TRY(sp_view_read(options->q, "q", q));
    if (q->device.device_type != STREAMPOL_DEVICE_CPU)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "q must be on the host, not on a GPU");
    if (q->ndim > 1)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "q must have one dimension or none, not %d", q->ndim);
    if (sp_types[q->type].kind == SP_KIND_COMPLEX)
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "q must be real, not %s", sp_types[q->type].name);
    for (int64_t place = 0; place < q->count; place++) {
        const double value = sp_q_at(q, place);
        if (!(value >= 0 && value <= 1))
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "q must be from 0 to 1, not %.16g", value);
    }
    return STREAMPOL_OK;
}
