/* streampol._direct: the common reduction calls, from Python's arguments to the library in one step.
 *
 * It keeps nothing between calls, so nothing can go stale. It refuses nothing either: whatever is not
 * plain is declined before any work is queued, and the Python code then handles it or says what is wrong. */
#ifndef STREAMPOL_PYTHON_DIRECT_COMMON_H
#define STREAMPOL_PYTHON_DIRECT_COMMON_H

#include <Python.h>
#include <stdbool.h>
#include <streampol.h>

/* Functions here that return false or NULL decline. An exception may then be set. */

/* The attributes that calls read, then the keywords of reduce_into. */
/* clang-format off */
#define SP_NAMES(X) \
    X(_address) X(_current_level) X(_device) X(_planned) X(_run) \
    X(data) X(device_id) X(dtype) X(unknown_task) \
    X(is_conj) X(ptr) X(shape) \
    X(storage_offset) X(strand) X(strides) \
    X(axis) X(stream) X(op) X(offsets) X(keys) X(h_init) X(num_items) X(exact) X(skip_nan) X(ddof)
/* clang-format on */

#define SP_NAME_FIELD(name) PyObject *name;
typedef struct sp_name_table {
    SP_NAMES(SP_NAME_FIELD)
    PyObject *compiler_module, *wrapped;
} sp_name_table;

/* Interned strings. */
extern sp_name_table sp_names;

bool sp_intern_names(void);

bool sp_add_type(PyObject *module, const char *name, PyType_Spec *spec);

/* Sets the exception that the package has for a failure's `status`. */
void sp_raise(streampol_status status);

/* Takes only a true int that fits: a bool or a subclass may mean something else. */
static inline bool sp_read_int(PyObject *value, int64_t *number) {
    int overflow = 1;
    if (PyLong_CheckExact(value))
        *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow;
}

/* The same for a new reference, which may be NULL. Drops the reference. */
bool sp_take_int(PyObject *value, int64_t *number);

/* A borrowed tuple's or list's items as a new tuple, which no other thread can change. */
static inline PyObject *sp_items_of(PyObject *value) {
    return PyTuple_CheckExact(value) || PyList_CheckExact(value) ? PySequence_Tuple(value) : NULL;
}

/* `table[key]`, where `table` is a Cache of ints. */
bool sp_look_up(PyObject *table, PyObject *key, int64_t *number);

bool sp_read_int_attribute(PyObject *object, PyObject *name, int64_t *number);

/* Whether the new reference `value`, which may be NULL, is `expected`. Drops the reference. */
static inline bool sp_turns_out(PyObject *value, const PyObject *expected) {
    Py_XDECREF(value);
    return value == expected;
}

#endif
