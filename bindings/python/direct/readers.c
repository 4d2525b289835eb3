#include "readers.h"

#include <string.h>

/* The start of PyArrayObject, which is part of the ABI of NumPy 1 and 2. */
typedef struct numpy_array {
    PyObject base;
    void *data;
    int ndim;
    const Py_ssize_t *shape;
    const Py_ssize_t *strides;
    PyObject *owner;
    PyObject *dtype;
    int flags;
} numpy_array;

/* DLPack's DLPackExchangeAPI. */
typedef struct dlpack_exchange {
    uint32_t major;
    uint32_t minor;
    void *previous;
    void (*unused[3])(void);
    int (*borrow)(void *array, streampol_array *view); /* the view is valid until Python runs again */
} dlpack_exchange;

enum { NUMPY_WRITEABLE = 0x400, DLPACK_MAJOR = 1, MOST_READERS = 8, OFFSET_BITS = 44 };

typedef struct reader {
    PyObject *type;
    bool (*read)(const struct reader *self, PyObject *array, bool writable, sp_record *record);
    PyObject *dtypes;
    PyObject *current_handle;
    /* PyTorch's alone */
    const dlpack_exchange *exchange;
    const PyMethodDef *is_neg;
    const PyGetSetDef *requires_grad;
} reader;

/* They only grow, under the GIL, and their references last as long as the process. */
static reader readers[MOST_READERS];
static int num_readers;

static bool read_dtype(const reader *self, PyObject *dtype, sp_record *record) {
    int64_t packed;
    if (!sp_look_up(self->dtypes, dtype, &packed))
        return false;
    record->dtype = (streampol_dtype){(uint8_t)(packed >> 8), (uint8_t)packed, 1};
    return true;
}

static bool read_dtype_of(const reader *self, PyObject *array, sp_record *record) {
    PyObject *dtype = PyObject_GetAttr(array, sp_names.dtype);
    const bool is_read = dtype && read_dtype(self, dtype, record);
    Py_XDECREF(dtype);
    return is_read;
}

static bool convert_byte_strides(sp_record *record) {
    const int64_t size = record->dtype.bits / 8;
    int64_t *strides = record->numbers + record->ndim;
    for (int axis = 0; axis < record->ndim; axis++) {
        if (strides[axis] & (size - 1))
            return false;
        strides[axis] >>= __builtin_ctzll((uint64_t)size);
    }
    return true;
}

static bool read_numpy(const reader *self, PyObject *object, bool writable, sp_record *record) {
    const numpy_array *array = (const numpy_array *)object;
    /* The type comes first: on a miss Python code runs, and with it other threads. */
    PyObject *dtype = Py_NewRef(array->dtype);
    const bool has_dtype = read_dtype(self, dtype, record) && dtype == array->dtype;
    Py_DECREF(dtype);
    if (!has_dtype || array->ndim > STREAMPOL_MAX_DIMS || (writable && !(array->flags & NUMPY_WRITEABLE)))
        return false;
    record->data = array->data;
    record->device = (streampol_device){STREAMPOL_DEVICE_CPU, 0};
    record->ndim = array->ndim;
    for (int axis = 0; axis < array->ndim; axis++) {
        record->numbers[axis] = array->shape[axis];
        record->numbers[array->ndim + axis] = array->strides[axis];
    }
    return convert_byte_strides(record);
}

/* The length of the tuple `array.name`, or -1. */
static int read_tuple(PyObject *array, PyObject *name, int64_t *numbers) {
    PyObject *tuple = PyObject_GetAttr(array, name);
    const Py_ssize_t length = tuple ? PyTuple_Size(tuple) : -1;
    bool is_read = length >= 0 && length <= STREAMPOL_MAX_DIMS;
    for (Py_ssize_t i = 0; is_read && i < length; i++)
        is_read = sp_read_int(PyTuple_GetItem(tuple, i), &numbers[i]);
    Py_XDECREF(tuple);
    return is_read ? (int)length : -1;
}

static bool read_cupy(const reader *self, PyObject *array, bool writable, sp_record *record) {
    (void)writable;
    int64_t address;
    int64_t gpu;
    PyObject *memory = PyObject_GetAttr(array, sp_names.data);
    const bool is_placed = memory && sp_read_int_attribute(memory, sp_names.ptr, &address) &&
                           sp_read_int_attribute(memory, sp_names.device_id, &gpu) && gpu >= 0;
    Py_XDECREF(memory);
    if (!is_placed || !read_dtype_of(self, array, record))
        return false;
    record->data = (void *)address;
    record->device = (streampol_device){STREAMPOL_DEVICE_CUDA, (int32_t)gpu};
    record->ndim = read_tuple(array, sp_names.shape, record->numbers);
    return record->ndim >= 0 &&
           read_tuple(array, sp_names.strides, record->numbers + record->ndim) == record->ndim &&
           convert_byte_strides(record);
}

static bool answers_no(PyObject *array, PyObject *method) {
    return sp_turns_out(PyObject_CallMethodObjArgs(array, method, NULL), Py_False);
}

/* Once a storage is freed, as FSDP does by resizing it to 0, a view's address is its offset alone.
 * No offset comes near the address of a mapping, so most tensors need not be asked. */
static bool has_storage(PyObject *array, const sp_record *record) {
    const uint64_t address = (uintptr_t)record->data;
    if (address >> OFFSET_BITS)
        return true;
    int64_t offset;
    return sp_take_int(PyObject_CallMethodObjArgs(array, sp_names.storage_offset, NULL), &offset) &&
           address != (uint64_t)offset * (record->dtype.bits / 8);
}

/* DLPack calls PyTorch's narrowest integers bytes, and has types that the library has not. */
static bool is_beyond_doubt(streampol_dtype dtype) {
    if (dtype.code == STREAMPOL_DTYPE_COMPLEX)
        return dtype.bits >= 64 && dtype.lanes == 1;
    return dtype.bits > 8 && dtype.lanes == 1;
}

static bool read_torch(const reader *self, PyObject *array, bool writable, sp_record *record) {
    (void)writable;
    streampol_array view;
    if (self->exchange->borrow(array, &view) != 0 || !view.data || view.ndim > STREAMPOL_MAX_DIMS ||
        (view.ndim > 0 && !view.strides))
        return false;
    record->data = (char *)view.data + view.byte_offset;
    record->device = view.device;
    record->dtype = view.dtype;
    record->ndim = view.ndim;
    for (int axis = 0; axis < view.ndim; axis++) {
        record->numbers[axis] = view.shape[axis];
        record->numbers[view.ndim + axis] = view.strides[axis];
    }
    /* DLPack has no words for a lazy negation or conjugation. */
    return (view.device.device_type == STREAMPOL_DEVICE_CPU ||
            view.device.device_type == STREAMPOL_DEVICE_CUDA) &&
           (is_beyond_doubt(view.dtype) || read_dtype_of(self, array, record)) &&
           sp_turns_out(self->is_neg->ml_meth(array, NULL), Py_False) &&
           (view.dtype.code != STREAMPOL_DTYPE_COMPLEX || answers_no(array, sp_names.is_conj)) &&
           has_storage(array, record);
}

static bool read_tracking(const reader *self, PyObject *array, sp_tracking *tracking) {
    *tracking = SP_NO_TENSOR;
    if (!self->requires_grad)
        return true;
    PyObject *answer = self->requires_grad->get(array, self->requires_grad->closure);
    *tracking = sp_turns_out(answer, Py_False) ? SP_TENSOR : SP_TENSOR_THAT_REQUIRES_GRAD;
    return answer != NULL;
}

PyObject *sp_read_array(PyObject *array, bool writable, sp_record *record, sp_tracking *tracking) {
    for (const reader *each = readers; each < readers + num_readers; each++) {
        if (each->type != (PyObject *)Py_TYPE(array))
            continue;
        /* An array without memory may not say which GPU it is on. */
        const bool is_read =
            each->read(each, array, writable, record) && record->data && read_tracking(each, array, tracking);
        return is_read ? each->current_handle : NULL;
    }
    return NULL;
}

/* Calling the C functions behind these two attributes costs a fraction of looking them up on each tensor. */
static bool find_tensor_functions(reader *self) {
    for (PyTypeObject *type = (PyTypeObject *)self->type; type; type = PyType_GetSlot(type, Py_tp_base)) {
        for (const PyMethodDef *each = PyType_GetSlot(type, Py_tp_methods); each && each->ml_name; each++)
            if (strcmp(each->ml_name, "is_neg") == 0 && each->ml_flags == METH_NOARGS)
                self->is_neg = each;
        for (const PyGetSetDef *each = PyType_GetSlot(type, Py_tp_getset); each && each->name; each++)
            if (strcmp(each->name, "requires_grad") == 0 && each->get)
                self->requires_grad = each;
    }
    return self->is_neg && self->requires_grad;
}

static const dlpack_exchange *find_exchange(PyObject *type) {
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const dlpack_exchange *exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->previous;
    return exchange && exchange->borrow ? exchange : NULL;
}

PyObject *sp_add_reader(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *library;
    reader added = {.current_handle = Py_None};
    if (!PyArg_ParseTuple(arguments, "sO!O!|O", &library, &PyType_Type, &added.type, &PyDict_Type,
                          &added.dtypes, &added.current_handle))
        return NULL;
    if (strcmp(library, "torch") == 0) {
        added.exchange = find_exchange(added.type);
        added.read = added.exchange && find_tensor_functions(&added) ? read_torch : NULL;
    } else if (strcmp(library, "cupy") == 0) {
        added.read = read_cupy;
    } else if (strcmp(library, "numpy") == 0) {
        added.read = read_numpy;
    }
    if (added.read && num_readers < MOST_READERS) {
        Py_INCREF(added.type);
        Py_INCREF(added.dtypes);
        Py_INCREF(added.current_handle);
        readers[num_readers++] = added;
    }
    return Py_NewRef(Py_None);
}
