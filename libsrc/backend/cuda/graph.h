/* Memory that a captured call needs for as long as its graph can run. The context must be current. */
#ifndef SP_BACKEND_CUDA_GRAPH_H
#define SP_BACKEND_CUDA_GRAPH_H

#include "backend/cuda/driver.h"

/* The driver calls `release(data)` once the graph that `stream` is capturing, its copies and their last
 * launches are all gone. It must not call CUDA or wait. If this fails, it is called at once, or soon. */
streampol_status sp_graph_keep(CUstream stream, CUhostFn release, void *data);

#endif
