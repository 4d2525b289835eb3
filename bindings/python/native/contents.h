/* Walks all that a value holds. In Python that would take a small model's request half as long again. */
#ifndef STREAMPOL_PYTHON_NATIVE_CONTENTS_H
#define STREAMPOL_PYTHON_NATIVE_CONTENTS_H

#include "common.h"

/* See walk in _direct.pyi. */
PyObject *sp_walk(PyObject *module, PyObject *arguments);

#endif
