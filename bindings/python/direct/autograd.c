#include "autograd.h"

enum { NUM_KEYS = 3 };

/* What the Python code has lent. The references last as long as the process. */
static struct {
    bool (*is_included)(uint16_t dispatch_key);
    uint16_t tracing_keys[NUM_KEYS];
    PyObject *name_tracer, *forward_ad, *is_grad_enabled, *increment_version;
} lent;

PyObject *sp_connect_autograd(PyObject *module, PyObject *arguments) {
    (void)module;
    unsigned long long address;
    uint16_t *keys = lent.tracing_keys;
    if (!PyArg_ParseTuple(arguments, "K(HHH)OO!OO", &address, &keys[0], &keys[1], &keys[2], &lent.name_tracer,
                          &PyDict_Type, &lent.forward_ad, &lent.is_grad_enabled, &lent.increment_version))
        return NULL;
    lent.is_included = (bool (*)(uint16_t))address;
    Py_INCREF(arguments); /* keeps all that was lent alive */
    return Py_NewRef(Py_None);
}

static bool may_be_traced(void) {
    bool is_any_included = !lent.is_included;
    for (int i = 0; !is_any_included && i < NUM_KEYS; i++)
        is_any_included = lent.is_included(lent.tracing_keys[i]);
    return is_any_included;
}

PyObject *sp_find_tracer(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return may_be_traced() ? PyObject_CallNoArgs(lent.name_tracer) : Py_NewRef(Py_None);
}

bool sp_is_untraced(void) {
    int64_t dual_level;
    return sp_look_up(lent.forward_ad, sp_names._current_level, &dual_level) && dual_level < 0 &&
           sp_turns_out(sp_find_tracer(NULL, NULL), Py_None);
}

bool sp_grad_mode_is_off(void) {
    return sp_turns_out(PyObject_CallNoArgs(lent.is_grad_enabled), Py_False);
}

/* The limited API has only a slow way to pass one argument. */
static PyObject *call_with(PyObject *function, PyObject *argument) {
    if (Py_IS_TYPE(function, &PyCFunction_Type) && PyCFunction_GetFlags(function) == METH_O)
        return PyCFunction_GetFunction(function)(PyCFunction_GetSelf(function), argument);
    return PyObject_CallFunctionObjArgs(function, argument, NULL);
}

bool sp_count_write(PyObject *tensor) {
    PyObject *tensors = PyTuple_Pack(1, tensor);
    PyObject *result = tensors ? call_with(lent.increment_version, tensors) : NULL;
    Py_XDECREF(tensors);
    Py_XDECREF(result);
    return result != NULL;
}
