#include "contents.h"

typedef struct walk {
    PyObject *rules;
    PyObject *found; /* a list, which is also the queue */
    PyObject **seen; /* a hash set of the same objects, at most half full */
    size_t capacity; /* a power of two */
} walk;

static PyObject **place_of(const walk *self, const PyObject *object) {
    size_t at = (size_t)(((uintptr_t)object * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
    while (self->seen[at & (self->capacity - 1)] && self->seen[at & (self->capacity - 1)] != object)
        at++;
    return &self->seen[at & (self->capacity - 1)];
}

static bool grow(walk *self) {
    PyMem_Free((void *)self->seen);
    self->capacity = self->capacity ? 4 * self->capacity : 64;
    self->seen = (PyObject **)PyMem_Calloc(self->capacity, sizeof *self->seen);
    if (!self->seen) {
        PyErr_NoMemory();
        return false;
    }
    for (Py_ssize_t i = 0; i < PyList_Size(self->found); i++)
        *place_of(self, PyList_GetItem(self->found, i)) = PyList_GetItem(self->found, i);
    return true;
}

/* It runs no Python code, so a container cannot change while it is traversed. */
static int visit(PyObject *object, void *data) {
    walk *self = data;
    const bool is_scalar = object == Py_None || PyBool_Check(object) || PyLong_CheckExact(object) ||
                           PyFloat_CheckExact(object) || PyUnicode_CheckExact(object);
    if (is_scalar || PyType_Check(object) || *place_of(self, object))
        return 0;
    *place_of(self, object) = object;
    if (PyList_Append(self->found, object) != 0)
        return -1;
    return 2 * (size_t)PyList_Size(self->found) <= self->capacity || grow(self) ? 0 : -1;
}

static int visit_referents(walk *self, PyObject *object) {
    const traverseproc traverse = PyType_GetSlot(Py_TYPE(object), Py_tp_traverse);
    return traverse && PyType_IS_GC(Py_TYPE(object)) ? traverse(object, visit, self) : 0;
}

static int visit_parts(walk *self, PyObject *object) {
    PyObject *rule = Py_XNewRef(PyDict_GetItem(self->rules, (PyObject *)Py_TYPE(object)));
    if (!rule)
        rule = PyObject_GetItem(self->rules, (PyObject *)Py_TYPE(object));
    int result = rule ? 0 : -1;
    if (rule == Py_None) {
        result = visit_referents(self, object);
    } else if (rule) {
        PyObject *parts = PyObject_CallFunctionObjArgs(rule, object, NULL);
        result = parts ? visit_referents(self, parts) : -1;
        Py_XDECREF(parts);
    }
    Py_XDECREF(rule);
    return result;
}

PyObject *sp_walk(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *value;
    walk self = {0};
    if (!PyArg_ParseTuple(arguments, "OO!", &value, &PyDict_Type, &self.rules))
        return NULL;
    self.found = PyList_New(0);
    int result = self.found && grow(&self) ? visit(value, &self) : -1;
    for (Py_ssize_t i = 0; result == 0 && i < PyList_Size(self.found); i++)
        result = visit_parts(&self, PyList_GetItem(self.found, i));
    PyMem_Free((void *)self.seen);
    if (result != 0)
        Py_CLEAR(self.found);
    return self.found;
}
