/* The module's functions and types, which _native.pyi describes. */
#include "arguments.h"
#include "call_type.h"
#include "contents.h"
#include "entry.h"
#include "flat_call.h"
#include "plan.h"
#include "readers.h"
#include "scopes.h"
#include "uncompiled.h"
#include "xla.h"

#define FUNCTION(name, flags) {#name, (PyCFunction)(void (*)(void))sp_##name, flags, NULL}

static PyMethodDef functions[] = {
    FUNCTION(connect, METH_VARARGS | METH_KEYWORDS),
    FUNCTION(read_capsule, METH_VARARGS),
    FUNCTION(read_count, METH_VARARGS),
    FUNCTION(read_cupy, METH_FASTCALL),
    FUNCTION(read_numpy, METH_FASTCALL),
    FUNCTION(read_torch, METH_FASTCALL),
    FUNCTION(show_call, METH_VARARGS),
    FUNCTION(flatten_call, METH_O),
    FUNCTION(xla_handlers, METH_NOARGS),
    FUNCTION(noted_xla_stream, METH_NOARGS),
    FUNCTION(close_scope, METH_O),
    FUNCTION(current_address, METH_O),
    FUNCTION(mark_work, METH_O),
    FUNCTION(open_scope, METH_O),
    FUNCTION(scope_would_repeat, METH_FASTCALL),
    FUNCTION(wait_for_checks, METH_NOARGS),
    FUNCTION(walk, METH_VARARGS),
    {0},
};

PyMODINIT_FUNC PyInit__native(void); // NOLINT(misc-use-internal-linkage): Python looks it up

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "streampol._native", .m_size = -1,
                                 .m_methods = functions};
    PyObject *made = sp_intern_names() && sp_index_parameters() ? PyModule_Create(&module) : NULL;
    if (made && !(sp_add_operand_type(made) && sp_add_options_type(made) && sp_add_call_type(made) &&
                  sp_add_plan_type(made) && sp_add_entry_type(made) && sp_add_uncompiled_type(made)))
        Py_CLEAR(made);
    return made;
}
