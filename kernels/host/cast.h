/* The conversions that are too rare for vectors. */
#ifndef SP_KERNELS_HOST_CAST_H
#define SP_KERNELS_HOST_CAST_H

#include <stddef.h>

#include "kernels/reduction.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a cast would, rounding once. A float does not become an integer, nor a complex number a real one. */
void sp_host_cast(sp_type from_type, const void *from, sp_type to_type, void *to);

/* From float8 or an integer of 16 bits at most, to float32 or float64. */
void sp_host_widen_small(void *to, sp_type value, const void *from, sp_type item, size_t count);

/* Rounds floats of `value` to a narrower type or the same, and puts them `stride` bytes apart. */
void sp_host_store_floats(void *to, int64_t stride, sp_type type, const void *from, sp_type value,
                          size_t count);

#ifdef __cplusplus
}
#endif

#endif
