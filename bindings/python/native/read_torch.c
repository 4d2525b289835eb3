#include <string.h>

#include "readers.h"

/* DLPack's DLPackExchangeAPI. */
typedef struct dlpack_exchange {
    uint32_t major;
    uint32_t minor;
    const struct dlpack_exchange *previous;
    void (*unused[3])(void);
    int (*borrow)(void *array, streampol_array *view); /* the view is valid until Python runs again */
} dlpack_exchange;

enum { DLPACK_MAJOR = 1, NUM_TRACING_KEYS = 3, OFFSET_BITS = 44 };

/* PyTorch's own C functions, which cost a fraction of a call through Python. Each may be NULL. */
static struct {
    bool has_looked;
    int (*borrow)(void *array, streampol_array *view); /* from PyTorch 2.10 on */
    bool (*has_key)(uint16_t dispatch_key);
    uint16_t tracing_keys[NUM_TRACING_KEYS];
    PyCFunction is_neg;
    const PyGetSetDef *requires_grad;
} found;

static void find_functions(PyTypeObject *type) {
    found.has_looked = true;
    const dlpack_exchange *exchange = PyCapsule_GetPointer(sp_hooks.torch_exchange, "dlpack_exchange_api");
    PyErr_Clear();
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->previous;
    found.borrow = exchange ? exchange->borrow : NULL;
    found.has_key = (bool (*)(uint16_t))PyLong_AsVoidPtr(sp_hooks.torch_has_key);
    for (int i = 0; i < NUM_TRACING_KEYS; i++)
        found.tracing_keys[i] = (uint16_t)PyLong_AsLong(PyTuple_GetItem(sp_hooks.torch_tracing_keys, i));
    for (; type; type = PyType_GetSlot(type, Py_tp_base)) {
        for (const PyMethodDef *each = PyType_GetSlot(type, Py_tp_methods); each && each->ml_name; each++)
            if (strcmp(each->ml_name, "is_neg") == 0 && each->ml_flags == METH_NOARGS)
                found.is_neg = each->ml_meth;
        for (const PyGetSetDef *each = PyType_GetSlot(type, Py_tp_getset); each && each->name; each++)
            if (strcmp(each->name, "requires_grad") == 0 && each->get)
                found.requires_grad = each;
    }
}

static PyObject *ask_is_neg(PyObject *tensor) {
    return found.is_neg ? found.is_neg(tensor, NULL)
                        : PyObject_CallMethodObjArgs(tensor, sp_names.is_neg, NULL);
}

static PyObject *ask_requires_grad(PyObject *tensor) {
    return found.requires_grad ? found.requires_grad->get(tensor, found.requires_grad->closure)
                               : PyObject_GetAttr(tensor, sp_names.requires_grad);
}

/* Whether a tracer or forward-mode autograd may be at work on this thread. */
static bool may_be_watched(void) {
    PyObject *dual_level = PyDict_GetItemWithError(sp_hooks.torch_forward_ad, sp_names._current_level);
    bool may_be = !found.has_key || !dual_level || PyLong_AsLong(dual_level) >= 0;
    for (int i = 0; i < NUM_TRACING_KEYS && !may_be; i++)
        may_be = found.has_key(found.tracing_keys[i]);
    return may_be;
}

/* DLPack calls PyTorch's narrowest integers bytes, and has types that the library has not. */
static bool is_beyond_doubt(streampol_dtype type) {
    return type.lanes == 1 && type.bits >= (type.code == STREAMPOL_DTYPE_COMPLEX ? 64 : 16);
}

static bool read_dtype(sp_operand *operand) {
    PyObject *its_type = PyObject_GetAttr(operand->owner, sp_names.dtype);
    const bool is_read =
        its_type && sp_operand_take_dtype(operand, sp_look_up(sp_hooks.torch_dtypes, its_type));
    Py_XDECREF(its_type);
    return is_read;
}

/* What the exchange cannot lend, the attributes describe or refuse. */
static sp_operand *read_place(PyObject *tensor) {
    streampol_array view;
    if (!found.borrow || found.borrow(tensor, &view) != 0 || !view.data ||
        (view.device.device_type != STREAMPOL_DEVICE_CPU &&
         view.device.device_type != STREAMPOL_DEVICE_CUDA)) {
        PyErr_Clear();
        return (sp_operand *)SP_CALL(sp_hooks.torch_describe, tensor);
    }
    sp_operand *operand = sp_operand_from_view(tensor, &view);
    return (sp_operand *)sp_operand_finish(operand,
                                           operand && (is_beyond_doubt(view.dtype) || read_dtype(operand)));
}

static bool check_values(const sp_operand *operand) {
    bool is_lazy;
    if (!sp_take_truth(ask_is_neg(operand->owner), &is_lazy) ||
        (!is_lazy && operand->type.code == STREAMPOL_DTYPE_COMPLEX &&
         !sp_take_truth(PyObject_CallMethodObjArgs(operand->owner, sp_names.is_conj, NULL), &is_lazy)))
        return false;
    return !is_lazy ||
           SP_RAISE(ValueError, "the tensor is lazily negated or conjugated, so its memory does not "
                                "hold its values; call resolve_neg() and resolve_conj() first");
}

/* Once a storage is freed, as FSDP does by resizing it to 0, a view's address is its offset alone.
 * No offset comes near the address of a mapping, so most tensors need not be asked. */
static bool check_storage(const sp_operand *operand) {
    const uint64_t address = (uintptr_t)operand->data;
    if (address >> OFFSET_BITS || sp_operand_count_few(operand) == 0)
        return true;
    int64_t offset;
    if (!sp_take_int(PyObject_CallMethodObjArgs(operand->owner, sp_names.storage_offset, NULL), &offset))
        return false;
    return (address && address != (uint64_t)offset * sp_item_size(operand->type)) ||
           sp_drop(SP_CALL(sp_hooks.torch_refuse_storage, operand->owner));
}

static bool read_stream(const sp_call *call, sp_operand *operand) {
    if (!sp_operand_is_on_gpu(operand) || sp_copy_current_stream(call, operand))
        return true;
    PyObject *gpu = PyLong_FromLong(operand->device.device_id);
    const bool is_read = gpu && sp_take_address(sp_call_one(sp_hooks.torch_stream, gpu), &operand->stream);
    Py_XDECREF(gpu);
    operand->stream = operand->stream ? operand->stream : SP_LEGACY;
    return is_read;
}

PyObject *sp_read_torch(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    (void)count;
    PyObject *tensor = arguments[SP_READ_ARRAY];
    sp_call *call = (sp_call *)arguments[SP_READ_CALL];
    if (!found.has_looked)
        find_functions(Py_TYPE(tensor));
    call->is_unwatched = call->is_unwatched || !may_be_watched();
    if (!call->is_unwatched && !sp_drop(SP_CALL(sp_hooks.torch_refuse_if_watched, tensor)))
        return NULL;
    sp_operand *operand = read_place(tensor);
    if (!operand)
        return NULL;
    operand->is_tensor = true;
    return sp_operand_finish(operand, check_values(operand) && check_storage(operand) &&
                                          read_stream(call, operand) &&
                                          sp_take_truth(ask_requires_grad(tensor), &operand->requires_grad));
}
