#include "quantiles.h"

#include <string.h>

static const char expected[] = "a number or a sequence of numbers";

/* Returns the room for the items, or NULL. */
static char *make_q(sp_options *options, int32_t ndim, int64_t length, streampol_dtype type) {
    options->q_length = length;
    options->q = (streampol_array){.data = PyMem_Calloc((size_t)length, sp_item_size(type)),
                                   .device = sp_device_of(SP_HOST),
                                   .ndim = ndim,
                                   .dtype = type,
                                   .shape = &options->q_length};
    options->reduce.q = &options->q;
    return options->q.data ? options->q.data : (char *)PyErr_NoMemory();
}

/* Integers stay integers, because the result's type depends on that. */
static bool copy_numbers(PyObject *tuple, int32_t ndim, sp_options *options) {
    const Py_ssize_t length = PyTuple_Size(tuple);
    void *items = make_q(options, ndim, length, (streampol_dtype){STREAMPOL_DTYPE_FLOAT, 64, 1});
    double *values = items;
    bool are_integers = length > 0;
    for (Py_ssize_t i = 0; items && i < length; i++) {
        PyObject *number = PyTuple_GetItem(tuple, i);
        if (sp_is_list(number))
            return SP_RAISE(ValueError, "q must have one dimension or none");
        values[i] = PyFloat_AsDouble(number);
        if (PyErr_Occurred()) {
            const bool is_huge = PyErr_ExceptionMatches(PyExc_OverflowError);
            PyErr_Clear();
            return is_huge ? SP_RAISE(ValueError, "q must be from 0 to 1")
                           : sp_wrong_type("q", expected, number);
        }
        are_integers &= PyLong_Check(number) && (values[i] == 0 || values[i] == 1);
    }
    for (Py_ssize_t i = 0; items && are_integers && i < length; i++) {
        memcpy(&values[i], &(int64_t){values[i] != 0}, sizeof *values);
        options->q.dtype.code = STREAMPOL_DTYPE_INT;
    }
    return items != NULL;
}

static bool copy_array(const sp_operand *q, sp_options *options) {
    if (sp_operand_is_on_gpu(q))
        return SP_RAISE(ValueError, "q must be on the host, not on cuda:%d", q->device.device_id);
    if (q->requires_grad)
        return SP_RAISE(ValueError, "q requires grad, but gets none: detach() it");
    if (q->ndim > 1)
        return SP_RAISE(ValueError, "q must have one dimension or none, not %d", q->ndim);
    const int64_t length = q->ndim > 0 ? q->numbers[0] : 1;
    const int64_t size = (int64_t)sp_item_size(q->type);
    if (length > 0 && !q->data)
        return SP_RAISE(ValueError, "q has items but its data pointer is NULL");
    char *items = make_q(options, q->ndim, length, q->type);
    for (int64_t i = 0; items && i < length; i++)
        memcpy(items + (i * size), (const char *)q->data + (i > 0 ? i * q->numbers[1] * size : 0),
               (size_t)size);
    return items != NULL;
}

bool sp_read_q(PyObject *q, sp_call *call) {
    const bool is_number = PyFloat_Check(q) || PyLong_Check(q);
    if (is_number || sp_is_list(q) || PyRange_Check(q)) {
        PyObject *tuple = is_number ? PyTuple_Pack(1, q) : PySequence_Tuple(q);
        const bool is_read = tuple && copy_numbers(tuple, !is_number, call->options);
        Py_XDECREF(tuple);
        return is_read;
    }
    if (q == Py_None || PyUnicode_Check(q))
        return sp_wrong_type("q", expected, q);
    sp_operand *operand = sp_call_read_numbers(call, q);
    if (!operand)
        return sp_name_type_error("q", " must be a number, a sequence of them or a host array");
    const bool is_read = copy_array(operand, call->options);
    Py_DECREF((PyObject *)operand);
    return is_read;
}

bool sp_read_method(PyObject *method, sp_call *call) {
    static const char *const names[] = {[STREAMPOL_QUANTILE_LINEAR] = "linear",
                                        [STREAMPOL_QUANTILE_LOWER] = "lower",
                                        [STREAMPOL_QUANTILE_HIGHER] = "higher",
                                        [STREAMPOL_QUANTILE_NEAREST] = "nearest",
                                        [STREAMPOL_QUANTILE_MIDPOINT] = "midpoint"};
    for (size_t i = 0; PyUnicode_Check(method) && i < sizeof names / sizeof *names; i++) {
        if (PyUnicode_CompareWithASCIIString(method, names[i]) == 0) {
            call->options->reduce.method = i;
            return true;
        }
    }
    return SP_RAISE(ValueError, "unknown method %R; the methods are linear, lower, higher, nearest, midpoint",
                    method);
}
