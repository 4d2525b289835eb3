#include "operands.h"

#include <string.h>

#include "autograd.h"

void sp_operands_init(sp_operands *operands) {
    operands->count = operands->size = operands->num_written = 0;
    operands->has_tensor = operands->has_input_with_grad = operands->needs_grad_fn = false;
    operands->records = operands->few_records;
    operands->capacity = sizeof operands->few_records;
    operands->arrays = operands->few_arrays;
}

void sp_operands_free(sp_operands *operands) {
    if (operands->records != operands->few_records)
        PyMem_Free(operands->records);
    if (operands->arrays != operands->few_arrays)
        PyMem_Free(operands->arrays);
}

static bool grow(sp_operands *operands) {
    char *records = PyMem_Malloc(4 * operands->capacity);
    if (!records)
        return false;
    memcpy(records, operands->records, operands->size);
    if (operands->records != operands->few_records)
        PyMem_Free(operands->records);
    operands->records = records;
    operands->capacity *= 4;
    return true;
}

static bool can_have_grad(streampol_dtype dtype) {
    return dtype.code != STREAMPOL_DTYPE_INT && dtype.code != STREAMPOL_DTYPE_UINT &&
           dtype.code != STREAMPOL_DTYPE_BOOL;
}

static bool track(sp_operands *operands, PyObject *array, bool writable, streampol_dtype dtype,
                  sp_tracking tracking) {
    const bool requires_grad = tracking == SP_TENSOR_THAT_REQUIRES_GRAD;
    operands->has_tensor |= tracking != SP_NO_TENSOR;
    if (!writable) {
        operands->has_input_with_grad |= requires_grad;
        return true;
    }
    operands->needs_grad_fn |= requires_grad || (operands->has_input_with_grad && can_have_grad(dtype));
    if (tracking == SP_NO_TENSOR)
        return true;
    if (operands->num_written == STREAMPOL_MAX_OPS)
        return false;
    operands->written[operands->num_written++] = array;
    return true;
}

bool sp_operands_add(sp_operands *operands, PyObject *array, bool writable) {
    if (operands->capacity - operands->size < SP_RECORD_BYTES(STREAMPOL_MAX_DIMS) && !grow(operands))
        return false;
    sp_record *record = (sp_record *)(operands->records + operands->size);
    sp_tracking tracking;
    PyObject *current_handle = sp_read_array(array, writable, record, &tracking);
    if (!current_handle || !track(operands, array, writable, record->dtype, tracking))
        return false;
    operands->size += SP_RECORD_BYTES(record->ndim);
    if (operands->count++ == 0) {
        operands->device = record->device;
        operands->current_handle = current_handle;
    }
    if (record->device.device_type != operands->device.device_type)
        return false;
    return record->device.device_type == STREAMPOL_DEVICE_CPU ||
           (record->device.device_id == operands->device.device_id &&
            current_handle == operands->current_handle);
}

bool sp_operands_add_all(sp_operands *operands, PyObject *tuple, Py_ssize_t first_output) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!sp_operands_add(operands, PyTuple_GetItem(tuple, i), i >= first_output))
            return false;
    return count > 0;
}

bool sp_operands_finish(sp_operands *operands) {
    if (operands->count > SP_FEW_OPERANDS)
        operands->arrays = PyMem_Malloc(operands->count * sizeof *operands->arrays);
    if (!operands->arrays)
        return false;
    const char *next = operands->records;
    for (size_t i = 0; i < operands->count; i++) {
        const sp_record *record = (const sp_record *)next;
        operands->arrays[i] = (streampol_array){.data = record->data,
                                                .device = record->device,
                                                .ndim = record->ndim,
                                                .dtype = record->dtype,
                                                .shape = record->numbers,
                                                .strides = record->numbers + record->ndim};
        next += SP_RECORD_BYTES(record->ndim);
    }
    return true;
}

bool sp_operands_need_no_graph(const sp_operands *operands) {
    return !operands->has_tensor || (sp_is_untraced() && (!operands->needs_grad_fn || sp_grad_mode_is_off()));
}

bool sp_operands_count_writes(const sp_operands *operands) {
    for (size_t i = 0; i < operands->num_written; i++)
        if (!sp_count_write(operands->written[i]))
            return false;
    return true;
}
