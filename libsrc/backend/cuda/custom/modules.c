/* A module in use is never unloaded, because a graph may hold its kernels for any time. Ops of the same code
 * share their modules, so making an op again and again costs no memory. */
#include "backend/cuda/custom/modules.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/custom/program.h"
#include "backend/cuda/kernels.h"
#include "compiler/compile.h"

typedef struct module {
    struct module *next;
    int32_t gpu_id;
    sp_buffer key; /* empty if it cannot be shared */
    sp_custom_kernels kernels;
} module;

/* It is not held while compiling, so threads compile side by side, and at worst the same thing twice. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(module *) modules;

static const sp_custom_kernels *find_module(const sp_gpu *gpu, const sp_buffer *key) {
    for (const module *each = atomic_load(&modules); each && key->data; each = each->next)
        if (each->gpu_id == gpu->id && each->key.size == key->size &&
            memcmp(each->key.data, key->data, key->size) == 0)
            return &each->kernels;
    return NULL;
}

static streampol_status find_kernels(const sp_gpu *gpu, const streampol_custom_op *op,
                                     sp_custom_kernel kernel, CUmodule loaded, sp_custom_kernels *kernels) {
    SP_TRY(SP_CU(ModuleGetFunction, &kernels->fold.function, loaded, sp_custom_kernel_name(kernel)));
    /* A compiler may move the reads of `load` ahead of the wait. */
    kernels->fold.waits_itself =
        kernel <= SP_CUSTOM_GENERAL && gpu->architecture >= 90 && !op->has[SP_ROLE_LOAD];
    if (op->has[SP_ROLE_BOUNDS])
        SP_TRY(SP_CU(ModuleGetFunction, &kernels->bounds.function, loaded, SP_BOUNDS_KERNEL_NAME));
    return STREAMPOL_OK;
}

static streampol_status load(const sp_gpu *gpu, const streampol_custom_op *op, sp_custom_kernel kernel,
                             const sp_buffer *cubin, sp_custom_kernels *kernels) {
    CUmodule loaded;
    SP_TRY(SP_CU(ModuleLoadData, &loaded, cubin->data));
    const streampol_status status = find_kernels(gpu, op, kernel, loaded, kernels);
    if (status != STREAMPOL_OK)
        (void)sp_cu.ModuleUnload(loaded);
    return status;
}

/* Takes the key. */
static streampol_status add_module(const sp_gpu *gpu, const streampol_custom_op *op, sp_custom_kernel kernel,
                                   const sp_buffer *cubin, sp_buffer *key,
                                   const sp_custom_kernels **kernels) {
    module *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a custom op");
    sp_visit visit;
    sp_custom_kernels loaded = {0};
    streampol_status status = sp_gpu_enter(gpu, &visit);
    if (status == STREAMPOL_OK)
        status = sp_gpu_leave(&visit, load(gpu, op, kernel, cubin, &loaded));
    if (status != STREAMPOL_OK) {
        free(made);
        return status;
    }
    *made = (module){atomic_load(&modules), gpu->id, *key, loaded};
    *key = (sp_buffer){0};
    atomic_store(&modules, made);
    *kernels = &made->kernels;
    return STREAMPOL_OK;
}

static streampol_status build(const sp_gpu *gpu, const streampol_custom_op *op, const sp_variant *variant,
                              const sp_custom_kernels **kernels) {
    sp_buffer text = {0};
    sp_buffer key = {0};
    sp_buffer cubin = {0};
    streampol_status status = sp_custom_write_program(op, variant, &text);
    const sp_program program = {text.data,           (const char *const *)op->options,
                                op->num_options,     op->lto_ir,
                                op->num_lto_ir,      gpu->architecture,
                                sp_cu.version / 1000};
    if (status == STREAMPOL_OK)
        status = sp_program_key(&program, &key);
    *kernels = status == STREAMPOL_OK ? find_module(gpu, &key) : NULL;
    if (status == STREAMPOL_OK && !*kernels)
        status = sp_program_compile(&program, &key, &cubin);
    if (status == STREAMPOL_OK && !*kernels) {
        pthread_mutex_lock(&lock);
        *kernels = find_module(gpu, &key);
        if (!*kernels)
            status = add_module(gpu, op, (sp_custom_kernel)variant->kernel, &cubin, &key, kernels);
        pthread_mutex_unlock(&lock);
    }
    free(text.data);
    free(key.data);
    free(cubin.data);
    return status;
}

static sp_custom_kernel kernel_for(const sp_reduction *whole, const sp_grouped *grouped) {
    if (whole)
        return sp_whole_family_of(whole) == SP_WHOLE_DIRECT ? SP_CUSTOM_DIRECT : SP_CUSTOM_GENERAL;
    if (grouped->routes[0].family == SP_FAMILY_PIECES)
        return grouped->kept_count == 1 && grouped->grouping != SP_BY_KEYS ? SP_CUSTOM_PLAIN_PIECES
                                                                           : SP_CUSTOM_PIECES;
    return grouped->routes[0].family == SP_FAMILY_TILES ? SP_CUSTOM_TILES : SP_CUSTOM_PACKED;
}

streampol_status sp_cuda_prepare_custom(int32_t device_id, streampol_custom_op *op, const sp_reduction *whole,
                                        const sp_grouped *grouped, sp_custom *custom) {
    const sp_variant variant = {device_id, (int32_t)kernel_for(whole, grouped), custom->item, custom->value,
                                custom->context_size};
    for (const sp_prepared *each = atomic_load(&op->prepared); each; each = each->next) {
        if (memcmp(&each->variant, &variant, sizeof variant) == 0) {
            custom->kernels = each->kernels;
            return STREAMPOL_OK;
        }
    }
    const sp_gpu *gpu;
    SP_TRY(sp_gpu_open(device_id, &gpu));
    SP_TRY(build(gpu, op, &variant, &custom->kernels));
    sp_prepared *made = malloc(sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a custom op");
    *made = (sp_prepared){atomic_load(&op->prepared), variant, custom->kernels};
    while (!atomic_compare_exchange_weak(&op->prepared, &made->next, made)) {
    }
    return STREAMPOL_OK;
}
