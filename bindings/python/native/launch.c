/* The GIL is released around the library: even a tiny host call may wait for a submitted function that needs
 * it, and so may the log's handler. */
#include "launch.h"

#include "packed.h"

bool sp_catch_up(const sp_call *call) {
    return call->stream || PyList_Size(sp_hooks.tasks_seen) == 0 ||
           sp_drop(PyObject_CallNoArgs(sp_hooks.wait_for_calling_task));
}

/* A view with no owner has memory that another call keeps alive. */
static bool needs_no_hold(const sp_operand *operand) {
    return operand->is_current || operand->owner == Py_None;
}

/* Fills `streams`, which has room for each array's, and returns their number. */
static size_t list_streams(const sp_call *call, streampol_operand *streams) {
    size_t count = 0;
    const sp_operand *last = NULL;
    for (size_t i = 0; i < call->count; i++) {
        const sp_operand *each = call->uses[i].operand;
        if (!last || each->stream != last->stream || needs_no_hold(each) != needs_no_hold(last))
            streams[count++] =
                (streampol_operand){.stream = each->stream,
                                    .device = each->device,
                                    .flags = needs_no_hold(each) ? STREAMPOL_OPERAND_CURRENT : 0};
        last = each;
    }
    return count;
}

/* Keeps alive what the queued work uses. A custom op has its host functions. */
static bool hold(const sp_call *call) {
    PyObject *objects = Py_BuildValue("[O]", call->options->custom ? call->options->custom : Py_None);
    bool is_listed = objects != NULL;
    for (size_t i = 0; is_listed && i < call->count; i++)
        if (!needs_no_hold(call->uses[i].operand))
            is_listed = PyList_Append(objects, (PyObject *)call->uses[i].operand) == 0;
    const bool is_held = is_listed && sp_drop(SP_CALL(sp_hooks.hold, call->stream, objects));
    Py_XDECREF(objects);
    return is_held;
}

/* Also after an error, since part of the work may be queued. A Ctrl-C would keep the hook from starting. */
static bool hold_anyway(const sp_call *call) {
    sp_exception pending = sp_exception_take();
    if (PyErr_CheckSignals() != 0) {
        sp_exception_restore(pending);
        pending = sp_exception_take();
    }
    if (!hold(call)) { /* waiting is the only safe way left to let go */
        PyThreadState *thread = PyEval_SaveThread();
        const streampol_status status = streampol_stream_synchronize(call->native_stream);
        PyEval_RestoreThread(thread);
        if (status == STREAMPOL_ERROR_DEFERRED) { /* it comes only once */
            PyErr_Clear();
            sp_check(status);
        }
    }
    return sp_exception_restore(pending);
}

static bool count_writes(const sp_call *call) {
    bool is_counted = true;
    for (size_t i = 0; is_counted && i < call->count; i++) {
        if (call->uses[i].role != SP_OUTPUT || !call->uses[i].operand->is_tensor)
            continue;
        PyObject *tensors = PyTuple_Pack(1, call->uses[i].operand->owner);
        is_counted = tensors && sp_drop(sp_call_one(sp_hooks.torch_count_writes, tensors));
        Py_XDECREF(tensors);
    }
    return is_counted;
}

/* Queues the work in order with the arrays' streams. */
static bool queue(const sp_call *call, const sp_packed *packed, streampol_operand *streams, PyObject *work) {
    streampol_stream *stream = call->native_stream;
    const size_t count = stream ? list_streams(call, streams) : 0;
    const uint32_t flags = call->rule == SP_RULE_ARGUMENT ? STREAMPOL_ORDER_NAMED_STREAM : 0;
    int must_hold = 0;
    bool has_worked = true;

    PyThreadState *thread = PyEval_SaveThread();
    streampol_status status =
        stream ? streampol_operands_begin(stream, flags, streams, count, &must_hold) : STREAMPOL_OK;
    if (status == STREAMPOL_OK && work != Py_None) {
        PyEval_RestoreThread(thread);
        has_worked = sp_drop(PyObject_CallFunction(work, "kkk", (unsigned long)packed->arrays,
                                                   (unsigned long)&packed->options, (unsigned long)stream));
        thread = PyEval_SaveThread();
    } else if (status == STREAMPOL_OK) {
        status =
            call->plan ? streampol_plan_run(call->native_plan, stream) : sp_packed_reduce(call, packed, NULL);
    }
    /* Also after an error: a stream that a wait drew into a capture must rejoin it. */
    const streampol_status ended = stream ? streampol_operands_end(stream, streams, count) : STREAMPOL_OK;
    PyEval_RestoreThread(thread);

    const bool is_queued = has_worked && sp_check(ended == STREAMPOL_OK ? status : ended);
    return must_hold ? hold_anyway(call) : is_queued;
}

/* For less, the pool is quicker. A traced program always borrows, because it may become a CUDA graph. */
enum { FEWEST_BYTES_TO_BORROW = 1 << 20 };

/* A sort takes about as much memory as the input, and PyTorch may have cached all that there is. So a call by
 * keys or offsets asks its allocator, on whose stream it runs. Returns the owner, None, or NULL. */
static PyObject *borrow_scratch(sp_call *call, sp_packed *packed) {
    size_t size = 0;
    if (!(packed->options.keys || packed->options.offsets) || call->rule != SP_RULE_LIBRARY ||
        !call->uses[0].operand->is_tensor || call->plan || call->options->custom)
        return Py_NewRef(Py_None);
    if (!sp_check(sp_packed_get_scratch_size(call, packed, &size)))
        return NULL;
    if (size < (call->is_recorded ? 1 : FEWEST_BYTES_TO_BORROW))
        return Py_NewRef(Py_None);
    PyObject *memory = PyObject_CallFunction(sp_hooks.torch_scratch, "ni", (Py_ssize_t)size, call->device);
    packed->options.scratch_size = size;
    if (memory && !sp_take_address(PyObject_CallMethod(memory, "data_ptr", NULL), &packed->options.scratch))
        Py_CLEAR(memory);
    return memory;
}

PyObject *sp_call_launch(sp_call *call, PyObject *work) {
    streampol_operand few_streams[SP_FEW_ARRAYS];
    sp_packed packed;
    if (!sp_catch_up(call) || !sp_pack(call, &packed))
        return NULL;
    streampol_operand *streams =
        call->count <= SP_FEW_ARRAYS ? few_streams : PyMem_Malloc(call->count * sizeof *streams);
    PyObject *scratch = work == Py_None ? borrow_scratch(call, &packed) : Py_NewRef(Py_None);
    const bool is_done =
        scratch && (streams ? queue(call, &packed, streams, work) : PyErr_NoMemory() != NULL);
    Py_XDECREF(scratch);
    if (streams != few_streams)
        PyMem_Free(streams);
    sp_packed_free(&packed);
    return is_done && (call->has_new_outputs || count_writes(call)) ? Py_NewRef(Py_None) : NULL;
}

PyObject *sp_call_run(sp_call *call, PyObject *work) {
    bool follows = false;
    if ((call->requires_grad || call->options->h_init_with_grad) && !call->is_recorded &&
        !sp_take_truth(PyObject_CallNoArgs(sp_hooks.torch_is_grad_enabled), &follows))
        return NULL;
    return follows ? SP_CALL(sp_hooks.follow_gradient, call, work) : sp_call_launch(call, work);
}
