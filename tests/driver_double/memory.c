/* Device and pinned memory. Both are the host's, and start out as junk. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum { JUNK = 0xAB };

typedef struct block {
    struct block *next;
    void *start;
    size_t bytes;
    int device;
    CUmemorytype type;
    bool is_managed;
} block;

static block *blocks;

static block *allocate(int device, size_t bytes, CUmemorytype type) {
    block *made = allocate_zeroed(sizeof *made);
    *made = (block){blocks, memset(allocate_zeroed(bytes), JUNK, bytes), bytes, device, type, false};
    blocks = made;
    return made;
}

static void release(uintptr_t start, CUmemorytype type) {
    block **link = &blocks;
    while (*link && ((uintptr_t)(*link)->start != start || (*link)->type != type))
        link = &(*link)->next;
    block *found = *link;
    if (!found)
        broken_rule("this memory was not allocated that way");
    *link = found->next;
    free(found->start);
    free(found);
}

static const block *block_with(uintptr_t address, size_t bytes) {
    for (const block *each = blocks; each; each = each->next)
        if (address >= (uintptr_t)each->start && address + bytes <= (uintptr_t)each->start + each->bytes)
            return each;
    return NULL;
}

void require_device_memory(CUdeviceptr address, size_t bytes) {
    const block *found = block_with(address, bytes);
    if (!found || found->type != CU_MEMORYTYPE_DEVICE || found->device != current_context()->device)
        broken_rule("%zu bytes at %#llx are not the current GPU's", bytes, address);
}

CUdeviceptr allocate_device_memory(size_t bytes) {
    return (uintptr_t)allocate(current_context()->device, bytes, CU_MEMORYTYPE_DEVICE)->start;
}

void free_device_memory(CUdeviceptr address) {
    release(address, CU_MEMORYTYPE_DEVICE);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    ENTER(NEEDS_NO_CAPTURE);
    *dptr = allocate_device_memory(bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    ENTER(NEEDS_NO_CAPTURE);
    free_device_memory(dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags) {
    ENTER(NEEDS_NO_CAPTURE);
    (void)Flags;
    *pp = allocate(current_context()->device, bytesize, CU_MEMORYTYPE_HOST)->start;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
    ENTER(NEEDS_NO_CAPTURE);
    release((uintptr_t)p, CU_MEMORYTYPE_HOST);
    return CUDA_SUCCESS;
}

static void clear(const work *self) {
    memset(self->target, 0, self->amount);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    if (uc != 0)
        broken_rule("the double only clears memory");
    require_device_memory(dstDevice, N);
    if (!queue_of(hStream)->capture)
        queue_add(queue_of(hStream), (work){.run = clear, .target = (void *)dstDevice, .amount = N});
    return CUDA_SUCCESS;
}

/* The host may poll pinned memory while a GPU writes it. Like a copy engine, this writes whole words, and
 * is no thread to ThreadSanitizer. */
__attribute__((no_sanitize("thread"))) static void copy(const work *self) {
    volatile uint64_t *to = self->target;
    const uint64_t *from = self->source;
    for (size_t i = 0; i < self->amount / sizeof *to; i++)
        to[i] = from[i];
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    const block *target = block_with((uintptr_t)dstHost, ByteCount);
    if ((!target || target->type != CU_MEMORYTYPE_HOST) && queue_of(hStream)->first)
        broken_rule("a copy to pageable memory makes the host wait for the stream's work");
    if (((uintptr_t)dstHost | srcDevice | ByteCount) % sizeof(uint64_t) != 0)
        broken_rule("the double only copies whole 8-byte words");
    require_device_memory(srcDevice, ByteCount);
    queue_add(queue_of(hStream),
              (work){.run = copy, .target = dstHost, .source = (void *)srcDevice, .amount = ByteCount});
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    require_device_memory(dstDevice, ByteCount);
    require_device_memory(srcDevice, ByteCount);
    queue_add(
        queue_of(hStream),
        (work){.run = copy, .target = (void *)dstDevice, .source = (void *)srcDevice, .amount = ByteCount});
    return CUDA_SUCCESS;
}

typedef struct upload {
    const void *source;
    unsigned char as_given[];
} upload;

/* Freeing a block writes to its start, so this notices that too. */
static void run_upload(const work *self) {
    const upload *given = self->source;
    if (memcmp(given->source, given->as_given, self->amount) != 0)
        broken_rule("the source of a copy was changed or freed before the copy ran");
    memcpy(self->target, given->source, self->amount);
    free((void *)given);
}

/* No driver promises to have read the source on return, even if it is pageable. */
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
    ENTER(NEEDS_CONTEXT);
    require_device_memory(dstDevice, ByteCount);
    upload *given = allocate_zeroed(sizeof *given + ByteCount);
    given->source = srcHost;
    memcpy(given->as_given, srcHost, ByteCount);
    queue_add(queue_of(hStream),
              (work){.run = run_upload, .target = (void *)dstDevice, .source = given, .amount = ByteCount});
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature
CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    ENTER(NEEDS_INIT);
    const block *found = block_with(ptr, 1);
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver answers 0 too
    block known = found ? *found : (block){.device = CU_DEVICE_INVALID};
    for (unsigned i = 0; i < numAttributes; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)data[i] = known.type; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)data[i] = known.is_managed; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)data[i] = known.device; break;
        default: broken_rule("the double does not have attribute %d yet", attributes[i]);
        }
    }
    return CUDA_SUCCESS;
}

void *double_allocate(int device, size_t bytes, bool managed) {
    LOCK();
    block *made = allocate(device, bytes, CU_MEMORYTYPE_DEVICE);
    made->is_managed = managed;
    return made->start;
}

size_t double_allocated_bytes(int device) {
    LOCK();
    size_t total = 0;
    for (const block *each = blocks; each; each = each->next)
        total += each->device == device ? each->bytes : 0;
    return total;
}
