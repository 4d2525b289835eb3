#include "flat_call.h"

#include <string.h>

#define MARK(pointer) ((pointer) ? (void *)1 : NULL)

static void copy_number(const streampol_array *array, sp_flat_number *number) {
    if (!array)
        return;
    number->array.device = array->device;
    number->array.dtype = array->dtype;
    memcpy(number->item, array->data, sp_item_size(array->dtype));
}

PyObject *sp_flatten_call(PyObject *module, PyObject *call_object) {
    (void)module;
    const sp_call *call = (sp_call *)call_object;
    const sp_options *from = call->options;
    sp_flat_call flat;
    memset(&flat, 0, sizeof flat); /* its padding too, since the bytes are a key in caches */
    memcpy(&flat.options, &from->reduce, sizeof flat.options);
    flat.options.num_items = MARK(from->reduce.num_items);
    flat.options.num_keys = MARK(from->reduce.num_keys);
    flat.options.axes = MARK(from->reduce.axes);
    flat.options.fills = MARK(from->reduce.fills);
    flat.options.h_init = NULL;
    flat.num_items = from->num_items;
    flat.num_keys = from->num_keys;
    flat.num_ops = from->num_ops;
    memcpy(flat.ops, from->ops, sizeof flat.ops);
    memcpy(flat.axes, from->axes, sizeof flat.axes);
    copy_number(from->reduce.h_init, &flat.h_init);
    for (size_t op = 0; from->fills && op < from->num_ops; op++)
        copy_number(from->fills->pointers[op], &flat.fills[op]);
    for (size_t i = 0; i < call->count; i++)
        if (call->uses[i].role > SP_OUTPUT)
            flat.roles[flat.num_operands++] = call->uses[i].role;
    flat.options.q = MARK(from->reduce.q);
    flat.q = from->q;
    flat.q.data = NULL;
    flat.q.shape = NULL;
    flat.q_length = from->q_length;
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)&flat, sizeof flat);
    PyBytes_ConcatAndDel(&bytes, PyBytes_FromStringAndSize(
                                     from->q.data, from->q_length * (Py_ssize_t)sp_item_size(from->q.dtype)));
    return bytes;
}

static const streampol_array *link_number(sp_flat_number *number) {
    number->array.data = number->item;
    return number->array.dtype.lanes ? &number->array : NULL;
}

void sp_flat_call_link(sp_flat_call *flat, const streampol_array *operands) {
    streampol_reduce_options *options = &flat->options;
    options->num_items = options->num_items ? &flat->num_items : NULL;
    options->num_keys = options->num_keys ? &flat->num_keys : NULL;
    options->axes = options->axes ? flat->axes : NULL;
    options->fills = options->fills ? flat->fill_pointers : NULL;
    options->q = options->q ? &flat->q : NULL;
    flat->q.data = flat->q_items;
    flat->q.shape = &flat->q_length;
    options->h_init = link_number(&flat->h_init);
    for (size_t op = 0; op < flat->num_ops; op++)
        flat->fill_pointers[op] = link_number(&flat->fills[op]);
    for (size_t i = 0; i < flat->num_operands; i++)
        *(const streampol_array **)((char *)options + flat->roles[i]) = &operands[i];
}
