#include "call_type.h"

#include <stddef.h>
#include <structmember.h>

#include "arguments.h"
#include "launch.h"
#include "results.h"

static PyObject *create(PyTypeObject *type, PyObject *positional, PyObject *keywords) {
    (void)type;
    (void)positional;
    sp_arguments arguments = {0};
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        const int row = sp_parameter_row(name);
        if (row < 0)
            return PyErr_Format(PyExc_TypeError, "a call has no parameter %R", name);
        arguments.values[row] = value;
    }
    return (PyObject *)sp_read_call(&arguments);
}

static PyObject *add(sp_call *self, PyObject *array, sp_role role) {
    sp_operand *operand = sp_call_add(self, array, role);
    return operand && sp_call_settle(self) ? Py_NewRef((PyObject *)operand) : NULL;
}

static PyObject *add_input(sp_call *self, PyObject *array) {
    return add(self, array, SP_INPUT);
}

static PyObject *add_output(sp_call *self, PyObject *array) {
    return add(self, array, SP_OUTPUT);
}

static PyObject *stream_on(sp_call *self, PyObject *device) {
    int64_t number;
    if (!sp_take_int(Py_NewRef(device), &number) || !sp_call_choose_stream(self, (int)number))
        return NULL;
    return Py_NewRef(self->stream ? self->stream : Py_None);
}

static PyObject *get_operands(sp_call *self, void *role) {
    PyObject *operands = PyList_New(0);
    for (size_t i = 0; operands && i < self->count; i++)
        if (self->uses[i].role == (uintptr_t)role &&
            PyList_Append(operands, (PyObject *)self->uses[i].operand) != 0)
            Py_CLEAR(operands);
    return operands;
}

static PyObject *get_arrays(sp_call *self, void *role) {
    PyObject *arrays = PyList_New(0);
    for (size_t i = 0; arrays && i < self->count; i++)
        if (self->uses[i].role == (uintptr_t)role && PyList_Append(arrays, self->uses[i].array) != 0)
            Py_CLEAR(arrays);
    return arrays;
}

static PyObject *get_other_arrays(sp_call *self, void *unused) {
    (void)unused;
    PyObject *arrays = PyDict_New();
    for (const sp_use *use = self->uses; arrays && use < self->uses + self->count; use++)
        if (use->role > SP_OUTPUT && PyDict_SetItemString(arrays, sp_role_name(use->role), use->array) != 0)
            Py_CLEAR(arrays);
    return arrays;
}

static PyObject *get_is_plain(sp_call *self, void *unused) {
    (void)unused;
    const sp_options *options = self->options;
    return PyBool_FromLong(self->count == 2 && self->has_new_outputs && !self->request &&
                           self->uses[0].operand->requires_grad && !options->reduce.h_init &&
                           !(options->reduce.flags & STREAMPOL_REDUCE_SKIP_NAN));
}

static PyObject *get_rule(sp_call *self, void *unused) {
    (void)unused;
    static const char *const names[] = {[SP_RULE_NONE] = "none",
                                        [SP_RULE_ARGUMENT] = "argument",
                                        [SP_RULE_LIBRARY] = "library",
                                        [SP_RULE_CURRENT] = "current"};
    return PyUnicode_FromString(names[self->rule]);
}

bool sp_add_call_type(PyObject *module) {
    static PyMethodDef methods[] = {
        {"add_input", (PyCFunction)add_input, METH_O, NULL},
        {"add_output", (PyCFunction)add_output, METH_O, NULL},
        {"describe_outputs", (PyCFunction)sp_call_describe_outputs, METH_NOARGS, NULL},
        {"lasting_stream", (PyCFunction)sp_call_lasting_stream, METH_NOARGS, NULL},
        {"launch", (PyCFunction)sp_call_launch, METH_O, NULL},
        {"run", (PyCFunction)sp_call_run, METH_O, NULL},
        {"run_into_new", (PyCFunction)sp_call_run_into_new, METH_NOARGS, NULL},
        {"stream_on", (PyCFunction)stream_on, METH_O, NULL},
        {0}};
    static PyMemberDef members[] = {
        {"device", T_INT, offsetof(sp_call, device), READONLY, NULL},
        {"has_new_outputs", T_BOOL, offsetof(sp_call, has_new_outputs), READONLY, NULL},
        {"options", T_OBJECT, offsetof(sp_call, options), READONLY, NULL},
        {"request", T_OBJECT, offsetof(sp_call, request), READONLY, NULL},
        {"stream", T_OBJECT, offsetof(sp_call, stream), READONLY, NULL},
        {0}};
    static PyGetSetDef properties[] = {
        {.name = "rule", .get = (getter)get_rule},
        {.name = "is_plain", .get = (getter)get_is_plain},
        {.name = "inputs", .get = (getter)get_operands, .closure = (void *)SP_INPUT},
        {.name = "outputs", .get = (getter)get_operands, .closure = (void *)SP_OUTPUT},
        {.name = "given_inputs", .get = (getter)get_arrays, .closure = (void *)SP_INPUT},
        {.name = "given_outputs", .get = (getter)get_arrays, .closure = (void *)SP_OUTPUT},
        {.name = "given_operands", .get = (getter)get_other_arrays},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)create}, {Py_tp_dealloc, (void *)sp_call_destroy},
                                  {Py_tp_methods, methods},    {Py_tp_members, members},
                                  {Py_tp_getset, properties},  {0}};
    static PyType_Spec spec = {"streampol._native.Call", sizeof(sp_call), 0, Py_TPFLAGS_DEFAULT, slots};
    sp_call_type = sp_add_type(module, &spec);
    return sp_call_type != NULL;
}
