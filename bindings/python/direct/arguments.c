#include "arguments.h"

#include <string.h>

#include "autograd.h"
#include "readers.h"

static bool read_op(PyObject *op, PyObject *op_codes, sp_arguments *arguments) {
    int64_t code;
    if (!PyUnicode_Check(op) || arguments->num_ops == STREAMPOL_MAX_OPS || !sp_look_up(op_codes, op, &code))
        return false;
    arguments->ops[arguments->num_ops++] = (streampol_op)code;
    return true;
}

static bool read_ops(PyObject *op, PyObject *op_codes, sp_arguments *arguments) {
    arguments->num_ops = 0;
    arguments->several = PyTuple_CheckExact(op);
    if (!arguments->several)
        return read_op(op, op_codes, arguments);
    for (Py_ssize_t i = 0; i < PyTuple_Size(op); i++)
        if (!read_op(PyTuple_GetItem(op, i), op_codes, arguments))
            return false;
    return true;
}

static bool read_axis(PyObject *axis, sp_arguments *arguments) {
    int64_t number;
    if (arguments->options.num_axes == STREAMPOL_MAX_DIMS || !sp_read_int(axis, &number) ||
        number != (int32_t)number)
        return false;
    arguments->axes[arguments->options.num_axes++] = (int32_t)number;
    return true;
}

static bool read_axes(PyObject *axis, sp_arguments *arguments) {
    arguments->options.axes = arguments->axes;
    if (!PyTuple_CheckExact(axis))
        return read_axis(axis, arguments);
    for (Py_ssize_t i = 0; i < PyTuple_Size(axis); i++)
        if (!read_axis(PyTuple_GetItem(axis, i), arguments))
            return false;
    return true;
}

static bool read_h_init(PyObject *h_init, sp_arguments *arguments) {
    streampol_array *item = &arguments->h_init;
    *item = (streampol_array){.data = &arguments->initial,
                              .device = {STREAMPOL_DEVICE_CPU, 0},
                              .dtype = {STREAMPOL_DTYPE_INT, 64, 1}};
    arguments->options.h_init = item;
    if (PyFloat_CheckExact(h_init)) {
        item->dtype.code = STREAMPOL_DTYPE_FLOAT;
        arguments->initial.real = PyFloat_AsDouble(h_init);
        return true;
    }
    if (sp_read_int(h_init, &arguments->initial.integer))
        return true;

    _Alignas(sp_record) char room[SP_RECORD_BYTES(STREAMPOL_MAX_DIMS)];
    sp_record *record = (sp_record *)room;
    sp_tracking tracking;
    if (!sp_read_array(h_init, false, record, &tracking) ||
        record->device.device_type != STREAMPOL_DEVICE_CPU ||
        record->dtype.bits > 8 * sizeof arguments->initial)
        return false;
    if ((tracking != SP_NO_TENSOR && !sp_is_untraced()) ||
        (tracking == SP_TENSOR_THAT_REQUIRES_GRAD && !sp_grad_mode_is_off()))
        return false;
    for (int axis = 0; axis < record->ndim; axis++)
        if (record->numbers[axis] != 1)
            return false;
    item->dtype = record->dtype;
    memcpy(&arguments->initial, record->data, record->dtype.bits / 8);
    return true;
}

static bool read_flag(const PyObject *value, streampol_reduce_flag flag, sp_arguments *arguments) {
    if (value == Py_True)
        arguments->options.flags |= flag;
    return value == Py_True || value == Py_False;
}

static bool read_ddof(PyObject *ddof, sp_arguments *arguments) {
    int64_t whole;
    if (PyFloat_CheckExact(ddof))
        arguments->options.ddof = PyFloat_AsDouble(ddof);
    else if (sp_read_int(ddof, &whole))
        arguments->options.ddof = (double)whole;
    else
        return false;
    return true;
}

/* Python interns the keywords that it compiles, so their addresses tell them apart. */
static bool read_option(const PyObject *keyword, PyObject *value, sp_arguments *arguments) {
    const bool is_none = value == Py_None;
    if (keyword == sp_names.axis)
        return is_none || read_axes(value, arguments);
    if (keyword == sp_names.h_init)
        return is_none || read_h_init(value, arguments);
    if (keyword == sp_names.exact)
        return read_flag(value, STREAMPOL_REDUCE_EXACT, arguments);
    if (keyword == sp_names.skip_nan)
        return read_flag(value, STREAMPOL_REDUCE_SKIP_NAN, arguments);
    if (keyword == sp_names.ddof)
        return read_ddof(value, arguments);
    if (keyword == sp_names.num_items) {
        arguments->options.num_items = is_none ? NULL : &arguments->num_items;
        return is_none || sp_read_int(value, &arguments->num_items);
    }
    if (keyword == sp_names.stream)
        arguments->stream = value;
    else if (keyword == sp_names.offsets)
        arguments->offsets = is_none ? NULL : value;
    else if (keyword == sp_names.keys)
        arguments->keys = is_none ? NULL : value;
    else
        return false;
    return true;
}

bool sp_arguments_read(PyObject *const *values, Py_ssize_t positional, PyObject *keywords, PyObject *op_codes,
                       sp_arguments *arguments) {
    if (positional < 2 || positional > 3)
        return false;
    PyObject *op = positional == 3 ? values[2] : NULL;
    arguments->d_in = values[0];
    arguments->d_out = values[1];
    arguments->offsets = arguments->keys = NULL;
    arguments->stream = Py_None;
    arguments->options = (streampol_reduce_options){.size = sizeof arguments->options};
    const Py_ssize_t named = keywords ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t i = 0; i < named; i++) {
        const PyObject *keyword = PyTuple_GetItem(keywords, i);
        if (keyword == sp_names.op && !op)
            op = values[positional + i];
        else if (!read_option(keyword, values[positional + i], arguments))
            return false;
    }
    if (op)
        return read_ops(op, op_codes, arguments);
    arguments->several = false;
    arguments->num_ops = 1;
    arguments->ops[0] = STREAMPOL_OP_SUM;
    return true;
}
