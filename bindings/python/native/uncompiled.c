#include "uncompiled.h"

/* Sets the thread's frame hook and gives the previous one. The reference lasts as long as the process. */
static PyObject *set_eval_frame;

/* sys.modules. Asking for it is fatal late in the exit, when a finalizer may still make a call. */
static PyObject *modules;

static bool find_compiler(void) {
    static const char *const path[] = {"_C", "_dynamo", "eval_frame", "set_eval_frame"};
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

PyObject *sp_pause_compiler(void) {
    if (!set_eval_frame && !find_compiler())
        return NULL;
    PyObject *hook = PyObject_CallFunctionObjArgs(set_eval_frame, Py_None, NULL);
    if (!hook)
        PyErr_Clear();
    if (hook == Py_None)
        Py_CLEAR(hook);
    return hook;
}

void sp_resume_compiler(PyObject *paused) {
    if (!paused)
        return;
    const sp_exception pending = sp_exception_take();
    Py_XDECREF(PyObject_CallFunctionObjArgs(set_eval_frame, paused, NULL));
    Py_DECREF(paused);
    sp_exception_restore(pending);
}

static PyObject *call_uncompiled(PyObject *self, PyObject *arguments, PyObject *keywords) {
    PyObject *function = PyObject_GetAttr(self, sp_names.__wrapped__);
    if (!function)
        return NULL;
    PyObject *paused = sp_pause_compiler();
    PyObject *result = PyObject_Call(function, arguments, keywords);
    sp_resume_compiler(paused);
    Py_DECREF(function);
    return result;
}

bool sp_add_uncompiled_type(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_call, (void *)call_uncompiled}, {0}};
    static PyType_Spec spec = {"streampol._native.UncompiledCall",
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
    modules = Py_NewRef(PyImport_GetModuleDict());
    return sp_add_type(module, &spec) != NULL;
}
