/* One array of one call, whichever library it came from. It is read afresh each time, so it is never stale.
 */
#ifndef STREAMPOL_PYTHON_NATIVE_OPERAND_H
#define STREAMPOL_PYTHON_NATIVE_OPERAND_H

#include "common.h"

typedef struct sp_operand {
    PyVarObject base;
    PyObject *owner; /* keeps the memory alive */
    PyObject *dtype; /* a DType, which may name a struct's fields; NULL if `type` says it all */
    void *exported;  /* NULL, or a DLPack tensor for `deleter` */
    void (*deleter)(void *exported);
    void *stream; /* as in streampol_operand */
    bool is_current, is_tensor, requires_grad;

    /* The place: from here on there is no padding, so that two can be compared as bytes. */
    void *data;
    streampol_device device; /* STREAMPOL_DEVICE_CPU or STREAMPOL_DEVICE_CUDA */
    int32_t ndim;
    streampol_dtype type;
    int64_t numbers[]; /* the shape, then the strides in items */
} sp_operand;

extern PyTypeObject *sp_operand_type;

bool sp_add_operand_type(PyObject *module);

/* All else is zero, but for the device, which is the host. */
sp_operand *sp_operand_new(PyObject *owner, Py_ssize_t ndim);

/* A copy of the place of `view`. */
sp_operand *sp_operand_from_view(PyObject *owner, const streampol_array *view);

/* `shape` and `strides` are tuples. The strides are in bytes, and None is C order. */
sp_operand *sp_operand_from_tuples(PyObject *owner, PyObject *shape, PyObject *strides, PyObject *dtype);

/* Calls a DLPack deleter, unless it is NULL. Leaves a pending exception as it is. */
void sp_release_export(void (*deleter)(void *), void *exported);

/* Returns `operand` if `is_read`, and else drops it. */
PyObject *sp_operand_finish(sp_operand *operand, bool is_read);

/* Takes over a new reference to a DType, which may be NULL. */
bool sp_operand_take_dtype(sp_operand *operand, PyObject *dtype);

/* For strides that were written in bytes. */
bool sp_operand_divide_strides(sp_operand *operand);

/* The DType for `type`: `known`, which may be NULL, if that is it. A new reference. */
PyObject *sp_dtype_object(streampol_dtype type, PyObject *known);

streampol_dtype sp_dtype_fields(PyObject *dtype);

PyObject *sp_tuple_of(const int64_t *numbers, int count, int64_t factor);

static inline size_t sp_item_size(streampol_dtype type) {
    return (size_t)(type.bits / 8) * type.lanes;
}

static inline size_t sp_operand_place_size(const sp_operand *operand) {
    return (size_t)((const char *)&operand->numbers[2 * (size_t)operand->ndim] -
                    (const char *)&operand->data);
}

static inline bool sp_operand_is_on_gpu(const sp_operand *operand) {
    return operand->device.device_type == STREAMPOL_DEVICE_CUDA;
}

/* 0, 1, or 2 for more. */
int sp_operand_count_few(const sp_operand *operand);

/* Valid while `operand` lives. */
static inline streampol_array sp_operand_view(const sp_operand *operand) {
    return (streampol_array){.data = operand->data,
                             .device = operand->device,
                             .ndim = operand->ndim,
                             .dtype = operand->type,
                             .shape = operand->numbers,
                             .strides = operand->numbers + operand->ndim};
}

#endif
