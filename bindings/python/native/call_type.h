/* A call as Python code sees it. */
#ifndef STREAMPOL_PYTHON_NATIVE_CALL_TYPE_H
#define STREAMPOL_PYTHON_NATIVE_CALL_TYPE_H

#include "common.h"

bool sp_add_call_type(PyObject *module);

#endif
