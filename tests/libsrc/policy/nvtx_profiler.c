#include "nvtx_profiler.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtCuda.h>
#include <stdio.h>

static void *last_stream;
static char last_name[128];

static void name_stream(CUstream stream, const char *name) {
    last_stream = stream;
    (void)snprintf(last_name, sizeof last_name, "%s", name);
}

/* NOLINTBEGIN(misc-use-internal-linkage): NVTX looks for this name. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable functions;
    unsigned count;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CUDA, &functions, &count))
        return 0;
    *functions[NVTX_CBID_CUDA_NameCuStreamA] = (NvtxFunctionPointer)name_stream;
    return 1;
}
/* NOLINTEND(misc-use-internal-linkage) */

void *profiler_last_stream(void) {
    return last_stream;
}

const char *profiler_last_name(void) {
    return last_name;
}
