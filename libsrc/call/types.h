/* Reads a caller's item types, and promotes them. */
#ifndef SP_CALL_TYPES_H
#define SP_CALL_TYPES_H

#include "backend/type_info.h"

/* `role` names the operand in an error, as in "the input". */
streampol_status sp_type_from_dtype(streampol_dtype dtype, const char *role, sp_type *type);

static inline bool sp_dtype_is_struct(streampol_dtype dtype) {
    return dtype.code == STREAMPOL_DTYPE_STRUCT && dtype.bits == 8;
}

static inline bool sp_type_is_signed_integer(sp_type type) {
    return sp_types[type].dtype.code == STREAMPOL_DTYPE_INT;
}

/* A bit for each sp_type. */
typedef uint32_t sp_type_set;

/* NumPy's promotion: the smallest type that holds every one of `types`, or float64 where none can. */
sp_type sp_type_common(sp_type_set types);

/* The largest value of an integer or bool type. */
uint64_t sp_type_largest(sp_type type);

#endif
