#include "xla.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "flat_call.h"
#include "xla_abi.h"

#define TYPE(code, bits) {STREAMPOL_DTYPE_##code, bits, 1}

/* By XLA's number. The library refuses the zeros between them. */
static const streampol_dtype types[] = {
    [1] = TYPE(BOOL, 8),         [2] = TYPE(INT, 8),           [3] = TYPE(INT, 16),
    [4] = TYPE(INT, 32),         [5] = TYPE(INT, 64),          [6] = TYPE(UINT, 8),
    [7] = TYPE(UINT, 16),        [8] = TYPE(UINT, 32),         [9] = TYPE(UINT, 64),
    [10] = TYPE(FLOAT, 16),      [11] = TYPE(FLOAT, 32),       [12] = TYPE(FLOAT, 64),
    [15] = TYPE(COMPLEX, 64),    [16] = TYPE(BFLOAT, 16),      [18] = TYPE(COMPLEX, 128),
    [19] = TYPE(FLOAT8_E5M2, 8), [20] = TYPE(FLOAT8_E4M3FN, 8)};

/* `arrays` has the arguments and then the results. `stream` is NULL on the host. */
typedef xla_error *(*work)(const xla_frame *frame, const streampol_array *arrays, streampol_stream *stream);

static xla_error *fail(const xla_frame *frame, int code, const char *message) {
    return frame->api->create_error(&(xla_error_request){{sizeof(xla_error_request), NULL}, message, code});
}

static xla_error *check(const xla_frame *frame, streampol_status status) {
    if (status == STREAMPOL_OK)
        return NULL;
    const bool is_callers = status == STREAMPOL_ERROR_VALUE || status == STREAMPOL_ERROR_TYPE ||
                            status == STREAMPOL_ERROR_DEFERRED;
    return fail(frame, is_callers ? XLA_INVALID_ARGUMENT : XLA_INTERNAL, streampol_last_error());
}

static xla_error *run_call(const xla_frame *frame, sp_flat_call *call, const streampol_array *arrays,
                           streampol_stream *stream) {
    const size_t num_ins = (size_t)frame->arguments.count - call->num_operands;
    const streampol_array *outs = arrays + frame->arguments.count;
    streampol_reduce_options *options = &call->options;
    sp_flat_call_link(call, arrays + num_ins);

    /* XLA has most of a GPU's memory, and reuses it in its stream's order. */
    xla_allocation scratch = {{sizeof scratch, NULL}, frame->context, .alignment = XLA_MOST_ALIGNMENT};
    xla_error *error = NULL;
    if (stream)
        error =
            check(frame, streampol_reduce_get_scratch_size(arrays, num_ins, outs, call->ops, call->num_ops,
                                                           NULL, options, &options->scratch_size));
    scratch.size = options->scratch_size ? options->scratch_size + STREAMPOL_SCRATCH_ALIGNMENT : 0;
    if (!error && scratch.size > 0)
        error = frame->api->allocate(&scratch);
    if (error)
        return error;
    if (scratch.memory)
        options->scratch =
            (char *)scratch.memory + (-(uintptr_t)scratch.memory % STREAMPOL_SCRATCH_ALIGNMENT);
    const streampol_status status =
        streampol_reduce_many_into(arrays, num_ins, outs, call->ops, call->num_ops, options, stream);
    if (scratch.memory)
        error = frame->api->release(
            &(xla_release){{sizeof(xla_release), NULL}, frame->context, scratch.size, scratch.memory});
    return error ? error : check(frame, status);
}

/* Its one attribute is a flat call. Linking changes that, so each run has a copy. */
static xla_error *reduce(const xla_frame *frame, const streampol_array *arrays, streampol_stream *stream) {
    const xla_string *bytes = frame->attributes.values[0];
    if (bytes->size < sizeof(sp_flat_call))
        return fail(frame, XLA_INVALID_ARGUMENT, "the program was traced with another build of streampol");
    sp_flat_call *call = malloc(bytes->size);
    if (!call)
        return fail(frame, XLA_RESOURCE_EXHAUSTED, "out of memory for a call's options");
    xla_error *error = run_call(frame, memcpy(call, bytes->bytes, bytes->size), arrays, stream);
    free(call);
    return error;
}

static xla_error *dot_rows(const xla_frame *frame, const streampol_array *arrays, streampol_stream *stream) {
    return check(frame,
                 streampol_dot_rows(&arrays[0], &arrays[1], &arrays[2], &arrays[3], &arrays[4], stream));
}

static void *_Atomic noted_stream;

static xla_error *note_stream(const xla_frame *frame, const streampol_array *arrays,
                              streampol_stream *stream) {
    (void)frame;
    (void)arrays;
    noted_stream = stream ? streampol_stream_handle(stream) : NULL;
    return NULL;
}

static void describe(const xla_buffers *buffers, streampol_device device, streampol_array *arrays) {
    for (int64_t i = 0; i < buffers->count; i++) {
        const xla_buffer *buffer = buffers->items[i];
        const bool is_known = (size_t)buffer->type < sizeof types / sizeof *types;
        arrays[i] = (streampol_array){.data = buffer->data,
                                      .device = device,
                                      .ndim = (int32_t)buffer->ndim,
                                      .dtype = types[is_known ? buffer->type : 0],
                                      .shape = buffer->shape};
    }
}

static xla_error *run_on(const xla_frame *frame, work run, streampol_stream *stream) {
    const streampol_device device = stream ? streampol_stream_device(stream) : sp_device_of(SP_HOST);
    streampol_array *arrays =
        malloc((size_t)(frame->arguments.count + frame->results.count) * sizeof *arrays);
    if (!arrays)
        return fail(frame, XLA_RESOURCE_EXHAUSTED, "out of memory for the list of a call's arrays");
    describe(&frame->arguments, device, arrays);
    describe(&frame->results, device, arrays + frame->arguments.count);
    xla_error *error = run(frame, arrays, stream);
    free(arrays);
    return error;
}

static xla_error *handle(const xla_frame *frame, work run, bool is_on_gpu) {
    const xla_extension *extension = frame->head.extension;
    if (extension && extension->kind == XLA_ASKS_FOR_METADATA) {
        extension->metadata->version = (xla_version){{sizeof(xla_version), NULL}, XLA_MAJOR, XLA_MINOR};
        extension->metadata->traits = 0;
        return NULL;
    }
    if (!is_on_gpu)
        return run_on(frame, run, NULL);
    xla_stream_request request = {{sizeof request, NULL}, frame->context, NULL};
    streampol_stream *stream = NULL;
    xla_error *error = frame->api->get_stream(&request);
    if (!error)
        error = check(frame, streampol_stream_wrap((streampol_device){STREAMPOL_DEVICE_CUDA, -1},
                                                   request.stream, &stream));
    if (!error)
        error = run_on(frame, run, stream);
    streampol_stream_release(stream);
    return error;
}

#define HANDLERS(name)                                         \
    static xla_error *name##_on_host(const xla_frame *frame) { \
        return handle(frame, name, false);                     \
    }                                                          \
    static xla_error *name##_on_gpu(const xla_frame *frame) {  \
        return handle(frame, name, true);                      \
    }
HANDLERS(reduce)
HANDLERS(dot_rows)
HANDLERS(note_stream)

#define CAPSULES(name) \
    #name, PyCapsule_New((void *)name##_on_host, NULL, NULL), PyCapsule_New((void *)name##_on_gpu, NULL, NULL)

PyObject *sp_xla_handlers(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return Py_BuildValue("{s(NN)s(NN)s(NN)}", CAPSULES(reduce), CAPSULES(dot_rows), CAPSULES(note_stream));
}

PyObject *sp_noted_xla_stream(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyLong_FromVoidPtr(noted_stream);
}
