/* The arguments of reduce_into, where they are plain. _calls/options.py reads all the rest. */
#ifndef STREAMPOL_PYTHON_DIRECT_ARGUMENTS_H
#define STREAMPOL_PYTHON_DIRECT_ARGUMENTS_H

#include "common.h"

/* `options` points into the struct, so it must not be moved. */
typedef struct sp_arguments {
    PyObject *d_in, *d_out;
    PyObject *offsets, *keys; /* NULL for None */
    PyObject *stream;
    bool several; /* `op` is a tuple, so `d_out` must be one */
    size_t num_ops;
    streampol_op ops[STREAMPOL_MAX_OPS];
    streampol_reduce_options options; /* without offsets and keys */

    int32_t axes[STREAMPOL_MAX_DIMS];
    int64_t num_items;
    streampol_array h_init;
    union {
        int64_t integer;
        double real;
    } initial;
} sp_arguments;

/* Reads a METH_FASTCALL | METH_KEYWORDS call, and borrows its objects. `op_codes` maps names to codes. */
bool sp_arguments_read(PyObject *const *values, Py_ssize_t positional, PyObject *keywords, PyObject *op_codes,
                       sp_arguments *arguments);

#endif
