#include "backend/cuda/grouped/launcher.h"

#include "backend/checks.h"
#include "backend/cuda/pool.h"

streampol_status sp_launcher_allocate(sp_launcher *launcher, size_t bytes, size_t zeroed_bytes,
                                      void **memory) {
    CUdeviceptr address = launcher->lent + launcher->lent_bytes;
    if (launcher->lent) {
        const size_t step = STREAMPOL_SCRATCH_ALIGNMENT;
        launcher->lent_bytes += (bytes + step - 1) / step * step;
    } else {
        SP_TRY(sp_pool_allocate(launcher->gpu, launcher->stream->handle, bytes, &address));
        launcher->allocations[launcher->num_allocations++] = address;
    }
    *memory = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): only kernels follow it
    if (zeroed_bytes == 0 || !launcher->stream)
        return STREAMPOL_OK;
    return SP_CU(MemsetD8Async, address, 0, zeroed_bytes, launcher->stream->handle);
}

streampol_status sp_launcher_allocate_merge(sp_launcher *launcher, int64_t boundaries, int64_t width) {
    const size_t nodes = (size_t)(boundaries * width);
    const bool needs_line = sp_has_checks(launcher->plan) && !launcher->args.fault.word;
    if (nodes == 0 && !needs_line)
        return STREAMPOL_OK;
    /* One more for the line, and an even number, so that the words are aligned. */
    const size_t node_tickets = nodes * (size_t)launcher->args.num_passes;
    const size_t tickets = (node_tickets + 2) / 2 * 2;
    const size_t ticket_bytes = tickets * sizeof(uint32_t);
    void *memory;
    SP_TRY(sp_launcher_allocate(launcher, ticket_bytes + (nodes * launcher->partial_bytes), ticket_bytes,
                                &memory));
    launcher->args.merge =
        (sp_merge_nodes){memory, (uint64_t *)memory + (tickets / 2), width, (int64_t)nodes};
    if (needs_line)
        launcher->args.fault.word = launcher->args.merge.tickets + node_tickets;
    return STREAMPOL_OK;
}

streampol_status sp_launcher_launch(sp_launcher *launcher, int64_t blocks, int64_t layers, void *more) {
    const sp_launch_shape shape = {
        .blocks = (unsigned)blocks, .threads = SP_GROUPED_THREADS, .layers = (unsigned)layers};
    sp_kernel kernel;
    if (!launcher->stream)
        return STREAMPOL_OK;
    SP_TRY(sp_kernel_for_route(launcher->gpu, launcher->plan, launcher->route, &kernel));
    return sp_launch(launcher->stream, kernel, shape, (void *[]){&launcher->args, more});
}

int64_t sp_launcher_resident_blocks(const sp_launcher *launcher) {
    return (int64_t)launcher->gpu->multiprocessors * sp_blocks_of_route(launcher->plan, launcher->route);
}

streampol_status sp_launcher_end(sp_launcher *launcher, streampol_status status) {
    while (launcher->num_allocations > 0)
        status = sp_pool_free(launcher->gpu, launcher->stream->handle,
                              launcher->allocations[--launcher->num_allocations], status);
    return status;
}
