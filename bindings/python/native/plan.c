#include "plan.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

#include "launch.h"
#include "packed.h"
#include "uncompiled.h"

/* Constant, so that any thread may run it. */
typedef struct plan {
    PyObject base;
    streampol_plan *native;
    sp_options *options;
    PyObject *request;
    size_t count;
    sp_use *uses; /* their operands are copies of the places, and hold no export */
} plan;

static bool keep_arrays(plan *self, const sp_call *call) {
    self->uses = PyMem_Malloc(call->count * sizeof *self->uses);
    if (!self->uses)
        return PyErr_NoMemory() != NULL;
    for (; self->count < call->count; self->count++) {
        const sp_use *use = &call->uses[self->count];
        const streampol_array view = sp_operand_view(use->operand);
        sp_operand *place = sp_operand_from_view(Py_None, &view);
        if (!place)
            return false;
        self->uses[self->count] = (sp_use){Py_NewRef(use->array), place, use->role};
    }
    return true;
}

static PyObject *from_call(PyTypeObject *type, sp_call *call) {
    plan *self = (plan *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->options = (sp_options *)Py_NewRef((PyObject *)call->options);
    self->request = Py_XNewRef(call->request);
    sp_packed packed;
    if (keep_arrays(self, call) && sp_pack(call, &packed)) {
        PyThreadState *thread = PyEval_SaveThread();
        const streampol_status status = sp_packed_reduce(call, &packed, &self->native);
        PyEval_RestoreThread(thread);
        sp_packed_free(&packed);
        if (sp_check(status))
            return (PyObject *)self;
    }
    Py_DECREF((PyObject *)self);
    return NULL;
}

static PyObject *blank(PyTypeObject *type, PyObject *unused) {
    (void)unused;
    sp_options *options = sp_options_new();
    plan *self = options ? (plan *)PyType_GenericAlloc(type, 0) : NULL;
    if (self)
        self->options = options;
    else
        Py_XDECREF((PyObject *)options);
    return (PyObject *)self;
}

static bool still_holds(const plan *self, const sp_call *call) {
    for (size_t i = 0; i < self->count; i++) {
        const sp_operand *then = self->uses[i].operand, *now = call->uses[i].operand;
        if (then->ndim != now->ndim || memcmp(&then->data, &now->data, sp_operand_place_size(now)) != 0)
            return false;
    }
    return true;
}

static PyObject *run(plan *self, PyObject *request) {
    sp_call *call = sp_call_new((sp_options *)Py_NewRef((PyObject *)self->options));
    if (!call)
        return NULL;
    call->request = Py_XNewRef(request == Py_None ? self->request : request);
    bool is_read = true;
    for (size_t i = 0; is_read && i < self->count; i++)
        is_read = sp_call_add(call, self->uses[i].array, self->uses[i].role) != NULL;
    is_read = is_read && sp_call_settle(call);
    if (is_read && still_holds(self, call)) {
        call->plan = Py_NewRef((PyObject *)self);
        call->native_plan = self->native;
    }
    PyObject *result = is_read ? sp_call_run(call, Py_None) : NULL;
    Py_DECREF((PyObject *)call);
    return result;
}

static PyObject *call_plan(plan *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stream", NULL};
    PyObject *request = Py_None;
    if (!keywords && PyTuple_Size(arguments) <= 1) /* the parser would be a tenth of a host call */
        request = PyTuple_Size(arguments) ? PyTuple_GetItem(arguments, 0) : request;
    else if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:Plan", names, &request))
        return NULL;
    PyObject *paused = sp_pause_compiler();
    PyObject *result = run(self, request);
    sp_resume_compiler(paused);
    return result;
}

static int traverse(plan *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->options);
    Py_VISIT(self->request);
    for (size_t i = 0; i < self->count; i++)
        Py_VISIT(self->uses[i].array);
    return 0;
}

static void destroy(plan *self) {
    PyObject_GC_UnTrack(self);
    streampol_plan_destroy(self->native);
    for (size_t i = 0; i < self->count; i++) {
        Py_DECREF(self->uses[i].array);
        Py_DECREF((PyObject *)self->uses[i].operand);
    }
    PyMem_Free(self->uses);
    Py_DECREF((PyObject *)self->options);
    Py_XDECREF(self->request);
    sp_free((PyObject *)self);
}

bool sp_add_plan_type(PyObject *module) {
    static PyMethodDef methods[] = {{"_from_call", (PyCFunction)from_call, METH_O | METH_CLASS, NULL},
                                    {"_blank", (PyCFunction)blank, METH_NOARGS | METH_CLASS, NULL},
                                    {0}};
    static PyMemberDef members[] = {{"_address", T_ULONG, offsetof(plan, native), READONLY, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_call, (void *)call_plan},    {Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_traverse, (void *)traverse}, {Py_tp_methods, methods},
                                  {Py_tp_members, members},           {0}};
    static PyType_Spec spec = {"streampol._native.Plan", sizeof(plan), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                                   Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               slots};
    return sp_add_type(module, &spec) != NULL;
}
