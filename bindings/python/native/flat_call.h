/* A call without its arrays, as bytes that hold no address. A compiled program can keep them, also on disk.
 */
#ifndef STREAMPOL_PYTHON_NATIVE_FLAT_CALL_H
#define STREAMPOL_PYTHON_NATIVE_FLAT_CALL_H

#include "call.h"

enum { SP_MOST_OPERANDS = 6 };

typedef struct sp_flat_number {
    _Alignas(16) char item[16];
    streampol_array array; /* all zero where there is none */
} sp_flat_number;

typedef struct sp_flat_call {
    streampol_reduce_options options; /* a pointer says only whether it is set */
    size_t num_ops, num_operands;
    streampol_op ops[STREAMPOL_MAX_OPS];
    sp_role roles[SP_MOST_OPERANDS]; /* of the arrays that follow the inputs */
    int64_t num_items, num_keys;
    int32_t axes[STREAMPOL_MAX_DIMS];
    sp_flat_number h_init, fills[STREAMPOL_MAX_OPS];
    const streampol_array *fill_pointers[STREAMPOL_MAX_OPS];
    streampol_array q;
    int64_t q_length;
    _Alignas(16) char q_items[];
} sp_flat_call;

PyObject *sp_flatten_call(PyObject *module, PyObject *call);

/* Points the options at the rest of `flat`, and at `operands`. Needs no GIL. */
void sp_flat_call_link(sp_flat_call *flat, const streampol_array *operands);

#endif
