#include "operands.h"

#include <string.h>

void sp_operands_init(sp_operands *operands) {
    operands->count = operands->size = 0;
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

bool sp_operands_add(sp_operands *operands, PyObject *array, bool writable) {
    if (operands->capacity - operands->size < SP_RECORD_BYTES(STREAMPOL_MAX_DIMS) && !grow(operands))
        return false;
    sp_record *record = (sp_record *)(operands->records + operands->size);
    PyObject *current_handle = sp_read_array(array, writable, record);
    if (!current_handle)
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
