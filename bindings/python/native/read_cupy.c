#include "readers.h"

static sp_operand *read_layout(PyObject *array) {
    PyObject *its_type = PyObject_GetAttr(array, sp_names.dtype);
    PyObject *dtype = its_type ? sp_look_up(sp_hooks.numpy_dtypes, its_type) : NULL;
    PyObject *shape = dtype ? PyObject_GetAttr(array, sp_names.shape) : NULL;
    PyObject *strides = shape ? PyObject_GetAttr(array, sp_names.strides) : NULL;
    sp_operand *operand = strides ? sp_operand_from_tuples(array, shape, strides, dtype) : NULL;
    Py_XDECREF(strides);
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    Py_XDECREF(its_type);
    return operand;
}

static bool read_memory(PyObject *array, sp_operand *operand) {
    int64_t gpu;
    PyObject *memory = PyObject_GetAttr(array, sp_names.data);
    const bool is_read = memory && sp_take_address(PyObject_GetAttr(memory, sp_names.ptr), &operand->data) &&
                         sp_take_int(PyObject_GetAttr(memory, sp_names.device_id), &gpu);
    Py_XDECREF(memory);
    /* An empty array has no memory, and so may have no GPU. */
    if (!is_read || (gpu < 0 && !sp_take_int(PyObject_CallNoArgs(sp_hooks.cupy_device), &gpu)))
        return false;
    operand->device = sp_device_of((int)gpu);
    return true;
}

static bool read_stream(sp_operand *operand) {
    PyObject *gpu = PyLong_FromLong(operand->device.device_id);
    PyObject *stream = gpu ? SP_CALL(sp_hooks.cupy_stream, gpu) : NULL;
    const bool is_read = stream && sp_take_address(PyObject_GetAttr(stream, sp_names.ptr), &operand->stream);
    Py_XDECREF(stream);
    Py_XDECREF(gpu);
    if (!operand->stream)
        operand->stream = PyLong_AsVoidPtr(sp_hooks.cupy_null_handle);
    return is_read;
}

PyObject *sp_read_cupy(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    (void)count;
    const sp_call *call = (const sp_call *)arguments[SP_READ_CALL];
    sp_operand *operand = read_layout(arguments[SP_READ_ARRAY]);
    return sp_operand_finish(operand, operand && read_memory(arguments[SP_READ_ARRAY], operand) &&
                                          (sp_copy_current_stream(call, operand) || read_stream(operand)));
}
