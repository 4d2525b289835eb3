#include "ops/reduce/quantiles.h"

#include <stdlib.h>

#include "base/error.h"
#include "call/quantiles.h"

static int compare(const void *a, const void *b) {
    const double first = ((const sp_quantile *)a)->q;
    const double second = ((const sp_quantile *)b)->q;
    return (first > second) - (first < second);
}

streampol_status sp_quantiles_plan(const sp_call *call, sp_quantiles *quantiles, void **memory) {
    const int64_t count = call->options.q ? call->q.count : 1;
    *quantiles = (sp_quantiles){
        .count = count, .only = {0.5, 0}, .method = (streampol_quantile_method)call->options.method};
    if (call->options.q && count == 1)
        quantiles->only.q = sp_q_at(&call->q, 0);
    if (count <= 1)
        return STREAMPOL_OK;
    sp_quantile *several = calloc((size_t)count, sizeof *several);
    if (!several)
        return SP_FAIL_MEMORY("the quantiles");
    const sp_view *out = &call->results[0].out;
    for (int64_t i = 0; i < count; i++)
        several[i] = (sp_quantile){sp_q_at(&call->q, i), i * out->strides[out->ndim - 1]};
    qsort(several, (size_t)count, sizeof *several, compare);
    quantiles->several = *memory = several;
    return STREAMPOL_OK;
}
