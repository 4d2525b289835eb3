#include "common.h"

sp_name_table sp_names;

bool sp_intern_names(void) {
    bool all = true;
#define INTERN(name)                                   \
    sp_names.name = PyUnicode_InternFromString(#name); \
    all = all && sp_names.name;
    SP_NAMES(INTERN)
    sp_names.compiler_module = PyUnicode_InternFromString("torch._dynamo");
    sp_names.wrapped = PyUnicode_InternFromString("__wrapped__");
    return all && sp_names.compiler_module && sp_names.wrapped;
}

bool sp_add_type(PyObject *module, const char *name, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    const bool is_added = type && PyModule_AddObjectRef(module, name, type) == 0;
    Py_XDECREF(type);
    return is_added;
}

void sp_raise(streampol_status status) {
    PyObject *errors = PyImport_ImportModule("streampol._core.errors");
    Py_XDECREF(errors ? PyObject_CallMethod(errors, "check", "i", (int)status) : NULL);
    Py_XDECREF(errors);
}

bool sp_take_int(PyObject *value, int64_t *number) {
    const bool is_read = value && sp_read_int(value, number);
    Py_XDECREF(value);
    return is_read;
}

bool sp_look_up(PyObject *table, PyObject *key, int64_t *number) {
    PyObject *known = PyDict_GetItemWithError(table, key);
    if (known)
        return sp_read_int(known, number);
    return !PyErr_Occurred() && sp_take_int(PyObject_GetItem(table, key), number);
}

bool sp_read_int_attribute(PyObject *object, PyObject *name, int64_t *number) {
    return sp_take_int(PyObject_GetAttr(object, name), number);
}
