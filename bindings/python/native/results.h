/* The outputs that `reduce` allocates: the library says what they are, and the input's adapter makes them.
 * _native.pyi describes two of these, as methods of Call. */
#ifndef STREAMPOL_PYTHON_NATIVE_RESULTS_H
#define STREAMPOL_PYTHON_NATIVE_RESULTS_H

#include "call.h"

PyObject *sp_call_describe_outputs(sp_call *call, PyObject *unused);
PyObject *sp_call_run_into_new(sp_call *call, PyObject *unused);
PyObject *sp_call_lasting_stream(sp_call *call, PyObject *unused);

#endif
