/* Checks the options `q` and `method`. */
#ifndef SP_CALL_QUANTILES_H
#define SP_CALL_QUANTILES_H

#include "call/view.h"

/* Sets `q` if the options have one. */
streampol_status sp_quantiles_read(const streampol_reduce_options *options, sp_view *q);

double sp_q_at(const sp_view *q, int64_t place);

#endif
