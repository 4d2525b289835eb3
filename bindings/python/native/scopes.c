#include "scopes.h"

/* These three may log, and the log's handler may need the GIL on another thread. */
PyObject *sp_current_address(PyObject *module, PyObject *device) {
    (void)module;
    const long gpu = PyLong_AsLong(device);
    if (gpu == -1 && PyErr_Occurred())
        return NULL;
    streampol_stream *stream = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const streampol_status status = streampol_current_stream(sp_device_of((int)gpu), &stream);
    PyEval_RestoreThread(thread);
    return Py_BuildValue("iK", (int)status, (unsigned long long)(uintptr_t)stream);
}

PyObject *sp_open_scope(PyObject *module, PyObject *options) {
    (void)module;
    const streampol_scope_options *given = PyLong_AsVoidPtr(options);
    if (!given)
        return NULL;
    const bool is_outermost = !streampol_current_scope();
    streampol_scope *scope = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const streampol_status status = streampol_scope_enter(given, &scope);
    PyEval_RestoreThread(thread);
    PyObject *opened = Py_BuildValue("iKKO", (int)status, (unsigned long long)(uintptr_t)scope,
                                     (unsigned long long)(uintptr_t)streampol_scope_stream(scope),
                                     is_outermost ? Py_True : Py_False);
    if (!opened && scope)
        (void)streampol_scope_exit(scope);
    return opened;
}

PyObject *sp_close_scope(PyObject *module, PyObject *scope) {
    (void)module;
    streampol_scope *open = PyLong_AsVoidPtr(scope);
    if (!open)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const streampol_status status = streampol_scope_exit(open);
    PyEval_RestoreThread(thread);
    return PyLong_FromLong(status);
}

/* 1 if `probe`, a question and its answer, still holds; -1 for an exception. */
static int still_holds(PyObject *probe, PyObject *device) {
    PyObject *expected = PyTuple_GetItem(probe, 1);
    PyObject *found = expected ? PyObject_CallFunctionObjArgs(PyTuple_GetItem(probe, 0), device, NULL) : NULL;
    const int is_same = found ? PyObject_RichCompareBool(found, expected, Py_EQ) : -1;
    Py_XDECREF(found);
    return is_same;
}

PyObject *sp_scope_would_repeat(PyObject *module, PyObject *const *values, Py_ssize_t count) {
    (void)module;
    enum { SCOPE, DEVICE, PROBES, COUNT };
    if (count != COUNT || !PyList_CheckExact(values[PROBES]))
        return PyErr_Format(PyExc_TypeError, "bad arguments for scope_would_repeat");
    int repeats = streampol_current_scope() == PyLong_AsVoidPtr(values[SCOPE]);
    for (Py_ssize_t i = 0; repeats == 1 && i < PyList_Size(values[PROBES]); i++)
        repeats = still_holds(PyList_GetItem(values[PROBES], i), values[DEVICE]);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(repeats);
}

/* It keeps the GIL, as PyTorch does for an event: a switch of threads would cost far more than the call. */
PyObject *sp_mark_work(PyObject *module, PyObject *streams) {
    (void)module;
    const Py_ssize_t count = PyList_Size(streams);
    streampol_stream **natives = (streampol_stream **)PyMem_Calloc((size_t)count + 1, sizeof *natives);
    if (!natives)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++)
        natives[i] = PyLong_AsVoidPtr(PyList_GetItem(streams, i));
    streampol_handoff *handoff = NULL;
    const streampol_status status = streampol_handoff_create(natives, (size_t)count, &handoff);
    PyMem_Free((void *)natives);
    return sp_check(status) ? PyLong_FromVoidPtr(handoff) : NULL;
}

PyObject *sp_wait_for_checks(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    int done = 0;
    streampol_status status = streampol_errors_query(&done);
    if (!done) {
        /* An error so far is no reason to leave the later calls to the thread's next job. */
        PyThreadState *thread = PyEval_SaveThread();
        const streampol_status later = streampol_errors_synchronize();
        status = later == STREAMPOL_OK ? status : later;
        PyEval_RestoreThread(thread);
    }
    return sp_check(status) ? Py_NewRef(Py_None) : NULL;
}
