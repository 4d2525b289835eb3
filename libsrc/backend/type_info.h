/* Item types: their DLPack codes, sizes, kinds and names. */
#ifndef SP_BACKEND_TYPE_INFO_H
#define SP_BACKEND_TYPE_INFO_H

#include "kernels/reduction.h"

/* A value keeps its kind when it goes into a type of the same kind or a later one. */
typedef enum sp_kind {
    SP_KIND_BOOL,
    SP_KIND_INTEGER,
    SP_KIND_FLOAT,
    SP_KIND_COMPLEX,
    SP_KIND_STRUCT
} sp_kind;

typedef struct sp_type_info {
    const char *name;
    streampol_dtype dtype;
    sp_kind kind;
    uint8_t size, alignment;
} sp_type_info;

extern const sp_type_info sp_types[SP_TYPE_STRUCT + 1];

#endif
