#include "results.h"

#include "launch.h"
#include "packed.h"

/* Sets `*dtype` to a new reference if PyTorch's autocast has a say in it. */
static bool ask_autocast(const sp_call *call, PyObject **dtype) {
    const sp_operand *first = call->uses[0].operand;
    bool is_on = false;
    if (!first->is_tensor || first->type.bits != 16 || call->is_recorded)
        return true;
    if (!sp_take_truth(PyObject_CallNoArgs(sp_hooks.torch_is_autocasting), &is_on))
        return false;
    return !is_on || (*dtype = SP_CALL(sp_hooks.torch_autocast_dtype, call)) != NULL;
}

/* Sets each of `asked` to a new reference to a DType, or leaves it NULL for the default. */
static bool read_dtypes(const sp_options *options, PyObject *given, PyObject **asked) {
    if (!given && options->custom) {
        asked[0] = PyObject_GetAttr(options->custom, sp_names._dtype);
        if (asked[0] == Py_None)
            Py_CLEAR(asked[0]);
        return !PyErr_Occurred();
    }
    const bool is_list = given && options->several && sp_is_list(given);
    if (is_list && (size_t)PySequence_Size(given) != options->num_ops)
        return SP_RAISE(ValueError, "there are %zu ops, but dtype has %zd types", options->num_ops,
                        PySequence_Size(given));
    for (size_t i = 0; given && i < options->num_ops && !PyErr_Occurred(); i++) {
        PyObject *each = is_list ? PySequence_GetItem(given, (Py_ssize_t)i) : Py_NewRef(given);
        if (each && each != Py_None)
            asked[i] = sp_call_one(sp_hooks.parse_dtype, each);
        Py_XDECREF(each);
    }
    return !given || !PyErr_Occurred();
}

/* With no number of keys the library reads them, so work that may write them ends first. */
static bool wait_for_keys(const sp_call *call, const sp_packed *packed) {
    if (!packed->options.keys || packed->options.num_keys || packed->options.sorted_keys ||
        call->device != SP_HOST)
        return true;
    return call->stream ? sp_drop(PyObject_CallMethod(call->stream, "synchronize", NULL)) : sp_catch_up(call);
}

static bool get_outputs(const sp_call *call, PyObject *const *asked, int64_t *shape, streampol_array *outs) {
    streampol_dtype types[STREAMPOL_MAX_OPS];
    for (size_t i = 0; i < call->options->num_ops; i++)
        types[i] = asked[i] ? sp_dtype_fields(asked[i]) : (streampol_dtype){0};
    sp_packed packed;
    if (!sp_pack(call, &packed))
        return false;
    bool is_described = wait_for_keys(call, &packed);
    if (is_described) {
        PyThreadState *thread = call->device == SP_HOST && packed.options.keys ? PyEval_SaveThread() : NULL;
        const streampol_status status = sp_packed_get_outputs(call, &packed, types, shape, outs);
        if (thread)
            PyEval_RestoreThread(thread);
        is_described = sp_check(status);
    }
    sp_packed_free(&packed);
    return is_described;
}

/* The library knows only a struct's size, so its fields come from the type asked for, or the input's. */
static PyObject *layout_of(const sp_call *call, const streampol_array *out, PyObject *asked) {
    if (!sp_options_allow_result(call->options, out->dtype))
        return NULL;
    PyObject *dtype = sp_dtype_object(out->dtype, asked ? asked : call->uses[0].operand->dtype);
    PyObject *shape = dtype ? sp_tuple_of(out->shape, out->ndim, 1) : NULL;
    PyObject *device = shape ? PyLong_FromLong(call->device) : NULL;
    PyObject *layout = device ? PyTuple_Pack(3, shape, dtype, device) : NULL;
    Py_XDECREF(device);
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    return layout;
}

PyObject *sp_call_describe_outputs(sp_call *call, PyObject *unused) {
    (void)unused;
    const Py_ssize_t count = (Py_ssize_t)call->options->num_ops;
    PyObject *asked[STREAMPOL_MAX_OPS] = {0};
    int64_t shape[STREAMPOL_MAX_DIMS];
    streampol_array outs[STREAMPOL_MAX_OPS];
    PyObject *dtype = Py_XNewRef(call->options->dtype);
    const bool is_described = (dtype || call->options->custom || ask_autocast(call, &dtype)) &&
                              read_dtypes(call->options, dtype, asked) &&
                              get_outputs(call, asked, shape, outs);
    Py_XDECREF(dtype);
    PyObject *layouts = is_described ? PyTuple_New(count) : NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        if (layouts && !sp_put(layouts, i, layout_of(call, &outs[i], asked[i])))
            Py_CLEAR(layouts);
        Py_XDECREF(asked[i]);
    }
    return layouts;
}

PyObject *sp_call_lasting_stream(sp_call *call, PyObject *unused) {
    (void)unused;
    if (call->stream && call->request && call->request != call->stream)
        return PyObject_CallMethod(call->stream, "_with_owner", "(O)", call->request);
    return Py_NewRef(call->stream ? call->stream : Py_None);
}

/* `publish` is None unless the library's arrays are immutable, and so can be read only as inputs. */
static bool add_result(sp_call *call, PyObject *result, const PyObject *publish) {
    PyObject *array = publish == Py_None ? Py_NewRef(result) : (PyObject *)sp_call_read(call, result, false);
    const bool is_added = array && sp_call_add(call, array, SP_OUTPUT);
    Py_XDECREF(array);
    return is_added;
}

/* Puts the results in the place of their layouts. */
static bool fill(sp_call *call, PyObject *results, PyObject *adapter, PyObject *stream, PyObject *publish) {
    const Py_ssize_t count = PyTuple_Size(results);
    PyObject *like = call->uses[0].array, *requested = call->request ? Py_True : Py_False;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *result = PyObject_CallMethodObjArgs(adapter, sp_names.allocate, like,
                                                      PyTuple_GetItem(results, i), stream, requested, NULL);
        if (!sp_put(results, i, result) || !add_result(call, result, publish))
            return false;
    }
    call->has_new_outputs = true;
    if (!sp_call_settle(call) || !sp_drop(sp_call_run(call, Py_None)))
        return false;
    for (Py_ssize_t i = 0; i < count && publish != Py_None; i++)
        if (!sp_put(results, i, SP_CALL(publish, PyTuple_GetItem(results, i), stream)))
            return false;
    return true;
}

PyObject *sp_call_run_into_new(sp_call *call, PyObject *unused) {
    PyObject *results = sp_call_describe_outputs(call, unused);
    PyObject *adapter =
        results ? sp_look_up(sp_hooks.adapters, (PyObject *)Py_TYPE(call->uses[0].array)) : NULL;
    PyObject *publish = adapter ? PyObject_GetAttr(adapter, sp_names.publish) : NULL;
    PyObject *stream = publish ? sp_call_lasting_stream(call, unused) : NULL;
    PyObject *answer = NULL;
    if (stream && fill(call, results, adapter, stream, publish))
        answer = Py_NewRef(call->options->several ? results : PyTuple_GetItem(results, 0));
    Py_XDECREF(stream);
    Py_XDECREF(publish);
    Py_XDECREF(adapter);
    Py_XDECREF(results);
    return answer;
}
