/* Modules and launches. A kernel only counts itself finished, but its use of scratch memory is checked. */
#include <string.h>

#include "kernels/cuda/grouped/arguments.h"
#include "state.h"

typedef enum kind { WHOLE, TILES, PIECES, OTHER, KINDS } kind;

enum { DEFAULT_SHARED_BYTES = 48 << 10 };

struct CUmod_st {
    struct CUfunc_st {
        CUcontext context;
        kind kind;
        int most_shared_bytes;
    } functions[KINDS];
};

/* The last launch that was given the scratch memory at `address`. */
typedef struct claim {
    struct claim *next;
    uint64_t address;
    point until;
    CUgraph graph;
} claim;

static claim *claims;
static _Thread_local point last_launch;

static sp_fault spoiled;

void double_spoil_offset(int64_t position, int64_t value) {
    LOCK();
    spoiled = (sp_fault){.position = position, .value = value, .kind = SP_FAULT_OFFSET_OUTSIDE, .is_set = 1};
}

/* A GPU writes pinned memory while the host polls it, and is no thread to ThreadSanitizer. */
__attribute__((no_sanitize("thread"))) static void report_spoiled(const work *self) {
    sp_fault *fault = self->target;
    if (fault->is_set)
        return;
    *fault = (sp_fault){spoiled.position, spoiled.value, (int64_t)self->amount, spoiled.kind, 0, 0};
    __atomic_store_n(&fault->is_set, 1, __ATOMIC_RELEASE);
}

/* The work that finds the offset, if there is one to find. */
static bool take_spoiled(sp_fault *fault, int64_t rows, work *finder) {
    if (!spoiled.is_set || !fault)
        return false;
    spoiled.is_set = 0;
    *finder = (work){.run = report_spoiled, .target = fault, .amount = (size_t)rows};
    return true;
}

void double_graph_launch(void *graph, void *handle) {
    LOCK();
    CUgraph self = graph;
    work kernels = {0};
    take_spoiled(self->fault, self->rows, &kernels);
    queue_add(any_queue_of(handle), kernels);
}

static void check_tickets(const work *self) {
    for (size_t i = 0; i < self->amount; i++)
        if (((const uint32_t *)self->source)[i] != 0)
            broken_rule("a kernel runs before its tickets were cleared");
}

/* The work of a kernel for axes or segments. */
static work grouped_work(CUfunction function, void **arguments, CUgraph capture) {
    const sp_grouped_args *args = arguments[0];
    const sp_merge_nodes merge = args->merge;
    if (merge.nodes > 0) {
        require_device_memory((uintptr_t)merge.tickets, (size_t)merge.nodes * sizeof *merge.tickets);
        require_device_memory((uintptr_t)merge.words, (size_t)merge.nodes * sizeof *merge.words);
    }
    work kernel = {.run = check_tickets, .source = merge.tickets, .amount = (size_t)merge.nodes};
    if (function->kind != PIECES)
        return kernel;
    require_device_memory((uintptr_t)args->fault.word, sizeof *args->fault.word);
    if (capture) {
        capture->fault = args->fault.fault;
        capture->rows = args->source.extent;
    } else {
        take_spoiled(args->fault.fault, args->source.extent, &kernel);
    }
    return kernel;
}

static claim *claim_scratch(uint64_t address, size_t bytes, queue *user) {
    require_device_memory(address, bytes);
    claim *found = claims;
    while (found && found->address != address)
        found = found->next;
    if (!found) {
        found = allocate_zeroed(sizeof *found);
        *found = (claim){.next = claims, .address = address};
        claims = found;
    }
    if (found->graph && !found->graph->is_destroyed && found->graph != user->capture)
        broken_rule("this scratch memory belongs to a graph that may be launched at any time");
    if (!is_reached(found->until) && (found->until.queue != user || user->capture))
        broken_rule("this scratch memory is in use by work that is pending on another stream");
    found->graph = user->capture;
    return found;
}

static void run_kernel(const work *self) {
    sp_scratch_counters *counters = self->target;
    if (counters && counters->ticket != 0)
        broken_rule("a kernel runs before its ticket was cleared");
    if (counters)
        counters->finished += self->amount;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra) {
    ENTER(NEEDS_CONTEXT);
    queue *target = queue_of(config->hStream);
    if (f->context != target->context)
        broken_rule("the kernel was loaded for another GPU");
    if (extra || config->gridDimX == 0 || config->blockDimX == 0 || config->blockDimX > 1024)
        broken_rule("a bad shape");
    if (config->gridDimY > UINT16_MAX || config->sharedMemBytes > (unsigned)f->most_shared_bytes)
        broken_rule("too many layers of blocks, or more shared memory than the kernel may have");
    if (config->numAttrs > 0 && target->context->device != 0)
        broken_rule("only sm_90 and later can overlap launches");
    const bool has_scratch = f->kind == WHOLE && config->gridDimX > 1;
    sp_scratch scratch = has_scratch ? ((const sp_whole_args *)kernelParams[0])->scratch : (sp_scratch){0};
    work kernel = {.run = run_kernel, .target = (void *)scratch.counters, .amount = scratch.counts_finish};
    if (f->kind == TILES || f->kind == PIECES)
        kernel = grouped_work(f, kernelParams, target->capture);
    claim *counters = NULL;
    claim *partials = NULL;
    if (has_scratch) {
        counters = claim_scratch(scratch.counters, sizeof(sp_scratch_counters), target);
        partials = claim_scratch(scratch.partials, SP_SCRATCH_BYTES, target);
    }
    if (has_scratch && scratch.takes_turns != (target->capture != NULL))
        broken_rule(
            "instances of a graph may run at once and must take turns, which other launches need not");
    if (target->capture) {
        if (scratch.counts_finish)
            broken_rule("a graph may run any number of times, so its kernels cannot be counted");
        target->capture->kernels++;
        target->is_unjoined = true;
        last_launch = (point){target, UINT64_MAX};
        return CUDA_SUCCESS;
    }
    last_launch = queue_add(target, kernel);
    if (counters)
        counters->until = partials->until = last_launch;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    static const uint32_t fat_binary_magic = 0xBA55ED50;
    static struct CUmod_st modules[DOUBLE_DEVICES];
    ENTER(NEEDS_NO_CAPTURE);
    if ((uintptr_t)image % 8 != 0 ||
        (memcmp(image, &fat_binary_magic, 4) != 0 && memcmp(image, "\177ELF", 4) != 0))
        broken_rule("the image is not an aligned fat binary or machine code");
    CUcontext context = current_context();
    *module = &modules[context->device];
    for (kind each = 0; each < KINDS && !(*module)->functions[each].context; each++)
        (*module)->functions[each] = (struct CUfunc_st){context, each, DEFAULT_SHARED_BYTES};
    return CUDA_SUCCESS;
}

static kind kind_of(const char *name) {
    if (strstr(name, "sp_direct_") || strstr(name, "sp_line_") || strstr(name, "sp_general_") ||
        strstr(name, "sp_exact_"))
        return WHOLE;
    if (strstr(name, "sp_tiles_"))
        return TILES;
    return strstr(name, "sp_pieces_") ? PIECES : OTHER;
}

CUresult cuModuleUnload(CUmodule hmod) {
    ENTER(NEEDS_CONTEXT);
    if (!hmod)
        broken_rule("there is no module to unload");
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER(NEEDS_CONTEXT);
    *hfunc = &hmod->functions[kind_of(name)];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    ENTER(NEEDS_CONTEXT);
    if (attrib != CU_FUNC_ATTRIBUTE_PTX_VERSION)
        broken_rule("the double does not have attribute %d yet", attrib);
    *pi = hfunc->context->device == 0 ? 90 : 80;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    ENTER(NEEDS_CONTEXT);
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
        value > most_shared_bytes(hfunc->context->device))
        broken_rule("another attribute, or more shared memory than the GPU has");
    hfunc->most_shared_bytes = value;
    return CUDA_SUCCESS;
}

uint64_t double_launch_stream_id(void) {
    return last_launch.queue ? last_launch.queue->id : UINT64_MAX;
}

int double_launch_device(void) {
    return last_launch.queue ? last_launch.queue->context->device : -1;
}

bool double_launch_is_done(void) {
    LOCK();
    return last_launch.queue && is_reached(last_launch);
}
