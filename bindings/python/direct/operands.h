/* All the arrays of one call: on one device and, on a GPU, of one library. */
#ifndef STREAMPOL_PYTHON_DIRECT_OPERANDS_H
#define STREAMPOL_PYTHON_DIRECT_OPERANDS_H

#include "readers.h"

enum { SP_FEW_OPERANDS = 8 };

/* Most calls fit in the struct's own room, so it must not be moved. */
typedef struct sp_operands {
    size_t count;
    char *records; /* one sp_record after the other */
    size_t size, capacity;
    streampol_array *arrays;
    streampol_device device;
    PyObject *current_handle; /* borrowed; see sp_read_array */
    streampol_array few_arrays[SP_FEW_OPERANDS];
    _Alignas(sp_record) char few_records[2 * SP_RECORD_BYTES(STREAMPOL_MAX_DIMS)];
} sp_operands;

void sp_operands_init(sp_operands *operands);
void sp_operands_free(sp_operands *operands);

/* The caller keeps `array` alive. */
bool sp_operands_add(sp_operands *operands, PyObject *array, bool writable);

/* Adds a tuple's arrays, of which those from `first_output` on must be writable. */
bool sp_operands_add_all(sp_operands *operands, PyObject *tuple, Py_ssize_t first_output);

/* Sets `arrays`. Nothing may be added afterwards. */
bool sp_operands_finish(sp_operands *operands);

#endif
