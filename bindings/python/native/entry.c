#include "entry.h"

#include "arguments.h"
#include "launch.h"
#include "results.h"
#include "uncompiled.h"

typedef struct entry {
    PyObject base;
    int allocates; /* the outputs */
    int num_positional, num_required;
    uint8_t rows[SP_MOST_PARAMETERS]; /* in the signature's order */
    bool takes[SP_MOST_PARAMETERS];   /* by row */
    int log_row;                      /* -1 unless it is a softmax */
} entry;

static int init(entry *self, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *names;
    if (!PyArg_ParseTuple(arguments, "pO!ii", &self->allocates, &PyTuple_Type, &names, &self->num_positional,
                          &self->num_required))
        return -1;
    self->log_row = -1;
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
        const int row = sp_parameter_row(PyTuple_GetItem(names, i));
        if (row < 0) {
            PyErr_Format(PyExc_TypeError, "a call has no parameter %R", PyTuple_GetItem(names, i));
            return -1;
        }
        self->rows[i] = (uint8_t)row;
        self->takes[row] = true;
        if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, i), "log") == 0)
            self->log_row = row;
    }
    return 0;
}

/* Whether the arguments fit the signature. */
static bool bind(const entry *self, PyObject *positional, PyObject *keywords, sp_arguments *arguments) {
    const Py_ssize_t count = PyTuple_Size(positional);
    if (count > self->num_positional)
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        arguments->values[self->rows[i]] = PyTuple_GetItem(positional, i);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        const int row = sp_parameter_row(name);
        if (row < 0 || !self->takes[row] || arguments->values[row])
            return false;
        arguments->values[row] = value;
    }
    for (int i = 0; i < self->num_required; i++)
        if (!arguments->values[self->rows[i]])
            return false;
    if (self->log_row >= 0 && !arguments->values[self->log_row])
        arguments->values[self->log_row] = Py_False;
    return true;
}

static bool is_refusal(void) {
    return PyErr_ExceptionMatches(PyExc_TypeError) || PyErr_ExceptionMatches(PyExc_ValueError) ||
           PyErr_ExceptionMatches(PyExc_BufferError);
}

/* Offers a call that was refused to a tracer or to a conversion. If neither takes it, its exception stands.
 */
static PyObject *recover(entry *self, PyObject *positional, PyObject *keywords) {
    sp_exception refusal = sp_exception_take();
    PyErr_NormalizeException(&refusal.type, &refusal.value, &refusal.traceback);
    PyObject *result =
        SP_CALL(sp_hooks.recover, self, refusal.value, positional, keywords ? keywords : Py_None);
    if (result == Py_NotImplemented) {
        Py_DECREF(result);
        sp_exception_restore(refusal);
        return NULL;
    }
    Py_XDECREF(refusal.type);
    Py_XDECREF(refusal.value);
    Py_XDECREF(refusal.traceback);
    return result;
}

static PyObject *call_entry(entry *self, PyObject *positional, PyObject *keywords) {
    sp_arguments arguments = {0};
    if (!bind(self, positional, keywords, &arguments)) {
        PyObject *stub = PyObject_GetAttrString((PyObject *)self, "_stub");
        const bool fits = stub && sp_drop(PyObject_Call(stub, positional, keywords));
        Py_XDECREF(stub);
        return fits ? PyErr_Format(PyExc_TypeError, "the arguments do not fit the signature") : NULL;
    }
    PyObject *paused = sp_pause_compiler();
    sp_call *call = sp_read_call(&arguments);
    PyObject *result = NULL;
    if (call)
        result = self->allocates ? sp_call_run_into_new(call, NULL) : sp_call_run(call, Py_None);
    Py_XDECREF((PyObject *)call);
    if (!result && is_refusal())
        result = recover(self, positional, keywords);
    sp_resume_compiler(paused);
    return result;
}

PyObject *sp_show_call(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *type, *function;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyType_Type, &type, &function))
        return NULL;
    /* The type's own setattr would also point tp_call at the function. */
    PyObject *attributes = PyObject_GenericGetDict(type, NULL);
    const bool is_set = attributes && PyDict_SetItemString(attributes, "__call__", function) == 0;
    Py_XDECREF(attributes);
    PyType_Modified((PyTypeObject *)type);
    return is_set ? Py_NewRef(Py_None) : NULL;
}

bool sp_add_entry_type(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_init, (void *)init}, {Py_tp_call, (void *)call_entry}, {0}};
    static PyType_Spec spec = {"streampol._native.Entry", sizeof(entry), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return sp_add_type(module, &spec) != NULL;
}
