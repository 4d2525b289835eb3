/* Copies h_init and fills: numbers, or host arrays of one item. */
#ifndef STREAMPOL_PYTHON_NATIVE_NUMBERS_H
#define STREAMPOL_PYTHON_NATIVE_NUMBERS_H

#include "call.h"

bool sp_read_h_init(PyObject *h_init, sp_call *call);

/* One for all the ops, or a tuple with one or None for each. */
bool sp_read_fills(PyObject *fill, sp_call *call);

#endif
