/* Opens and closes scopes at less cost than cffi's. Scopes and streams are addresses. */
#ifndef STREAMPOL_PYTHON_NATIVE_SCOPES_H
#define STREAMPOL_PYTHON_NATIVE_SCOPES_H

#include "common.h"

PyObject *sp_current_address(PyObject *module, PyObject *device);
PyObject *sp_open_scope(PyObject *module, PyObject *options);
PyObject *sp_close_scope(PyObject *module, PyObject *scope);
PyObject *sp_scope_would_repeat(PyObject *module, PyObject *const *values, Py_ssize_t count);

PyObject *sp_mark_work(PyObject *module, PyObject *streams);
PyObject *sp_wait_for_checks(PyObject *module, PyObject *unused);

#endif
