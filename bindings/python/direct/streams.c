/* The usual cases run no Python code, whose frames would be a large part of a small call. */
#include "streams.h"

/* What the Python code has lent. The references last as long as the process. */
static struct {
    PyObject *requested_stream, *stream_type, *wrappers;
    PyObject *tasks_seen, *get_calling_task, *running;
} lent;

PyObject *sp_connect_streams(PyObject *module, PyObject *arguments) {
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O(OO)(O!OO)", &lent.requested_stream, &lent.stream_type, &lent.wrappers,
                          &PyList_Type, &lent.tasks_seen, &lent.get_calling_task, &lent.running))
        return NULL;
    Py_INCREF(arguments); /* keeps all that was lent alive */
    return Py_NewRef(Py_None);
}

/* Otherwise the current stream may not be the one that the library knows of. */
static bool works_for_itself(void) {
    if (PyList_Size(lent.tasks_seen) == 0)
        return true;
    if (!sp_turns_out(PyObject_CallNoArgs(lent.get_calling_task), Py_None))
        return false;
    PyObject *strand = PyObject_GetAttr(lent.running, sp_names.strand);
    const bool has_none = strand && sp_turns_out(PyObject_GetAttr(strand, sp_names.unknown_task), Py_None);
    Py_XDECREF(strand);
    return has_none;
}

/* The handle of the current stream of the operands' library. A new reference, or NULL. */
static PyObject *current_handle(const sp_operands *operands, PyObject *gpu) {
    PyObject *answer = PyObject_CallFunctionObjArgs(operands->current_handle, gpu, NULL);
    if (!answer || PyLong_CheckExact(answer))
        return answer;
    PyObject *handle = PyObject_GetAttr(answer, sp_names.ptr);
    Py_DECREF(answer);
    return handle;
}

static PyObject *owner_by_default(const sp_operands *operands, PyObject *gpu) {
    PyObject *handle = current_handle(operands, gpu);
    PyObject *key = handle ? PyTuple_Pack(2, handle, gpu) : NULL;
    PyObject *wrapper = key ? PyObject_GetItem(lent.wrappers, key) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(handle);
    return wrapper;
}

static PyObject *owner_by_request(const sp_operands *operands, PyObject *gpu, PyObject *request) {
    int64_t its_gpu;
    if ((PyObject *)Py_TYPE(request) == lent.stream_type &&
        sp_read_int_attribute(request, sp_names._device, &its_gpu) && its_gpu == operands->device.device_id)
        return Py_NewRef(request);
    return PyErr_Occurred() ? NULL : PyObject_CallFunctionObjArgs(lent.requested_stream, request, gpu, NULL);
}

bool sp_choose_stream(const sp_operands *operands, PyObject *request, sp_chosen_stream *stream) {
    *stream = (sp_chosen_stream){0};
    if (operands->device.device_type == STREAMPOL_DEVICE_CPU)
        return request == Py_None && works_for_itself();
    PyObject *gpu = PyLong_FromLong(operands->device.device_id);
    if (!gpu)
        return false;
    stream->owner =
        request == Py_None ? owner_by_default(operands, gpu) : owner_by_request(operands, gpu, request);
    Py_DECREF(gpu);
    int64_t address;
    if (!stream->owner || !sp_read_int_attribute(stream->owner, sp_names._address, &address)) {
        Py_CLEAR(stream->owner);
        return false;
    }
    stream->native = (streampol_stream *)address;
    return true;
}
