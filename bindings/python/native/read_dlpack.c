#include "readers.h"

/* DLManagedTensor. */
typedef struct dlpack_legacy {
    streampol_array array;
    void *manager;
    void (*deleter)(void *self);
} dlpack_legacy;

/* DLManagedTensorVersioned. Only the fields up to `deleter` are common to all major versions. */
typedef struct dlpack_versioned {
    uint32_t major;
    uint32_t minor;
    void *manager;
    void (*deleter)(void *self);
    uint64_t flags;
    streampol_array array;
} dlpack_versioned;

enum { DLPACK_MAJOR = 1, DLPACK_READ_ONLY = 1, DLPACK_IS_COPIED = 2 };

static bool check_versioned(const dlpack_versioned *tensor, bool writable) {
    if (tensor->major != DLPACK_MAJOR)
        return SP_RAISE(TypeError, "DLPack version %u.%u is not supported", tensor->major, tensor->minor);
    if (writable && tensor->flags & DLPACK_READ_ONLY)
        return SP_RAISE(ValueError, SP_READ_ONLY);
    return !(writable && tensor->flags & DLPACK_IS_COPIED) ||
           SP_RAISE(ValueError, "the output array exports a copy of itself, so the result would be lost");
}

static sp_operand *read_view(const streampol_array *view, PyObject *array) {
    if (view->ndim < 0 || view->ndim > STREAMPOL_MAX_DIMS)
        return (sp_operand *)PyErr_Format(PyExc_ValueError, "an array may have 0 to %d dimensions, not %d",
                                          STREAMPOL_MAX_DIMS, view->ndim);
    if (view->ndim > 0 && !view->shape)
        return (sp_operand *)PyErr_Format(PyExc_ValueError, "the DLPack tensor has no shape");
    int64_t device;
    if (!sp_take_int(PyObject_CallFunction(sp_hooks.from_dlpack, "ii", view->device.device_type,
                                           view->device.device_id),
                     &device))
        return NULL;
    sp_operand *operand = sp_operand_from_view(array, view);
    if (operand)
        operand->device = sp_device_of((int)device);
    return (sp_operand *)sp_operand_finish(
        operand, operand && sp_operand_take_dtype(operand, sp_dtype_object(view->dtype, NULL)));
}

PyObject *sp_read_capsule(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *array;
    int writable;
    unsigned long long stream;
    if (!PyArg_ParseTuple(arguments, "OOpK", &capsule, &array, &writable, &stream))
        return NULL;
    const bool is_versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
    if (!is_versioned && !PyCapsule_IsValid(capsule, "dltensor"))
        return PyErr_Format(PyExc_TypeError, "__dlpack__ must give an unused DLPack capsule, not %R",
                            capsule);
    void *tensor = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    const dlpack_versioned *versioned = tensor;
    const dlpack_legacy *legacy = tensor;
    void (*deleter)(void *) = is_versioned ? versioned->deleter : legacy->deleter;
    (void)PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    sp_operand *operand = !is_versioned || check_versioned(versioned, writable)
                              ? read_view(is_versioned ? &versioned->array : &legacy->array, array)
                              : NULL;
    if (!operand) {
        sp_release_export(deleter, tensor);
        return NULL;
    }
    operand->exported = tensor;
    operand->deleter = deleter;
    operand->stream = (void *)stream;
    return (PyObject *)operand;
}
