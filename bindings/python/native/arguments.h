/* Reads the arguments of every reduction call. One table in arguments.c has a row for each parameter. */
#ifndef STREAMPOL_PYTHON_NATIVE_ARGUMENTS_H
#define STREAMPOL_PYTHON_NATIVE_ARGUMENTS_H

#include "call.h"

enum { SP_MOST_PARAMETERS = 32 };

/* Borrowed objects by row, with NULL for those that were not given. */
typedef struct sp_arguments {
    PyObject *values[SP_MOST_PARAMETERS];
} sp_arguments;

bool sp_index_parameters(void);

/* The row of the parameter `name`, or -1, with no exception. */
int sp_parameter_row(PyObject *name);

/* A settled call. */
sp_call *sp_read_call(const sp_arguments *arguments);

/* See read_count in _native.pyi. */
PyObject *sp_read_count(PyObject *module, PyObject *arguments);

/* The parameter that gives an array other than an input or an output. */
const char *sp_role_name(sp_role role);

#endif
