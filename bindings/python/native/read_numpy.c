#include "readers.h"

/* The start of PyArrayObject, which is part of the ABI of NumPy 1 and 2. It tells the truth about a
 * subclass's memory too, whatever its attributes say. */
typedef struct numpy_array {
    PyObject base;
    void *data;
    int ndim;
    const Py_ssize_t *shape;
    const Py_ssize_t *strides;
    PyObject *owner;
    PyObject *dtype;
    int flags;
} numpy_array;

enum { NUMPY_WRITEABLE = 0x400 };

PyObject *sp_read_numpy(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    const numpy_array *array = (const numpy_array *)arguments[SP_READ_ARRAY];
    if (arguments[SP_READ_WRITABLE] == Py_True && !(array->flags & NUMPY_WRITEABLE))
        return PyErr_Format(PyExc_ValueError, SP_READ_ONLY);

    /* The type comes first: on a miss Python code runs, and with it other threads. */
    PyObject *its_type = Py_NewRef(array->dtype);
    PyObject *dtype = sp_look_up(sp_hooks.numpy_dtypes, its_type);
    const bool has_changed = its_type != array->dtype;
    Py_DECREF(its_type);
    if (!dtype || has_changed)
        return sp_drop(dtype) ? sp_read_numpy(module, arguments, count) : NULL;

    sp_operand *operand = sp_operand_new((PyObject *)array, array->ndim);
    if (!operand) {
        Py_DECREF(dtype);
        return NULL;
    }
    operand->data = array->data;
    for (int axis = 0; axis < array->ndim; axis++) {
        operand->numbers[axis] = array->shape[axis];
        operand->numbers[array->ndim + axis] = array->strides[axis];
    }
    return sp_operand_finish(operand,
                             sp_operand_take_dtype(operand, dtype) && sp_operand_divide_strides(operand));
}
