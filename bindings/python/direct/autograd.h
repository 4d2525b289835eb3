/* What a call on tensors owes PyTorch's autograd and tracers. A call that needs a grad_fn, or that a tracer
 * watches, is declined. */
#ifndef STREAMPOL_PYTHON_DIRECT_AUTOGRAD_H
#define STREAMPOL_PYTHON_DIRECT_AUTOGRAD_H

#include "common.h"

/* Whether no tracer watches this thread, and no tensor can have a tangent. */
bool sp_is_untraced(void);

bool sp_grad_mode_is_off(void);

/* Counts an in-place change of `tensor`. */
bool sp_count_write(PyObject *tensor);

/* See connect_autograd and find_tracer in _direct.pyi. */
PyObject *sp_connect_autograd(PyObject *module, PyObject *arguments);
PyObject *sp_find_tracer(PyObject *module, PyObject *unused);

#endif
