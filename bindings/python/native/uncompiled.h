/* Keeps torch.compile out of the package's Python code, as torch.compiler.disable would, but without
 * importing PyTorch. It cannot look into C, so it ends its graph there. It would still compile each Python
 * frame that starts below, unless it is paused. */
#ifndef STREAMPOL_PYTHON_NATIVE_UNCOMPILED_H
#define STREAMPOL_PYTHON_NATIVE_UNCOMPILED_H

#include "common.h"

/* The compiler's hook, or NULL if it was not watching this thread. It sets no exception. */
PyObject *sp_pause_compiler(void);

/* Leaves a pending exception as it is. */
void sp_resume_compiler(PyObject *paused);

/* See UncompiledCall in _native.pyi. */
bool sp_add_uncompiled_type(PyObject *module);

#endif
