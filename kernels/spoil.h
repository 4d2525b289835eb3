/* What stands in for the results of a call that met a bad offset, key or index. C and CUDA. */
#ifndef SP_KERNELS_SPOIL_H
#define SP_KERNELS_SPOIL_H

#include "kernels/exact/words.h"
#include "kernels/reduction.h"

#ifdef __CUDACC__
#define SP_SPOIL_FUNCTION __device__ inline
#else
#define SP_SPOIL_FUNCTION static inline
#endif

/* NaN, the least signed integer, the greatest unsigned one, or false. A struct gets all its bits set, which
 * makes a NaN of each float in it. */
SP_SPOIL_FUNCTION void sp_spoil_value(void *value, int type, int size) {
    const bool is_signed = type >= SP_TYPE_I8 && type <= SP_TYPE_I64;
    const bool is_float = type >= SP_TYPE_F16 && type <= SP_TYPE_C128;
    const int part_size = type == SP_TYPE_C64 || type == SP_TYPE_C128 ? size / 2 : size;
    const int filling = is_signed || type == SP_TYPE_B8 ? 0 : 0xff;
    const int top = is_signed || is_float ? filling ^ 0x80 : filling;
    for (int i = 0; i < size; i++)
        ((unsigned char *)value)[i] = (unsigned char)((i + 1) % part_size == 0 ? top : filling);
}

/* With no table, which would cost every kernel a frame in local memory. */
SP_SPOIL_FUNCTION int sp_spoiled_size(int type) {
    switch (type) {
    case SP_TYPE_B8:
    case SP_TYPE_I8:
    case SP_TYPE_U8:
    case SP_TYPE_E4M3:
    case SP_TYPE_E5M2: return 1;
    case SP_TYPE_I16:
    case SP_TYPE_U16:
    case SP_TYPE_F16:
    case SP_TYPE_BF16: return 2;
    case SP_TYPE_I32:
    case SP_TYPE_U32:
    case SP_TYPE_F32: return 4;
    case SP_TYPE_C128: return 16;
    default: return 8;
    }
}

/* What stands in for the result of no items. */
SP_SPOIL_FUNCTION void sp_store_fill(void *out, int size, const int64_t *fill) {
    for (int i = 0; i < size; i++)
        ((unsigned char *)out)[i] = (unsigned char)(fill[i / 8] >> (i % 8 * 8));
}

/* The result of a built-in op. An accumulator's state becomes that of a NaN, in its canonical form. */
SP_SPOIL_FUNCTION void sp_spoil_result(const sp_finish *finish) {
    const int type = finish->out_type;
    if (finish->op != SP_OP_ACCUMULATE) {
        sp_spoil_value(finish->out, type, sp_spoiled_size(type));
        return;
    }
    for (int word = SP_EXACT_NAN; word < SP_EXACT_WORDS; word++)
        ((int64_t *)finish->out)[word] = word == SP_EXACT_NAN;
}

#endif
