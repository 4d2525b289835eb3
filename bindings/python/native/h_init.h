/* Copies an `h_init` argument into a call's options, in a type that holds it. The library converts it. */
#ifndef STREAMPOL_PYTHON_NATIVE_H_INIT_H
#define STREAMPOL_PYTHON_NATIVE_H_INIT_H

#include "call.h"

bool sp_read_h_init(PyObject *h_init, sp_call *call);

#endif
