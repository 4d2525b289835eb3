/* A public function that reads its arguments into a call and runs it, with no Python frame. */
#ifndef STREAMPOL_PYTHON_NATIVE_ENTRY_H
#define STREAMPOL_PYTHON_NATIVE_ENTRY_H

#include "common.h"

bool sp_add_entry_type(PyObject *module);

PyObject *sp_show_call(PyObject *module, PyObject *arguments);

#endif
