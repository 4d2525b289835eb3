/* The handlers through which a program that XLA has compiled calls the library. They never take the GIL. */
#ifndef STREAMPOL_PYTHON_NATIVE_XLA_H
#define STREAMPOL_PYTHON_NATIVE_XLA_H

#include "common.h"

PyObject *sp_xla_handlers(PyObject *module, PyObject *unused);
PyObject *sp_noted_xla_stream(PyObject *module, PyObject *unused);

#endif
