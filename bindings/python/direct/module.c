/* The module's functions, which _direct.pyi describes. */
#include <string.h>

#include "arguments.h"
#include "autograd.h"
#include "contents.h"
#include "operands.h"
#include "scopes.h"
#include "streams.h"
#include "uncompiled.h"

/* What the Python code has lent. The references last as long as the process. */
static struct {
    PyObject *op_codes, *general_reduce_into;
} lent;

/* None, or the exception for `status`. */
static PyObject *conclude(streampol_status status, const sp_operands *operands) {
    if (status == STREAMPOL_OK)
        return sp_operands_count_writes(operands) ? Py_NewRef(Py_None) : NULL;
    sp_raise(status);
    return NULL;
}

/* After declining: the Python code will meet an error again, but not a KeyboardInterrupt. */
static bool may_go_on(void) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

/* `inputs` and `outputs` are tuples, or NULL where the argument is one array. */
static bool read_operands(const sp_arguments *arguments, PyObject *inputs, PyObject *outputs,
                          sp_operands *operands) {
    if (arguments->several && (!outputs || (size_t)PyTuple_Size(outputs) != arguments->num_ops))
        return false;
    if (inputs &&
        (arguments->options.axes || arguments->options.num_items || arguments->offsets || arguments->keys))
        return false;
    return (inputs ? sp_operands_add_all(operands, inputs, PY_SSIZE_T_MAX)
                   : sp_operands_add(operands, arguments->d_in, false)) &&
           (!arguments->offsets || sp_operands_add(operands, arguments->offsets, false)) &&
           (!arguments->keys || sp_operands_add(operands, arguments->keys, false)) &&
           (outputs ? sp_operands_add_all(operands, outputs, 0)
                    : sp_operands_add(operands, arguments->d_out, true)) &&
           sp_operands_finish(operands);
}

static streampol_status launch(sp_arguments *arguments, const sp_operands *operands,
                               streampol_stream *stream) {
    size_t num_ins = operands->count - arguments->num_ops;
    const streampol_array *outs = operands->arrays + num_ins;
    if (arguments->keys)
        arguments->options.keys = &operands->arrays[--num_ins];
    if (arguments->offsets)
        arguments->options.offsets = &operands->arrays[--num_ins];
    /* Even a tiny host call may wait for a submitted function, which needs the GIL. */
    PyThreadState *thread = PyEval_SaveThread();
    const streampol_status status = streampol_reduce_many_into(
        operands->arrays, num_ins, outs, arguments->ops, arguments->num_ops, &arguments->options, stream);
    PyEval_RestoreThread(thread);
    return status;
}

static bool try_reduce(sp_arguments *arguments, PyObject **result) {
    sp_operands operands;
    sp_chosen_stream stream;
    sp_operands_init(&operands);
    PyObject *inputs = sp_items_of(arguments->d_in);
    PyObject *outputs = arguments->several ? sp_items_of(arguments->d_out) : NULL;
    const bool is_plain = read_operands(arguments, inputs, outputs, &operands) &&
                          sp_operands_need_no_graph(&operands) &&
                          sp_choose_stream(&operands, arguments->stream, &stream);
    if (is_plain) {
        *result = conclude(launch(arguments, &operands, stream.native), &operands);
        Py_XDECREF(stream.owner);
    }
    Py_XDECREF(inputs);
    Py_XDECREF(outputs);
    sp_operands_free(&operands);
    return is_plain;
}

/* The limited API of Python 3.10 cannot pass a vector call on. */
static PyObject *forward(PyObject *function, PyObject *const *values, Py_ssize_t positional,
                         PyObject *keywords) {
    PyObject *tuple = PyTuple_New(positional);
    PyObject *named = PyDict_New();
    bool is_packed = tuple && named;
    for (Py_ssize_t i = 0; is_packed && i < positional; i++)
        is_packed = PyTuple_SetItem(tuple, i, Py_NewRef(values[i])) == 0;
    for (Py_ssize_t i = 0; is_packed && keywords && i < PyTuple_Size(keywords); i++)
        is_packed = PyDict_SetItem(named, PyTuple_GetItem(keywords, i), values[positional + i]) == 0;
    PyObject *result = is_packed ? PyObject_Call(function, tuple, named) : NULL;
    Py_XDECREF(tuple);
    Py_XDECREF(named);
    return result;
}

static PyObject *reduce_into(PyObject *module, PyObject *const *values, Py_ssize_t positional,
                             PyObject *keywords) {
    (void)module;
    sp_arguments arguments;
    PyObject *result;
    if (sp_arguments_read(values, positional, keywords, lent.op_codes, &arguments) &&
        try_reduce(&arguments, &result))
        return result;
    return may_go_on() ? forward(lent.general_reduce_into, values, positional, keywords) : NULL;
}

static PyObject *snapshot(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *arrays;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &arrays))
        return NULL;
    sp_operands operands;
    sp_operands_init(&operands);
    PyObject *result = NULL;
    if (sp_operands_add_all(&operands, arrays, PY_SSIZE_T_MAX))
        result = PyBytes_FromStringAndSize(operands.records, (Py_ssize_t)operands.size);
    else if (may_go_on())
        result = PyBytes_FromStringAndSize("", 0);
    sp_operands_free(&operands);
    return result;
}

/* `planned` is a _Planned of _calls/plan.py. */
static bool try_plan(PyObject *planned, PyObject *request, PyObject **result) {
    enum { ADDRESS, SNAPSHOT, ARRAYS, FIRST_OUTPUT, STREAM, COUNT };
    int64_t address;
    int64_t first_output;
    char *records;
    Py_ssize_t size;
    if (PyTuple_Size(planned) < COUNT || !sp_read_int(PyTuple_GetItem(planned, ADDRESS), &address) ||
        !sp_read_int(PyTuple_GetItem(planned, FIRST_OUTPUT), &first_output) ||
        PyBytes_AsStringAndSize(PyTuple_GetItem(planned, SNAPSHOT), &records, &size) != 0)
        return false;

    PyObject *arrays = PyTuple_GetItem(planned, ARRAYS);
    sp_operands operands;
    sp_chosen_stream stream;
    sp_operands_init(&operands);
    const bool is_plain =
        size > 0 && sp_operands_add_all(&operands, arrays, first_output) && operands.size == (size_t)size &&
        memcmp(operands.records, records, operands.size) == 0 && sp_operands_need_no_graph(&operands) &&
        sp_choose_stream(&operands, request == Py_None ? PyTuple_GetItem(planned, STREAM) : request, &stream);
    if (is_plain) {
        PyThreadState *thread = PyEval_SaveThread();
        const streampol_status status = streampol_plan_run((const streampol_plan *)address, stream.native);
        PyEval_RestoreThread(thread);
        *result = conclude(status, &operands);
        Py_XDECREF(stream.owner);
    }
    sp_operands_free(&operands);
    return is_plain;
}

static PyObject *call_plan(PyObject *plan, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stream", NULL};
    PyObject *request = Py_None;
    const Py_ssize_t positional = PyTuple_Size(arguments);
    if (keywords || positional > 1) {
        if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:Plan", names, &request))
            return NULL;
    } else if (positional == 1) {
        request = PyTuple_GetItem(arguments, 0);
    }
    /* This reference keeps the plan alive while another thread replaces it. */
    PyObject *planned = PyObject_GetAttr(plan, sp_names._planned);
    PyObject *result = NULL;
    const bool has_run = planned && try_plan(planned, request, &result);
    Py_XDECREF(planned);
    if (has_run || !may_go_on())
        return result;
    return PyObject_CallMethodObjArgs(plan, sp_names._run, request, NULL);
}

static bool add_plan_type(PyObject *module) {
    static PyType_Slot slots[] = {{Py_tp_call, (void *)call_plan}, {0}};
    static PyType_Spec spec = {"streampol._direct.CallablePlan",
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .slots = slots};
    return sp_add_type(module, "CallablePlan", &spec);
}

static PyObject *make_reduce_into(PyObject *module, PyObject *arguments) {
    static PyMethodDef definition = {"reduce_into", (PyCFunction)(void (*)(void))reduce_into,
                                     METH_FASTCALL | METH_KEYWORDS, NULL};
    if (!PyArg_ParseTuple(arguments, "OsO!", &lent.general_reduce_into, &definition.ml_doc, &PyDict_Type,
                          &lent.op_codes))
        return NULL;
    Py_INCREF(arguments); /* keeps all that was lent alive */
    PyObject *package = PyUnicode_FromString("streampol");
    PyObject *function = package ? PyCFunction_NewEx(&definition, module, package) : NULL;
    Py_XDECREF(package);
    return function;
}

static PyMethodDef functions[] = {
    {"add_reader", sp_add_reader, METH_VARARGS, NULL},
    {"close_scope", sp_close_scope, METH_O, NULL},
    {"connect_autograd", sp_connect_autograd, METH_VARARGS, NULL},
    {"connect_streams", sp_connect_streams, METH_VARARGS, NULL},
    {"current_address", sp_current_address, METH_O, NULL},
    {"find_tracer", sp_find_tracer, METH_NOARGS, NULL},
    {"make_reduce_into", make_reduce_into, METH_VARARGS, NULL},
    {"open_scope", sp_open_scope, METH_O, NULL},
    {"scope_would_repeat", (PyCFunction)(void (*)(void))sp_scope_would_repeat, METH_FASTCALL, NULL},
    {"snapshot", snapshot, METH_VARARGS, NULL},
    {"walk", sp_walk, METH_VARARGS, NULL},
    {"mark_work", sp_mark_work, METH_O, NULL},
    {"wait_for_checks", sp_wait_for_checks, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__direct(void); // NOLINT(misc-use-internal-linkage): Python looks it up

PyMODINIT_FUNC PyInit__direct(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "streampol._direct", .m_size = -1,
                                 .m_methods = functions};
    PyObject *made = sp_intern_names() ? PyModule_Create(&module) : NULL;
    if (made && !(add_plan_type(made) && sp_add_uncompiled_type(made)))
        Py_CLEAR(made);
    return made;
}
