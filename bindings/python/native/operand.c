#include "operand.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

PyTypeObject *sp_operand_type;

sp_operand *sp_operand_new(PyObject *owner, Py_ssize_t ndim) {
    sp_operand *operand = (sp_operand *)PyType_GenericAlloc(sp_operand_type, 2 * ndim);
    if (operand) {
        operand->owner = Py_NewRef(owner);
        operand->device = sp_device_of(SP_HOST);
        operand->ndim = (int32_t)ndim;
    }
    return operand;
}

PyObject *sp_operand_finish(sp_operand *operand, bool is_read) {
    if (is_read)
        return (PyObject *)operand;
    Py_XDECREF((PyObject *)operand);
    return NULL;
}

static void pack_strides(sp_operand *operand) {
    uint64_t packed = 1; /* the library refuses a shape that overflows it */
    for (int axis = operand->ndim - 1; axis >= 0; axis--) {
        operand->numbers[operand->ndim + axis] = (int64_t)packed;
        packed *= (uint64_t)operand->numbers[axis];
    }
}

sp_operand *sp_operand_from_view(PyObject *owner, const streampol_array *view) {
    sp_operand *operand = sp_operand_new(owner, view->ndim);
    if (!operand)
        return NULL;
    operand->data = (void *)((uintptr_t)view->data + view->byte_offset);
    operand->device = view->device;
    operand->type = view->dtype;
    for (int axis = 0; axis < view->ndim; axis++) {
        operand->numbers[axis] = view->shape[axis];
        operand->numbers[view->ndim + axis] = view->strides ? view->strides[axis] : 0;
    }
    if (!view->strides)
        pack_strides(operand);
    return operand;
}

static bool read_tuple(PyObject *tuple, int64_t *numbers) {
    for (Py_ssize_t i = 0, count = PyTuple_Size(tuple); i < count; i++) {
        int overflow;
        numbers[i] = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(tuple, i), &overflow);
        if (overflow > 0) { /* a negative stride may come as an unsigned one */
            numbers[i] = (int64_t)PyLong_AsUnsignedLongLong(PyTuple_GetItem(tuple, i));
            overflow = PyErr_Occurred() != NULL;
        }
        if (overflow)
            return SP_RAISE(ValueError, "the shape or strides %R do not fit in 64 bits", tuple);
        if (numbers[i] == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

static bool read_strides(sp_operand *operand, PyObject *shape, PyObject *strides) {
    if (strides == Py_None || sp_operand_count_few(operand) == 0) {
        pack_strides(operand);
        return true;
    }
    if (PyTuple_Size(strides) != operand->ndim)
        return SP_RAISE(ValueError, "the strides %R do not match the shape %R", strides, shape);
    return read_tuple(strides, operand->numbers + operand->ndim) && sp_operand_divide_strides(operand);
}

sp_operand *sp_operand_from_tuples(PyObject *owner, PyObject *shape, PyObject *strides, PyObject *dtype) {
    const Py_ssize_t ndim = PyTuple_Size(shape);
    sp_operand *operand = ndim < 0 ? NULL : sp_operand_new(owner, ndim);
    return (sp_operand *)sp_operand_finish(
        operand, operand && sp_operand_take_dtype(operand, Py_NewRef(dtype)) &&
                     read_tuple(shape, operand->numbers) && read_strides(operand, shape, strides));
}

streampol_dtype sp_dtype_fields(PyObject *dtype) {
    enum { CODE = 1, BITS, LANES };
    return (streampol_dtype){(uint8_t)PyLong_AsLong(PyTuple_GetItem(dtype, CODE)),
                             (uint8_t)PyLong_AsLong(PyTuple_GetItem(dtype, BITS)),
                             (uint16_t)PyLong_AsLong(PyTuple_GetItem(dtype, LANES))};
}

PyObject *sp_dtype_object(streampol_dtype type, PyObject *known) {
    const streampol_dtype its = known ? sp_dtype_fields(known) : type;
    if (known && memcmp(&its, &type, sizeof type) == 0)
        return Py_NewRef(known);
    PyObject *fields = PyLong_FromLong((long)type.lanes << 16 | type.bits << 8 | type.code);
    PyObject *dtype = fields ? sp_look_up(sp_hooks.dtypes, fields) : NULL;
    Py_XDECREF(fields);
    return dtype;
}

bool sp_operand_take_dtype(sp_operand *operand, PyObject *dtype) {
    operand->dtype = dtype;
    if (dtype)
        operand->type = sp_dtype_fields(dtype);
    return dtype != NULL;
}

int sp_operand_count_few(const sp_operand *operand) {
    int count = 1;
    for (int axis = 0; axis < operand->ndim && count > 0; axis++)
        if (operand->numbers[axis] != 1)
            count = operand->numbers[axis] == 0 ? 0 : 2;
    return count;
}

/* A division takes as long as all the rest of reading an array. */
static int64_t divide(int64_t bytes, int64_t size) {
    return size & (size - 1) ? bytes / size : bytes >> __builtin_ctzll((uint64_t)size);
}

bool sp_operand_divide_strides(sp_operand *operand) {
    const int64_t size = (int64_t)sp_item_size(operand->type);
    int64_t *strides = operand->numbers + operand->ndim;
    for (int axis = 0; axis < operand->ndim; axis++) {
        const int64_t items = divide(strides[axis], size);
        if (items * size != strides[axis] && operand->numbers[axis] > 1 && sp_operand_count_few(operand) > 0)
            return SP_RAISE(ValueError,
                            "the strides are not multiples of the item size, %lld bytes, so the items are "
                            "misaligned; pass a copy",
                            (long long)size);
        strides[axis] = items;
    }
    return true;
}

PyObject *sp_tuple_of(const int64_t *numbers, int count, int64_t factor) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        /* Modulo 2^64: some CuPy versions export a negative stride as a huge one, which is right in bytes. */
        PyObject *number = PyLong_FromLongLong((int64_t)((uint64_t)numbers[i] * (uint64_t)factor));
        if (!sp_put(tuple, i, number))
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)type;
    (void)keywords;
    unsigned long long address, stream = 0;
    PyObject *shape, *strides, *dtype, *owner = Py_None;
    int device;
    if (!PyArg_ParseTuple(arguments, "KOOOi|OK", &address, &shape, &strides, &dtype, &device, &owner,
                          &stream))
        return NULL;
    sp_operand *operand = sp_operand_from_tuples(owner, shape, strides, dtype);
    if (operand) {
        operand->data = (void *)address;
        operand->device = sp_device_of(device);
        operand->stream = (void *)stream;
    }
    return (PyObject *)operand;
}

void sp_release_export(void (*deleter)(void *), void *exported) {
    if (!deleter)
        return;
    const sp_exception pending = sp_exception_take();
    deleter(exported);
    sp_exception_restore(pending);
}

static void destroy(sp_operand *self) {
    sp_release_export(self->deleter, self->exported);
    Py_DECREF(self->owner);
    Py_XDECREF(self->dtype);
    sp_free((PyObject *)self);
}

static PyObject *get_shape(sp_operand *self, void *unused) {
    (void)unused;
    return sp_tuple_of(self->numbers, self->ndim, 1);
}

static PyObject *get_strides(sp_operand *self, void *unused) {
    (void)unused;
    return sp_tuple_of(self->numbers + self->ndim, self->ndim, (int64_t)sp_item_size(self->type));
}

static PyObject *get_dtype(sp_operand *self, void *unused) {
    (void)unused;
    return sp_dtype_object(self->type, self->dtype);
}

static PyObject *get_device(sp_operand *self, void *unused) {
    (void)unused;
    return PyLong_FromLong(sp_number_of(self->device));
}

bool sp_add_operand_type(PyObject *module) {
    static PyMemberDef members[] = {
        {"address", T_ULONG, offsetof(sp_operand, data), READONLY, NULL},
        {"is_current", T_BOOL, offsetof(sp_operand, is_current), READONLY, NULL},
        {"owner", T_OBJECT, offsetof(sp_operand, owner), READONLY, NULL},
        {"requires_grad", T_BOOL, offsetof(sp_operand, requires_grad), READONLY, NULL},
        {"stream", T_ULONG, offsetof(sp_operand, stream), READONLY, NULL},
        {0}};
    static PyGetSetDef properties[] = {{.name = "device", .get = (getter)get_device},
                                       {.name = "dtype", .get = (getter)get_dtype},
                                       {.name = "shape", .get = (getter)get_shape},
                                       {.name = "strides", .get = (getter)get_strides},
                                       {0}};
    static PyType_Slot slots[] = {{Py_tp_new, (void *)create},
                                  {Py_tp_dealloc, (void *)destroy},
                                  {Py_tp_members, members},
                                  {Py_tp_getset, properties},
                                  {0}};
    static PyType_Spec spec = {"streampol._native.Operand", sizeof(sp_operand), sizeof(int64_t),
                               Py_TPFLAGS_DEFAULT, slots};
    sp_operand_type = sp_add_type(module, &spec);
    return sp_operand_type != NULL;
}
