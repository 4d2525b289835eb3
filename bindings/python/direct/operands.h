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
    bool has_tensor, has_input_with_grad;
    bool needs_grad_fn; /* an output does, if grad mode is on */
    size_t num_written;
    PyObject *written[STREAMPOL_MAX_OPS]; /* borrowed: the outputs that are tensors */
    streampol_array few_arrays[SP_FEW_OPERANDS];
    _Alignas(sp_record) char few_records[2 * SP_RECORD_BYTES(STREAMPOL_MAX_DIMS)];
} sp_operands;

void sp_operands_init(sp_operands *operands);
void sp_operands_free(sp_operands *operands);

/* The caller keeps `array` alive. The outputs come last. */
bool sp_operands_add(sp_operands *operands, PyObject *array, bool writable);

/* Adds a tuple's arrays, of which those from `first_output` on must be writable. */
bool sp_operands_add_all(sp_operands *operands, PyObject *tuple, Py_ssize_t first_output);

/* Sets `arrays`. Nothing may be added afterwards. */
bool sp_operands_finish(sp_operands *operands);

/* Whether sp_operands_count_writes is all that the call owes PyTorch. */
bool sp_operands_need_no_graph(const sp_operands *operands);

/* Tells autograd that the outputs have changed in place. */
bool sp_operands_count_writes(const sp_operands *operands);

#endif
