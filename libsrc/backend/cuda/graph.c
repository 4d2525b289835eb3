#include "backend/cuda/graph.h"

static streampol_status find_graph(CUstream stream, CUgraph *graph) {
    CUstreamCaptureStatus capture;
    SP_TRY(SP_CU(StreamGetCaptureInfo, stream, &capture, NULL, graph, NULL, NULL));
    if (capture != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return sp_driver_check("the graph capture", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return STREAMPOL_OK;
}

streampol_status sp_graph_keep(CUstream stream, CUhostFn release, void *data) {
    CUgraph graph = NULL;
    CUuserObject keeper;
    streampol_status status = find_graph(stream, &graph);
    if (status == STREAMPOL_OK)
        status = SP_CU(UserObjectCreate, &keeper, data, release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status != STREAMPOL_OK) {
        release(data);
        return status;
    }
    status = SP_CU(GraphRetainUserObject, graph, keeper, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != STREAMPOL_OK)
        (void)sp_cu.UserObjectRelease(keeper, 1);
    return status;
}
