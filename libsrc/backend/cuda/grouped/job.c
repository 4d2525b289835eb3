#include "backend/cuda/grouped/job.h"

#include "backend/checks.h"
#include "backend/cuda/pool.h"

streampol_status sp_job_allocate(sp_job *job, size_t bytes, size_t zeroed_bytes, void **memory) {
    CUdeviceptr address = job->lent + job->lent_bytes;
    if (job->lent) {
        const size_t step = STREAMPOL_SCRATCH_ALIGNMENT;
        job->lent_bytes += (bytes + step - 1) / step * step;
    } else {
        SP_TRY(sp_pool_allocate(job->gpu, job->stream->handle, bytes, &address));
        job->allocations[job->num_allocations++] = address;
    }
    *memory = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): only kernels follow it
    if (zeroed_bytes == 0 || !job->stream)
        return STREAMPOL_OK;
    return SP_CU(MemsetD8Async, address, 0, zeroed_bytes, job->stream->handle);
}

streampol_status sp_job_call_meeting(sp_job *job, int64_t workers, int64_t width) {
    const size_t nodes = (size_t)((workers - 1) * width);
    const bool needs_line = sp_has_checks(job->plan) && !job->args.fault.word;
    if (nodes == 0 && !needs_line)
        return STREAMPOL_OK;
    /* One more for the line, and an even number, so that the words are aligned. */
    const size_t tickets = (nodes + 2) / 2 * 2;
    const size_t ticket_bytes = tickets * sizeof(uint32_t);
    void *memory;
    SP_TRY(sp_job_allocate(job, ticket_bytes + (nodes * sp_job_partial_bytes(job)), ticket_bytes, &memory));
    job->args.meeting = (sp_meeting){memory, (uint64_t *)memory + (tickets / 2), width, (int64_t)nodes};
    if (needs_line)
        job->args.fault.word = job->args.meeting.tickets + nodes;
    return STREAMPOL_OK;
}

streampol_status sp_job_launch(sp_job *job, int64_t blocks, int64_t layers, void *more) {
    const sp_launch_shape shape = {
        .blocks = (unsigned)blocks, .threads = SP_BLOCK_THREADS, .layers = (unsigned)layers};
    sp_kernel kernel;
    if (!job->stream)
        return STREAMPOL_OK;
    SP_TRY(sp_kernel_for_route(job->gpu, job->plan, &kernel));
    return sp_launch(job->stream, kernel, shape, (void *[]){&job->args, more});
}

int64_t sp_job_resident_blocks(const sp_job *job) {
    return (int64_t)job->gpu->multiprocessors * SP_GROUPED_BLOCKS_PER_MULTIPROCESSOR(job->plan->route.fold);
}

streampol_status sp_job_end(sp_job *job, streampol_status status) {
    while (job->num_allocations > 0)
        status = sp_pool_free(job->stream->handle, job->allocations[--job->num_allocations], status);
    return status;
}
