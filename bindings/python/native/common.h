/* streampol._native: reads Python's arguments and arrays, and passes them to the library. _native.pyi has its
 * interface. A function here that returns false or NULL has set an exception. */
#ifndef STREAMPOL_PYTHON_NATIVE_COMMON_H
#define STREAMPOL_PYTHON_NATIVE_COMMON_H

#include <Python.h>
#include <stdbool.h>
#include <streampol.h>

/* clang-format off */
/* The attributes that calls read. */
#define SP_NAMES(X) \
    X(__wrapped__) X(_address) X(_current_level) X(_dtype) X(_index_parts) X(_parts) X(allocate) X(data) X(device_id) X(dtype) X(is_conj) \
    X(is_neg) X(ptr) X(publish) X(requires_grad) X(shape) X(storage_offset) X(strides)

/* What the package lends through `connect`, which _native.pyi describes. */
#define SP_HOOKS(X) \
    X(check) X(type_name) X(dtypes) X(parse_dtype) X(from_dlpack) X(adapters) X(readers) X(op_codes) \
    X(custom_op_type) X(groups_type) X(real_type) X(stream_type) X(borrow_stream) X(wrappers) X(current) X(tasks_seen) \
    X(wait_for_calling_task) X(hold) X(follow_gradient) X(traced_error) X(recover) X(refuse_units) \
    X(numpy_dtypes) X(cupy_stream) X(cupy_null_handle) X(cupy_device) \
    X(torch_exchange) X(torch_dtypes) X(torch_describe) X(torch_stream) X(torch_has_key) X(torch_tracing_keys) \
    X(torch_forward_ad) X(torch_refuse_if_watched) X(torch_refuse_storage) X(torch_is_grad_enabled) \
    X(torch_copy_with_grad) X(torch_count_writes) \
    X(torch_scratch) X(torch_is_autocasting) X(torch_autocast_dtype)
/* clang-format on */

#define SP_FIELD(name) PyObject *name;
typedef struct sp_name_table {
    SP_NAMES(SP_FIELD)
    PyObject *compiler_module;
} sp_name_table;

typedef struct sp_hook_table {
    SP_HOOKS(SP_FIELD)
} sp_hook_table;

/* Their references last as long as the process. */
extern sp_name_table sp_names;
extern sp_hook_table sp_hooks;

/* The package's number for the host, where others are GPUs'. */
enum { SP_HOST = -1 };

/* Stream handles, as the array protocols number them. */
#define SP_LEGACY ((void *)1)

bool sp_intern_names(void);
PyObject *sp_connect(PyObject *module, PyObject *arguments, PyObject *hooks);

/* Makes a type and adds it to the module. The reference lasts as long as the process. */
PyTypeObject *sp_add_type(PyObject *module, PyType_Spec *spec);

/* The end of each type's tp_dealloc. */
void sp_free(PyObject *self);

/* Whether `status` is STREAMPOL_OK. Otherwise sets the package's exception for it. */
bool sp_check(streampol_status status);

/* Sets an exception, and is false. */
#define SP_RAISE(type, ...) (PyErr_Format(PyExc_##type, __VA_ARGS__), false)

/* A TypeError that reads "`subject` must be `expected`, not <the type of value>". Returns false. */
bool sp_wrong_type(const char *subject, const char *expected, PyObject *value);

/* An exception that is kept aside while Python code runs. */
typedef struct sp_exception {
    PyObject *type, *value, *traceback;
} sp_exception;

sp_exception sp_exception_take(void);

/* Sets it again, unless there is a newer one. Returns whether neither exists. */
bool sp_exception_restore(sp_exception exception);

/* If the exception is a TypeError, puts an argument's name and `words` ahead of its message. Returns false.
 */
bool sp_name_type_error(const char *name, const char *words);

/* These take over a new reference, which may be NULL. */
static inline bool sp_drop(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}
static inline bool sp_put(PyObject *new_tuple, Py_ssize_t place, PyObject *item) {
    return item && PyTuple_SetItem(new_tuple, place, item) == 0;
}
bool sp_take_int(PyObject *value, int64_t *number);
bool sp_take_address(PyObject *value, void **address);
bool sp_take_truth(PyObject *value, bool *truth);

/* `table[key]`, where `table` is a Cache. A new reference. */
PyObject *sp_look_up(PyObject *table, PyObject *key);

#define SP_CALL(function, ...) PyObject_CallFunctionObjArgs(function, __VA_ARGS__, NULL)

/* The same for one argument, and quicker for a built-in function. */
PyObject *sp_call_one(PyObject *function, PyObject *argument);

static inline bool sp_is_list(PyObject *value) {
    return PyType_GetFlags(Py_TYPE(value)) & (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS);
}

static inline streampol_device sp_device_of(int number) {
    return number == SP_HOST ? (streampol_device){STREAMPOL_DEVICE_CPU, 0}
                             : (streampol_device){STREAMPOL_DEVICE_CUDA, number};
}

static inline int sp_number_of(streampol_device device) {
    return device.device_type == STREAMPOL_DEVICE_CPU ? SP_HOST : device.device_id;
}

#endif
