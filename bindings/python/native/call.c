#include "call.h"

#include <stdio.h>
#include <string.h>

PyTypeObject *sp_call_type;

sp_call *sp_call_new(sp_options *options) {
    sp_call *call = options ? (sp_call *)PyType_GenericAlloc(sp_call_type, 0) : NULL;
    if (!call) {
        Py_XDECREF((PyObject *)options);
        return NULL;
    }
    call->options = options;
    call->uses = call->few_uses;
    call->capacity = SP_FEW_ARRAYS;
    call->device = SP_HOST;
    return call;
}

void sp_call_destroy(sp_call *call) {
    for (size_t i = 0; i < call->count; i++) {
        Py_DECREF((PyObject *)call->uses[i].operand);
        Py_DECREF(call->uses[i].array);
    }
    if (call->uses != call->few_uses)
        PyMem_Free(call->uses);
    Py_DECREF((PyObject *)call->options);
    Py_XDECREF(call->request);
    Py_XDECREF(call->stream);
    Py_XDECREF(call->plan);
    Py_XDECREF(call->reader);
    Py_XDECREF(call->reader_type);
    sp_free((PyObject *)call);
}

/* ---- The arrays ---- */

sp_operand *sp_call_read(sp_call *call, PyObject *array, bool writable) {
    if (Py_IS_TYPE(array, sp_operand_type))
        return (sp_operand *)Py_NewRef(array);
    PyObject *type = (PyObject *)Py_TYPE(array);
    if (type != call->reader_type) {
        Py_CLEAR(call->reader_type);
        Py_XDECREF(call->reader);
        call->reader = sp_look_up(sp_hooks.readers, type);
        if (!call->reader)
            return NULL;
        call->reader_type = Py_NewRef(type);
    }
    PyObject *const arguments[] = {array, (PyObject *)call, writable ? Py_True : Py_False};
    if (!Py_IS_TYPE(call->reader, &PyCFunction_Type))
        return (sp_operand *)SP_CALL(call->reader, arguments[0], arguments[1], arguments[2]);
    /* One of readers.h. The limited API's way to call it would cost half as much as its work. */
    const sp_reader read = (sp_reader)(void (*)(void))PyCFunction_GetFunction(call->reader);
    return (sp_operand *)read(NULL, arguments, 3);
}

sp_operand *sp_call_read_numbers(sp_call *call, PyObject *array) {
    sp_operand *operand = sp_call_read(call, array, false);
    /* The types of readers.h have no unit. */
    if (!operand || !call->reader || Py_IS_TYPE(call->reader, &PyCFunction_Type) ||
        sp_drop(SP_CALL(sp_hooks.refuse_units, array)))
        return operand;
    Py_DECREF((PyObject *)operand);
    return NULL;
}

static bool grow(sp_call *call) {
    sp_use *uses = PyMem_Malloc(8 * call->capacity * sizeof *uses);
    if (!uses)
        return PyErr_NoMemory() != NULL;
    memcpy(uses, call->uses, call->count * sizeof *uses);
    if (call->uses != call->few_uses)
        PyMem_Free(call->uses);
    call->uses = uses;
    call->capacity *= 8;
    return true;
}

sp_operand *sp_call_add(sp_call *call, PyObject *array, sp_role role) {
    if (call->count == call->capacity && !grow(call))
        return NULL;
    sp_operand *operand = sp_call_read(call, array, role == SP_OUTPUT);
    if (!operand)
        return NULL;
    call->uses[call->count++] = (sp_use){Py_NewRef(array), operand, role};
    call->requires_grad |= operand->requires_grad;
    return role != SP_OUTPUT || sp_options_allow_result(call->options, operand->type) ? operand : NULL;
}

/* An array without memory may be wrong about its GPU, so it goes to that of the first that has some. */
static void place_empty_arrays(sp_call *call) {
    const sp_operand *known = call->uses[0].operand;
    for (size_t i = 1; i < call->count && !known->data; i++)
        known = call->uses[i].operand;
    for (size_t i = 0; i < call->count && sp_operand_is_on_gpu(known); i++) {
        sp_operand *each = call->uses[i].operand;
        if (!each->data && sp_operand_is_on_gpu(each) && each->device.device_id != known->device.device_id) {
            each->device = known->device;
            each->stream = NULL;
            each->is_current = false;
        }
    }
}

/* ---- The stream ---- */

static sp_rule rule_for(const sp_call *call, int device) {
    if (call->request)
        return SP_RULE_ARGUMENT;
    if (device == SP_HOST)
        return SP_RULE_NONE;
    const sp_operand *first = call->count > 0 ? call->uses[0].operand : NULL;
    return first && first->is_current && first->device.device_id == device ? SP_RULE_LIBRARY
                                                                           : SP_RULE_CURRENT;
}

static PyObject *stream_by(sp_rule rule, const sp_call *call, int device) {
    if (rule == SP_RULE_CURRENT)
        return PyObject_CallFunction(sp_hooks.current, "i", device);
    if (rule == SP_RULE_ARGUMENT)
        return PyObject_TypeCheck(call->request, (PyTypeObject *)sp_hooks.stream_type)
                   ? Py_NewRef(call->request)
                   : PyObject_CallFunction(sp_hooks.borrow_stream, "Oi", call->request, device);
    PyObject *key = sp_tuple_of((int64_t[]){(intptr_t)call->uses[0].operand->stream, device}, 2, 1);
    PyObject *wrapper = key ? sp_look_up(sp_hooks.wrappers, key) : NULL;
    Py_XDECREF(key);
    return wrapper;
}

typedef struct device_name {
    char text[20];
} device_name;

static device_name name_of(int device) {
    device_name name;
    snprintf(name.text, sizeof name.text, device == SP_HOST ? "cpu" : "cuda:%d", device);
    return name;
}

static int device_of_stream(const sp_call *call) {
    return sp_number_of(streampol_stream_device(call->native_stream));
}

bool sp_call_choose_stream(sp_call *call, int device) {
    const sp_rule rule = rule_for(call, device);
    if (call->stream && rule == call->rule && device_of_stream(call) == device)
        return true;
    call->rule = rule;
    call->native_stream = NULL;
    Py_CLEAR(call->stream);
    if (rule == SP_RULE_NONE)
        return true;
    call->stream = stream_by(rule, call, device);
    if (!call->stream ||
        !sp_take_address(PyObject_GetAttr(call->stream, sp_names._address), (void **)&call->native_stream))
        return false;
    /* The library would refuse it too, but only after a producer or an allocator was given the handle. */
    return device_of_stream(call) == device ||
           SP_RAISE(ValueError,
                    "an array is on %s, but the call's stream is on %s: they are different devices",
                    name_of(device).text, name_of(device_of_stream(call)).text);
}

bool sp_call_settle(sp_call *call) {
    if (call->count == 0)
        return true;
    place_empty_arrays(call);
    call->device = sp_number_of(call->uses[0].operand->device);
    return sp_call_choose_stream(call, call->device);
}
