/* Copies a quantile's `q` and `method`. */
#ifndef STREAMPOL_PYTHON_NATIVE_QUANTILES_H
#define STREAMPOL_PYTHON_NATIVE_QUANTILES_H

#include "call.h"

/* A number, a sequence of them, or a host array. */
bool sp_read_q(PyObject *q, sp_call *call);

bool sp_read_method(PyObject *method, sp_call *call);

#endif
