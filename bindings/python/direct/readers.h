/* Reads the arrays of NumPy, CuPy and PyTorch, whose adapters register their exact types. */
#ifndef STREAMPOL_PYTHON_DIRECT_READERS_H
#define STREAMPOL_PYTHON_DIRECT_READERS_H

#include "common.h"

/* An array as it is now, free of pointers into its library. It ends after 2 * `ndim` numbers and has no
 * padding, so that two can be compared as bytes. */
typedef struct sp_record {
    void *data;
    streampol_device device;
    int32_t ndim;
    streampol_dtype dtype;
    int64_t numbers[]; /* the shape, then the strides in items */
} sp_record;

#define SP_RECORD_BYTES(ndim) (sizeof(sp_record) + (2 * sizeof(int64_t) * (size_t)(ndim)))

/* What autograd knows of an array. */
typedef enum sp_tracking { SP_NO_TENSOR, SP_TENSOR, SP_TENSOR_THAT_REQUIRES_GRAD } sp_tracking;

/* Fills `record`, which has room for STREAMPOL_MAX_DIMS. Returns the borrowed `current_handle` of
 * add_reader, or None if the library has no streams. */
PyObject *sp_read_array(PyObject *array, bool writable, sp_record *record, sp_tracking *tracking);

/* See add_reader in _direct.pyi. */
PyObject *sp_add_reader(PyObject *module, PyObject *arguments);

#endif
