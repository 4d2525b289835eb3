/* A planned call of a custom op. C and CUDA. */
#ifndef SP_KERNELS_CUSTOM_H
#define SP_KERNELS_CUSTOM_H

#include "kernels/reduction.h"

/* An array that `load` or `store` stands in for is planned as bytes from one of these addresses, which no
 * memory has. An item's address then gives its position. */
#define SP_FIRST_INPUT_POSITION (1ULL << 61)
#define SP_FIRST_OUTPUT_POSITION (1ULL << 62)

/* Kernels are built for contexts of a multiple of this size, so that few sizes need a kernel of their own. */
enum { SP_CONTEXT_STEP = 64 };

/* h_init, and after it the context at SP_CONTEXT_AT. A kernel takes only as much as it needs. */
typedef struct sp_custom_values {
    uint64_t words[(STREAMPOL_MAX_STRUCT_BYTES + STREAMPOL_MAX_CONTEXT_BYTES) / 8];
} sp_custom_values;

#define SP_CONTEXT_AT(value_size) (((value_size) + 15) / 16 * 16)

/* A bound on the size of one partial result. The kernels assert it. */
#define SP_CUSTOM_PARTIAL_BYTES(value_size) (SP_CONTEXT_AT(value_size) + 32)

typedef struct sp_custom_type {
    int32_t type; /* an sp_type */
    int32_t size;
    int32_t alignment; /* that all the array's items have, up to 16 */
} sp_custom_type;

typedef struct sp_host_functions {
    streampol_combine_fn combine;
    streampol_transform_fn transform;
    streampol_load_fn load;
    streampol_store_fn store;
    streampol_bounds_fn bounds;
} sp_host_functions;

typedef struct sp_custom {
    sp_custom_type item, value;
    int32_t context_size; /* rounded up to SP_CONTEXT_STEP */
    bool loads, stores;
    bool checks_indices; /* always on the host, where nothing tells what a function calls */
    sp_host_functions host;
    const struct sp_custom_kernels *kernels; /* on a GPU; they live as long as the process */
    sp_custom_values values;
} sp_custom;

#endif
