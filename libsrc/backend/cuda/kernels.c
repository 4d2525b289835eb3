#include "backend/cuda/kernels.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "backend/device.h"
#include "kernels/cuda/images.h"
#include "kernels/cuda/leaves.h"

#define SP_IMAGE(name) IMAGE_##name,
enum { SP_IMAGES NUM_IMAGES };
#undef SP_IMAGE
#define SP_IMAGE(name) sp_image_##name,
static const unsigned char *const images[NUM_IMAGES] = {SP_IMAGES};
#undef SP_IMAGE

/* Each list below calls KERNEL(name without "sp_", image) for every kernel, with its own KERNEL. */
#define DIRECT(F, ITEM, VALUE) KERNEL(direct_##F##_##ITEM##_##VALUE, F)
#define GENERAL(F, ITEM, VALUE) KERNEL(general_##F##_##VALUE, F)
#define LINE(F, VALUE) KERNEL(line_##F##_##VALUE, F)
#define WHOLE(F) SP_DIRECT_##F(DIRECT) SP_LINE_##F(LINE) SP_WIDEST_##F(GENERAL)
#define FAMILIES(name, image) \
    KERNEL(tiles_##name, image) KERNEL(packed_##name, image) KERNEL(pieces_##name, image)
#define OWN(F, V) FAMILIES(F##_##V, grouped_##F)
#define TWINS(F, V) KERNEL(tiles_twin_##F##_##V, grouped_##F) KERNEL(packed_twin_##F##_##V, grouped_##F)
#define GROUPED(F) SP_GROUPED_##F(OWN) SP_TWINS_##F(TWINS)
#define ANY(V) FAMILIES(any_##V, grouped_##V)
#define UNPACKED(name, image) KERNEL(tiles_##name, image) KERNEL(pieces_##name, image)
#define EXACT(V) UNPACKED(exact_##V, grouped_exact)
#define WEIGHTED(V) UNPACKED(weighted_##V, weighted)
/* clang-format off */
#define ALL_KERNELS \
    SP_NAMED_KERNELS(KERNEL) SP_FOLDS(WHOLE) SP_FOLDS(GROUPED) \
    SP_VALUE_TYPES(ANY) SP_EXACT_TYPES(EXACT) SP_WEIGHTED_TYPES(WEIGHTED) \
    UNPACKED(operands_Sum_F32, weighted) UNPACKED(operands_Sum_F64, weighted) \
    UNPACKED(products_F32, products) UNPACKED(products_F64, products)
/* clang-format on */

/* The named kernels come first, so their ids are their sp_kernel_names, and 0 is no fold's kernel. */
#define KERNEL(name, image) ID_##name,
enum { ALL_KERNELS NUM_KERNELS };
#undef KERNEL

#define KERNEL(name, image) {"sp_" #name, IMAGE_##image},
static const struct {
    const char *name;
    int image;
} catalog[NUM_KERNELS] = {ALL_KERNELS};
#undef KERNEL

#define DIRECT_ROW(F, ITEM, VALUE) \
    [SP_FOLD_##F][SP_TYPE_##ITEM][SP_TYPE_##VALUE] = ID_direct_##F##_##ITEM##_##VALUE,
#define DIRECT_ROWS(F) SP_DIRECT_##F(DIRECT_ROW)
static const uint16_t direct_kernels[SP_FOLD_COUNT][SP_TYPE_COUNT][SP_TYPE_COUNT] = {SP_FOLDS(DIRECT_ROWS)};

#define GENERAL_ROW(F, ITEM, VALUE) [SP_FOLD_##F][SP_TYPE_##VALUE] = ID_general_##F##_##VALUE,
#define GENERAL_ROWS(F) SP_WIDEST_##F(GENERAL_ROW)
static const uint16_t general_kernels[SP_FOLD_COUNT][SP_TYPE_COUNT] = {SP_FOLDS(GENERAL_ROWS)};

#define LINE_ROW(F, VALUE) [SP_FOLD_##F][SP_TYPE_##VALUE] = ID_line_##F##_##VALUE,
#define LINE_ROWS(F) SP_LINE_##F(LINE_ROW)
static const uint16_t line_kernels[SP_FOLD_COUNT][SP_TYPE_COUNT] = {SP_FOLDS(LINE_ROWS)};

/* The kernel for tiles. Those of the other families follow it, with that for pieces last. */
enum { ANY_FOLDS = SP_FOLD_COUNT, EXACT_SUMS, WEIGHTED_FOLDS, OPERAND_SUMS, EXACT_PRODUCTS, KINDS };
#define OWN_ROW(F, V) [SP_FOLD_##F][SP_TYPE_##V] = ID_tiles_##F##_##V,
#define OWN_ROWS(F) SP_GROUPED_##F(OWN_ROW)
#define ANY_ROW(V) [ANY_FOLDS][SP_TYPE_##V] = ID_tiles_any_##V,
#define EXACT_ROW(V) [EXACT_SUMS][SP_TYPE_##V] = ID_tiles_exact_##V,
#define WEIGHTED_ROW(V) [WEIGHTED_FOLDS][SP_TYPE_##V] = ID_tiles_weighted_##V,
static const uint16_t route_kernels[KINDS][SP_TYPE_COUNT] = {
    [OPERAND_SUMS][SP_TYPE_F32] = ID_tiles_operands_Sum_F32,
    [OPERAND_SUMS][SP_TYPE_F64] = ID_tiles_operands_Sum_F64,
    [EXACT_PRODUCTS][SP_TYPE_F32] = ID_tiles_products_F32,
    [EXACT_PRODUCTS][SP_TYPE_F64] = ID_tiles_products_F64,
    SP_FOLDS(OWN_ROWS) SP_VALUE_TYPES(ANY_ROW) SP_EXACT_TYPES(EXACT_ROW) SP_WEIGHTED_TYPES(WEIGHTED_ROW)};

#define TWIN_ROW(F, V) [SP_FOLD_##F][SP_TYPE_##V] = ID_tiles_twin_##F##_##V,
#define TWIN_ROWS(F) SP_TWINS_##F(TWIN_ROW)
static const uint16_t twin_kernels[KINDS][SP_TYPE_COUNT] = {SP_FOLDS(TWIN_ROWS)};

/* What one GPU has loaded. A kernel is constant once it is ready, so a warm call takes no lock. */
typedef struct loaded {
    CUmodule modules[NUM_IMAGES];
    sp_kernel kernels[NUM_KERNELS];
    atomic_bool is_ready[NUM_KERNELS];
} loaded;

static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;
static loaded loaded_on[SP_MAX_CUDA_DEVICES];

static streampol_status load_module(const sp_gpu *gpu, int image, CUmodule *module) {
    CUmodule made;
    CUresult result = sp_cu.ModuleLoadData(&made, images[image]);
    streampol_status status = sp_driver_check("cuModuleLoadData", result);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        sp_set_error(
            "%s; cuda:%d is sm_%d and this build has kernels for %s: build with -Dgpu_architectures=%d",
            streampol_last_error(), gpu->id, gpu->architecture, sp_image_architectures, gpu->architecture);
    if (status == STREAMPOL_OK)
        *module = made;
    return status;
}

static streampol_status load_kernel(const sp_gpu *gpu, int id) {
    loaded *self = &loaded_on[gpu->id];
    const int image = catalog[id].image;
    if (atomic_load(&self->is_ready[id]))
        return STREAMPOL_OK;
    if (!self->modules[image])
        SP_TRY(load_module(gpu, image, &self->modules[image]));
    sp_kernel *kernel = &self->kernels[id];
    int compiled_for;
    SP_TRY(SP_CU(ModuleGetFunction, &kernel->function, self->modules[image], catalog[id].name));
    /* The code's architecture decides, not the GPU's: older PTX runs on a newer GPU without the wait. */
    SP_TRY(SP_CU(FuncGetAttribute, &compiled_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel->function));
    kernel->waits_itself = image <= IMAGE_exact && compiled_for >= 90;
    if (image == IMAGE_sort || image == IMAGE_bins || image == IMAGE_extremes)
        SP_TRY(SP_CU(FuncSetAttribute, kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     gpu->most_shared_bytes));
    atomic_store(&self->is_ready[id], true);
    return STREAMPOL_OK;
}

static streampol_status get_kernel(const sp_gpu *gpu, int id, sp_kernel *kernel) {
    if (!atomic_load(&loaded_on[gpu->id].is_ready[id])) {
        pthread_mutex_lock(&load_lock);
        streampol_status status = load_kernel(gpu, id);
        pthread_mutex_unlock(&load_lock);
        SP_TRY(status);
    }
    *kernel = loaded_on[gpu->id].kernels[id];
    return STREAMPOL_OK;
}

sp_whole_family sp_whole_family_of(const sp_reduction *reduction) {
    const sp_custom *custom = reduction->custom;
    if (custom) /* a whole number of items must make a vector */
        return reduction->contiguous && !custom->loads && 16 % custom->item.size == 0 ? SP_WHOLE_DIRECT
                                                                                      : SP_WHOLE_GENERAL;
    if (reduction->exact ||
        (reduction->contiguous && direct_kernels[reduction->fold][reduction->item][reduction->value] != 0))
        return SP_WHOLE_DIRECT;
    const bool has_line = line_kernels[reduction->fold][sp_kernel_type(reduction->value)] != 0;
    return has_line && reduction->layout.ndim == 1 ? SP_WHOLE_LINE : SP_WHOLE_GENERAL;
}

streampol_status sp_kernel_for_reduction(const sp_gpu *gpu, const sp_reduction *reduction,
                                         sp_whole_family family, sp_kernel *kernel) {
    if (reduction->custom) {
        *kernel = reduction->custom->kernels->fold;
        return STREAMPOL_OK;
    }
    static const uint16_t exact_kernels[SP_TYPE_COUNT] = {[SP_TYPE_F16] = ID_exact_F16,
                                                          [SP_TYPE_BF16] = ID_exact_BF16,
                                                          [SP_TYPE_F32] = ID_exact_F32,
                                                          [SP_TYPE_F64] = ID_exact_F64};
    if (reduction->exact)
        return get_kernel(gpu, exact_kernels[reduction->item], kernel);
    int id = direct_kernels[reduction->fold][reduction->item][reduction->value];
    if (family == SP_WHOLE_LINE)
        id = line_kernels[reduction->fold][sp_kernel_type(reduction->value)];
    else if (family == SP_WHOLE_GENERAL)
        id = general_kernels[reduction->fold][sp_widest_of(reduction->value)];
    return get_kernel(gpu, id, kernel);
}

/* A row of `route_kernels`. */
static int kind_of(const sp_grouped *plan, const sp_route *route) {
    const sp_fold fold = plan->outputs[__builtin_ctz(route->outputs)].fold;
    if (route->exact)
        return fold == SP_FOLD_ExactProducts ? EXACT_PRODUCTS : EXACT_SUMS;
    if (route->is_for_any)
        return SP_IS_WEIGHTED(fold) ? WEIGHTED_FOLDS : ANY_FOLDS;
    return route->has_operands ? OPERAND_SUMS : (int)fold;
}

streampol_status sp_kernel_for_route(const sp_gpu *gpu, const sp_grouped *plan, const sp_route *route,
                                     sp_kernel *kernel) {
    if (plan->custom) {
        *kernel = plan->custom->kernels->fold;
        return STREAMPOL_OK;
    }
    const int kind = kind_of(plan, route);
    const int first = (route->has_twins ? twin_kernels : route_kernels)[kind][route->value];
    if (route->family == SP_FAMILY_PIECES)
        return get_kernel(gpu, first + (kind > ANY_FOLDS ? 1 : 2), kernel);
    return get_kernel(gpu, first + (route->family != SP_FAMILY_TILES), kernel);
}

streampol_status sp_kernel_named(const sp_gpu *gpu, sp_kernel_name name, sp_kernel *kernel) {
    return get_kernel(gpu, (int)name, kernel);
}
