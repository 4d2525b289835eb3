/* A custom op, as the planner and the back ends see it. Constant, but for `prepared`. */
#ifndef SP_BACKEND_CUSTOM_OP_H
#define SP_BACKEND_CUSTOM_OP_H

#include <stdatomic.h>

#include "kernels/custom.h"

typedef enum sp_custom_role {
    SP_ROLE_COMBINE,
    SP_ROLE_TRANSFORM,
    SP_ROLE_LOAD,
    SP_ROLE_STORE,
    SP_ROLE_BOUNDS,
    SP_ROLE_COUNT
} sp_custom_role;

extern const char *const sp_role_names[SP_ROLE_COUNT];

/* What one compiled program of an op is for. It has no padding. */
typedef struct sp_variant {
    int32_t gpu_id, kernel;
    sp_custom_type item, value;
    int32_t context_size;
} sp_variant;

typedef struct sp_prepared {
    struct sp_prepared *next;
    sp_variant variant;
    const struct sp_custom_kernels *kernels;
} sp_prepared;

struct streampol_custom_op {
    bool has[SP_ROLE_COUNT];
    bool checks_indices; /* its source does, so its kernels need a way to report a bad one */
    streampol_dtype value_type, item_type;
    sp_host_functions host;
    char *names[SP_ROLE_COUNT]; /* all NULL if it has no code for GPUs */
    char *source, *source_name;
    char **options;
    size_t num_options;
    streampol_bytes *lto_ir;
    size_t num_lto_ir;
    _Atomic(sp_prepared *) prepared; /* a list that only grows, so a warm call takes no lock */
};

#endif
