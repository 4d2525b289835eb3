#include "numbers.h"

#include <string.h>

/* Where a number goes, and what reading it has found. */
typedef struct number {
    const char *name;
    streampol_array *array;
    char *item;
    size_t room;
    bool is_wide, is_rounded; /* an integer of more than 64 bits goes as a float */
    PyObject *with_grad;      /* NULL, or a copy of a tensor through which its gradient passes */
} number;

static bool keep(const number *to, streampol_dtype type, const void *item) {
    if (sp_item_size(type) > to->room)
        return SP_RAISE(TypeError, "%s must be a number, not a struct", to->name);
    *to->array = (streampol_array){.data = to->item, .device = sp_device_of(SP_HOST), .dtype = type};
    memcpy(to->item, item, sp_item_size(type));
    return true;
}

#define KEEP(to, code, value) \
    keep(to, (streampol_dtype){STREAMPOL_DTYPE_##code, 8 * sizeof(value), 1}, &(value))

static bool read_wide_integer(PyObject *value, number *to) {
    const double real = PyLong_AsDouble(value);
    if (PyErr_Occurred())
        return SP_RAISE(ValueError, "%s does not fit in a float64", to->name);
    PyObject *rounded = PyFloat_FromDouble(real);
    const int is_same = rounded ? PyObject_RichCompareBool(rounded, value, Py_EQ) : -1;
    Py_XDECREF(rounded);
    to->is_wide = true;
    to->is_rounded = is_same == 0;
    return is_same >= 0 && KEEP(to, FLOAT, real);
}

static bool read_integer(PyObject *value, number *to) {
    int overflow;
    const int64_t with_sign = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow)
        return KEEP(to, INT, with_sign);
    const uint64_t without_sign = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred())
        return KEEP(to, UINT, without_sign);
    PyErr_Clear();
    return read_wide_integer(value, to);
}

static bool copy_item(const sp_operand *operand, number *to) {
    if (sp_operand_is_on_gpu(operand))
        return SP_RAISE(ValueError, "%s must be on the host, not on cuda:%d", to->name,
                        operand->device.device_id);
    if (sp_operand_count_few(operand) != 1)
        return SP_RAISE(ValueError, "%s must have one item, not %s", to->name,
                        sp_operand_count_few(operand) ? "several" : "none");
    if (!operand->data)
        return SP_RAISE(ValueError, "%s has an item but its data pointer is NULL", to->name);
    if (!keep(to, operand->type, operand->data))
        return false;
    if (!operand->requires_grad)
        return true;
    to->with_grad = SP_CALL(sp_hooks.torch_copy_with_grad, operand->owner);
    if (to->with_grad != Py_None)
        return to->with_grad != NULL;
    Py_CLEAR(to->with_grad);
    return true;
}

static bool read_array(PyObject *value, sp_call *call, number *to) {
    sp_operand *operand = sp_call_read_numbers(call, value);
    if (!operand)
        return sp_name_type_error(to->name, " must be a number or a host array of one item");
    const bool is_read = copy_item(operand, to);
    Py_DECREF((PyObject *)operand);
    return is_read;
}

static bool read_number(PyObject *value, sp_call *call, number *to) {
    if (PyBool_Check(value)) {
        const uint8_t truth = value == Py_True;
        return KEEP(to, BOOL, truth);
    }
    if (PyLong_Check(value))
        return read_integer(value, to);
    if (PyFloat_Check(value)) {
        const double real = PyFloat_AsDouble(value);
        return KEEP(to, FLOAT, real);
    }
    if (PyComplex_Check(value)) {
        const double parts[] = {PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)};
        return KEEP(to, COMPLEX, parts);
    }
    return read_array(value, call, to);
}

bool sp_read_h_init(PyObject *h_init, sp_call *call) {
    sp_options *options = call->options;
    number to = {.name = "h_init",
                 .array = &options->h_init,
                 .item = options->h_init_item,
                 .room = sizeof options->h_init_item};
    if (!read_number(h_init, call, &to))
        return false;
    options->reduce.h_init = &options->h_init;
    options->h_init_is_wide = to.is_wide;
    options->h_init_with_grad = to.with_grad;
    return !(to.is_rounded && options->reduce.flags & STREAMPOL_REDUCE_EXACT) ||
           SP_RAISE(ValueError, "h_init fits neither 64 bits nor a float64, so it cannot join an exact sum");
}

static bool read_fill(PyObject *fill, sp_call *call, size_t op) {
    sp_fills *fills = call->options->fills;
    number to = {.name = "fill",
                 .array = &fills->arrays[op],
                 .item = fills->items[op],
                 .room = sizeof fills->items[op]};
    fills->pointers[op] = fill == Py_None ? NULL : to.array;
    if (fill != Py_None && !read_number(fill, call, &to))
        return false;
    return !sp_drop(to.with_grad) || SP_RAISE(ValueError, "fill requires grad, but gets none: detach() it");
}

bool sp_read_fills(PyObject *fill, sp_call *call) {
    sp_options *options = call->options;
    const bool has_several = options->several && sp_is_list(fill);
    if (has_several && (size_t)PySequence_Size(fill) != options->num_ops)
        return SP_RAISE(ValueError, "there are %zu ops, but fill has %zd values", options->num_ops,
                        PySequence_Size(fill));
    options->fills = PyMem_Malloc(sizeof *options->fills);
    if (!options->fills)
        return PyErr_NoMemory() != NULL;
    options->reduce.fills = options->fills->pointers;
    bool is_read = true;
    for (size_t op = 0; is_read && op < options->num_ops; op++) {
        PyObject *own = has_several ? PySequence_GetItem(fill, (Py_ssize_t)op) : Py_NewRef(fill);
        is_read = own && read_fill(own, call, op);
        Py_XDECREF(own);
    }
    return is_read;
}
