/* Launches kernels/cuda/groups/groups.cu, with a larger table each time that one proves too small. */
#include "backend/cuda/ids.h"

#include <inttypes.h>

#include "backend/cuda/grouped/families.h"
#include "backend/cuda/stream.h"
#include "backend/type_info.h"
#include "kernels/cuda/groups/arguments.h"

enum {
    FIRST_SLOT_BITS = 20,
    MORE_SLOT_BITS = 4,
    /* Each thread may add one more word after the table is half full, and these cannot fill it. */
    MOST_BLOCKS = (1 << (FIRST_SLOT_BITS - 2)) / SP_BLOCK_THREADS
};

static streampol_status launch(const sp_launcher *launcher, sp_kernel_name name, int64_t blocks,
                               sp_ids_args *args) {
    const sp_launch_shape shape = {.blocks = (unsigned)blocks, .threads = SP_BLOCK_THREADS};
    return sp_launcher_launch_named(launcher, name, shape, (void *[]){args});
}

/* Leaves `*count` above `args->most` if the table is too small. */
static streampol_status try_table(sp_launcher *launcher, sp_ids_args *args, uint64_t *count) {
    CUstream handle = launcher->stream->handle;
    const size_t slots = ((size_t)1 << args->slot_bits) + 1;
    const size_t zeroed_bytes = (slots + 1) * sizeof *args->slots;
    args->most = (uint64_t)sp_smaller((int64_t)slots / 2, args->rows);
    SP_TRY(sp_launcher_allocate(launcher, zeroed_bytes + (2 * args->most * sizeof *args->words), zeroed_bytes,
                                (void **)&args->slots));
    args->count = &args->slots[slots].word;
    args->words = &args->slots[slots + 1].word;
    const int64_t blocks = sp_ceil_div(args->rows, (int64_t)SP_BLOCK_THREADS * SP_IDS_IN_FLIGHT);
    SP_TRY(launch(launcher, SP_KERNEL_ids_collect, sp_smaller(blocks, MOST_BLOCKS), args));
    SP_TRY(SP_CU(MemcpyDtoHAsync, count, (uintptr_t)args->count, sizeof *count, handle));
    SP_TRY(SP_CU(StreamSynchronize, handle));
    if (*count > args->most)
        return STREAMPOL_OK;
    SP_TRY(sp_queue_sort_of_words(launcher, &args->words, args->words + args->most, (int64_t)*count,
                                  sp_types[args->ids.type].size));
    SP_TRY(launch(launcher, SP_KERNEL_ids_number, sp_ceil_div((int64_t)*count + 1, SP_BLOCK_THREADS), args));
    SP_TRY(launch(launcher, SP_KERNEL_ids_replace, blocks, args));
    return SP_CU(StreamSynchronize, handle);
}

static streampol_status number_ids(const streampol_stream *stream, sp_ids_args *args, int64_t *count) {
    const int enough_bits = sp_ceil_log2(2 * args->rows);
    uint64_t found = 0;
    for (int bits = FIRST_SLOT_BITS; bits == FIRST_SLOT_BITS || found > args->most; bits += MORE_SLOT_BITS) {
        sp_launcher launcher = {.stream = stream, .gpu = sp_gpu_of(stream)};
        args->slot_bits = (int32_t)sp_smaller(bits, enough_bits);
        SP_TRY(sp_launcher_end(&launcher, try_table(&launcher, args, &found)));
    }
    *count = (int64_t)found;
    return STREAMPOL_OK;
}

// NOLINTNEXTLINE(readability-non-const-parameter): a kernel writes the keys
streampol_status sp_cuda_number_ids(streampol_stream *stream, const sp_labels *ids, int64_t rows,
                                    int64_t *keys, int64_t *count) {
    if (rows > UINT32_MAX)
        return SP_FAIL(STREAMPOL_ERROR_VALUE, "a GPU numbers fewer than 2^32 ids, not %" PRId64, rows);
    const streampol_dtype type = sp_types[ids->type].dtype;
    sp_ids_args args = {.ids = *ids,
                        .rows = rows,
                        .bias = (uint64_t)(type.code == STREAMPOL_DTYPE_INT) << (type.bits - 1),
                        .keys = keys};
    sp_visit visit;
    SP_TRY(sp_gpu_enter(sp_gpu_of(stream), &visit));
    return sp_gpu_leave(&visit, number_ids(stream, &args, count));
}
