#include "options.h"

#include <stddef.h>
#include <structmember.h>

static PyTypeObject *options_type;

sp_options *sp_options_new(void) {
    sp_options *options = (sp_options *)PyType_GenericAlloc(options_type, 0);
    if (options) {
        options->num_ops = 1;
        options->ops[0] = STREAMPOL_OP_SUM;
        options->reduce.size = sizeof options->reduce;
        options->output.size = sizeof options->output;
    }
    return options;
}

bool sp_options_allow_result(const sp_options *options, streampol_dtype result) {
    const bool is_integer = result.code == STREAMPOL_DTYPE_INT || result.code == STREAMPOL_DTYPE_UINT ||
                            result.code == STREAMPOL_DTYPE_BOOL;
    return !(options->h_init_is_wide && is_integer) || SP_RAISE(ValueError, "h_init does not fit in 64 bits");
}

/* A custom op's host function may lead back to a plan. */
static int traverse(sp_options *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->custom);
    return 0;
}

static void destroy(sp_options *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->custom);
    Py_XDECREF(self->context);
    Py_XDECREF(self->dtype);
    Py_XDECREF(self->h_init_with_grad);
    PyMem_Free(self->fills);
    PyMem_Free(self->q.data);
    sp_free((PyObject *)self);
}

static PyObject *get_ops(sp_options *self, void *unused) {
    (void)unused;
    const uint64_t softmax = self->reduce.flags & (STREAMPOL_REDUCE_SOFTMAX | STREAMPOL_REDUCE_LOG_SOFTMAX);
    if (softmax)
        return Py_BuildValue("(s)", softmax == STREAMPOL_REDUCE_SOFTMAX ? "softmax" : "log_softmax");
    PyObject *names = PyTuple_New((Py_ssize_t)self->num_ops);
    for (size_t i = 0; names && i < self->num_ops; i++) {
        PyObject *op =
            self->custom ? Py_NewRef(self->custom) : PyUnicode_FromString(streampol_op_name(self->ops[i]));
        if (!sp_put(names, (Py_ssize_t)i, op))
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *get_address(sp_options *self, void *unused) {
    (void)unused;
    return PyLong_FromVoidPtr(&self->reduce);
}

bool sp_add_options_type(PyObject *module) {
    static PyMemberDef members[] = {
        {"flags", T_ULONGLONG, offsetof(sp_options, reduce.flags), READONLY, NULL},
        {"h_init_with_grad", T_OBJECT, offsetof(sp_options, h_init_with_grad), READONLY, NULL},
        {0}};
    static PyGetSetDef properties[] = {
        {.name = "address", .get = (getter)get_address}, {.name = "ops", .get = (getter)get_ops}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_traverse, (void *)traverse},
                                  {Py_tp_members, members},
                                  {Py_tp_getset, properties},
                                  {0}};
    static PyType_Spec spec = {"streampol._native.Options", sizeof(sp_options), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    options_type = sp_add_type(module, &spec);
    return options_type != NULL;
}
