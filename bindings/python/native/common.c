#include "common.h"

#include <string.h>

sp_name_table sp_names;
sp_hook_table sp_hooks;

bool sp_intern_names(void) {
    bool all = true;
#define INTERN(name)                                   \
    sp_names.name = PyUnicode_InternFromString(#name); \
    all = all && sp_names.name;
    SP_NAMES(INTERN)
    sp_names.compiler_module = PyUnicode_InternFromString("torch._dynamo");
    return all && sp_names.compiler_module;
}

PyObject *sp_connect(PyObject *module, PyObject *arguments, PyObject *hooks) {
    (void)module;
    (void)arguments;
    PyObject *given;
#define CONNECT(name)                           \
    given = PyDict_GetItemString(hooks, #name); \
    sp_hooks.name = given ? Py_NewRef(given) : sp_hooks.name;
    SP_HOOKS(CONNECT)
    return Py_NewRef(Py_None);
}

PyTypeObject *sp_add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    if (type && PyModule_AddObjectRef(module, strrchr(spec->name, '.') + 1, type) != 0)
        Py_CLEAR(type);
    return (PyTypeObject *)type;
}

void sp_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF((PyObject *)type);
}

bool sp_check(streampol_status status) {
    if (status != STREAMPOL_OK)
        Py_XDECREF(PyObject_CallFunction(sp_hooks.check, "i", (int)status));
    return status == STREAMPOL_OK;
}

bool sp_wrong_type(const char *subject, const char *expected, PyObject *value) {
    PyObject *name = SP_CALL(sp_hooks.type_name, value);
    if (name)
        PyErr_Format(PyExc_TypeError, "%s must be %s, not %U", subject, expected, name);
    Py_XDECREF(name);
    return false;
}

sp_exception sp_exception_take(void) {
    sp_exception exception;
    PyErr_Fetch(&exception.type, &exception.value, &exception.traceback);
    return exception;
}

bool sp_exception_restore(sp_exception exception) {
    if (!PyErr_Occurred()) {
        PyErr_Restore(exception.type, exception.value, exception.traceback);
        return !exception.type;
    }
    Py_XDECREF(exception.type);
    Py_XDECREF(exception.value);
    Py_XDECREF(exception.traceback);
    return false;
}

bool sp_name_type_error(const char *name, const char *words) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) && !PyErr_ExceptionMatches(sp_hooks.traced_error)) {
        const sp_exception cause = sp_exception_take();
        PyErr_Format(PyExc_TypeError, "%s%s: %S", name, words, cause.value);
        sp_exception_restore(cause);
    }
    return false;
}

bool sp_take_int(PyObject *value, int64_t *number) {
    *number = value ? PyLong_AsLongLong(value) : -1;
    return sp_drop(value) && (*number != -1 || !PyErr_Occurred());
}

bool sp_take_address(PyObject *value, void **address) {
    *address = value ? PyLong_AsVoidPtr(value) : NULL;
    return sp_drop(value) && (*address || !PyErr_Occurred());
}

bool sp_take_truth(PyObject *value, bool *truth) {
    int answer = value ? 0 : -1;
    if (value && value != Py_False)
        answer = PyObject_IsTrue(value);
    Py_XDECREF(value);
    *truth = answer > 0;
    return answer >= 0;
}

PyObject *sp_call_one(PyObject *function, PyObject *argument) {
    if (Py_IS_TYPE(function, &PyCFunction_Type) && PyCFunction_GetFlags(function) == METH_O)
        return PyCFunction_GetFunction(function)(PyCFunction_GetSelf(function), argument);
    return SP_CALL(function, argument);
}

PyObject *sp_look_up(PyObject *table, PyObject *key) {
    PyObject *known = PyDict_GetItemWithError(table, key);
    if (known)
        return Py_NewRef(known);
    return PyErr_Occurred() ? NULL : PyObject_GetItem(table, key);
}
