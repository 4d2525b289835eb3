/* A call that is kept, with the library's plan for its arrays as they were. */
#ifndef STREAMPOL_PYTHON_NATIVE_PLAN_H
#define STREAMPOL_PYTHON_NATIVE_PLAN_H

#include "common.h"

bool sp_add_plan_type(PyObject *module);

#endif
