/* Keeps torch.compile out of the package's Python code, as torch.compiler.disable would, but without
 * importing PyTorch. It cannot look into C, so it ends its graph there. It would still compile each Python
 * frame that starts below, unless it is paused. */
#ifndef STREAMPOL_PYTHON_DIRECT_UNCOMPILED_H
#define STREAMPOL_PYTHON_DIRECT_UNCOMPILED_H

#include "common.h"

/* See UncompiledCall in _direct.pyi. */
bool sp_add_uncompiled_type(PyObject *module);

#endif
