/* Gives a settled call to the library. _native.pyi describes the first two, as methods of Call. */
#ifndef STREAMPOL_PYTHON_NATIVE_LAUNCH_H
#define STREAMPOL_PYTHON_NATIVE_LAUNCH_H

#include "call.h"

/* `work` is None for the reduction itself. */
PyObject *sp_call_run(sp_call *call, PyObject *work);
PyObject *sp_call_launch(sp_call *call, PyObject *work);

/* Before the host reads arrays with no stream. The library waits only for what it knows to be current. */
bool sp_catch_up(const sp_call *call);

#endif
