#include "h_init.h"

#include <string.h>

static bool keep(sp_options *options, streampol_dtype type, const void *item) {
    options->h_init =
        (streampol_array){.data = options->h_init_item, .device = sp_device_of(SP_HOST), .dtype = type};
    options->reduce.h_init = &options->h_init;
    memcpy(options->h_init_item, item, sp_item_size(type));
    return true;
}

#define KEEP(options, code, value) \
    keep(options, (streampol_dtype){STREAMPOL_DTYPE_##code, 8 * sizeof(value), 1}, &(value))

/* An integer of more than 64 bits goes as a float. */
static bool read_wide_integer(PyObject *h_init, sp_options *options) {
    const double real = PyLong_AsDouble(h_init);
    if (PyErr_Occurred())
        return SP_RAISE(ValueError, "h_init does not fit in a float64");
    PyObject *rounded = PyFloat_FromDouble(real);
    const int is_same = rounded ? PyObject_RichCompareBool(rounded, h_init, Py_EQ) : -1;
    Py_XDECREF(rounded);
    if (is_same == 0 && options->reduce.flags & STREAMPOL_REDUCE_EXACT)
        return SP_RAISE(ValueError,
                        "h_init fits neither 64 bits nor a float64, so it cannot join an exact sum");
    options->h_init_is_wide = true;
    return is_same >= 0 && KEEP(options, FLOAT, real);
}

static bool read_integer(PyObject *h_init, sp_options *options) {
    int overflow;
    const int64_t with_sign = PyLong_AsLongLongAndOverflow(h_init, &overflow);
    if (!overflow)
        return KEEP(options, INT, with_sign);
    const uint64_t without_sign = PyLong_AsUnsignedLongLong(h_init);
    if (!PyErr_Occurred())
        return KEEP(options, UINT, without_sign);
    PyErr_Clear();
    return read_wide_integer(h_init, options);
}

static bool copy_item(const sp_operand *operand, sp_options *options) {
    if (sp_operand_is_on_gpu(operand))
        return SP_RAISE(ValueError, "h_init must be on the host, not on cuda:%d", operand->device.device_id);
    if (sp_operand_count_few(operand) != 1)
        return SP_RAISE(ValueError, "h_init must have one item, not %s",
                        sp_operand_count_few(operand) ? "several" : "none");
    if (!operand->data)
        return SP_RAISE(ValueError, "h_init has an item but its data pointer is NULL");
    keep(options, operand->type, operand->data);
    if (!operand->requires_grad)
        return true;
    options->h_init_with_grad = SP_CALL(sp_hooks.torch_copy_with_grad, operand->owner);
    if (options->h_init_with_grad != Py_None)
        return options->h_init_with_grad != NULL;
    Py_CLEAR(options->h_init_with_grad);
    return true;
}

static bool read_array(PyObject *h_init, sp_call *call) {
    sp_operand *operand = sp_call_read(call, h_init, false);
    if (!operand && PyErr_ExceptionMatches(PyExc_TypeError)) {
        const sp_exception cause = sp_exception_take();
        PyErr_Format(PyExc_TypeError, "h_init must be a number or a host array of one item: %S", cause.value);
        sp_exception_restore(cause);
    }
    const bool is_read = operand && copy_item(operand, call->options);
    Py_XDECREF((PyObject *)operand);
    return is_read;
}

bool sp_read_h_init(PyObject *h_init, sp_call *call) {
    sp_options *options = call->options;
    if (PyBool_Check(h_init)) {
        const uint8_t truth = h_init == Py_True;
        return KEEP(options, BOOL, truth);
    }
    if (PyLong_Check(h_init))
        return read_integer(h_init, options);
    if (PyFloat_Check(h_init)) {
        const double real = PyFloat_AsDouble(h_init);
        return KEEP(options, FLOAT, real);
    }
    if (PyComplex_Check(h_init)) {
        const double parts[] = {PyComplex_RealAsDouble(h_init), PyComplex_ImagAsDouble(h_init)};
        return KEEP(options, COMPLEX, parts);
    }
    return read_array(h_init, call);
}
