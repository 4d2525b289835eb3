#include "uncompiled.h"

/* Sets the thread's frame hook and gives the previous one. The reference lasts as long as the process. */
static PyObject *set_eval_frame;

static bool find_compiler(void) {
    static const char *const path[] = {"_C", "_dynamo", "eval_frame", "set_eval_frame"};
    PyObject *modules = PyImport_GetModuleDict();
    if (!PyDict_GetItem(modules, sp_names.compiler_module))
        return false;
    PyObject *found = Py_XNewRef(PyDict_GetItemString(modules, "torch"));
    for (size_t i = 0; found && i < sizeof path / sizeof *path; i++) {
        PyObject *parent = found;
        found = PyObject_GetAttrString(parent, path[i]);
        Py_DECREF(parent);
    }
    PyErr_Clear();
    set_eval_frame = found;
    return found != NULL;
}

/* The compiler's hook, or NULL if it was not watching this thread. */
static PyObject *pause_compiler(void) {
    if (!set_eval_frame && !find_compiler())
        return NULL;
    PyObject *hook = PyObject_CallFunctionObjArgs(set_eval_frame, Py_None, NULL);
    if (!hook)
        PyErr_Clear();
    if (hook == Py_None)
        Py_CLEAR(hook);
    return hook;
}

/* Leaves a pending exception as it is. */
static void resume_compiler(PyObject *paused) {
    if (!paused)
        return;
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(PyObject_CallFunctionObjArgs(set_eval_frame, paused, NULL));
    Py_DECREF(paused);
    PyErr_Restore(type, value, traceback);
}

static PyObject *call_uncompiled(PyObject *self, PyObject *arguments, PyObject *keywords) {
    PyObject *function = PyObject_GetAttr(self, sp_names.wrapped);
    if (!function)
        return NULL;
    PyObject *paused = pause_compiler();
    PyObject *result = PyObject_Call(function, arguments, keywords);
    resume_compiler(paused);
    Py_DECREF(function);
    return result;
}

bool sp_add_uncompiled_type(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_call, (void *)call_uncompiled}, {0}};
    static PyType_Spec spec = {"streampol._direct.UncompiledCall",
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
    return sp_add_type(module, "UncompiledCall", &spec);
}
