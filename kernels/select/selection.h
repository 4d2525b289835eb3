/* One median or quantile of a call, as the kernels of both back ends take it. C, C++ and CUDA. */
#ifndef SP_KERNELS_SELECT_SELECTION_H
#define SP_KERNELS_SELECT_SELECTION_H

#include "kernels/grouped.h"
#include "kernels/select/order.h"

typedef struct sp_selection {
    sp_key_order order;
    sp_type item;
    streampol_quantile_method method;
    sp_finish finish;
    int64_t fill[2];
} sp_selection;

#endif
