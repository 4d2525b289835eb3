/* The readers that are written in C: each makes an Operand of (array, call, writable). See _native.pyi. */
#ifndef STREAMPOL_PYTHON_NATIVE_READERS_H
#define STREAMPOL_PYTHON_NATIVE_READERS_H

#include "call.h"

enum { SP_READ_ARRAY, SP_READ_CALL, SP_READ_WRITABLE };

PyObject *sp_read_numpy(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *sp_read_cupy(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *sp_read_torch(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *sp_read_capsule(PyObject *module, PyObject *arguments);

#define SP_READ_ONLY "the output array is read-only"

/* Whether the call's last array has the answer to "which stream is current?" for `operand` too. */
static inline bool sp_copy_current_stream(const sp_call *call, sp_operand *operand) {
    const sp_operand *last = sp_call_last(call);
    operand->is_current = true;
    if (!last || !last->is_current || last->is_tensor != operand->is_tensor ||
        last->device.device_id != operand->device.device_id)
        return false;
    operand->stream = last->stream;
    return true;
}

#endif
