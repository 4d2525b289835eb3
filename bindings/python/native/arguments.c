#include "arguments.h"

#include <stddef.h>

#include "numbers.h"
#include "quantiles.h"

typedef struct parameter parameter;
struct parameter {
    const char *name;
    bool (*read)(const parameter *self, PyObject *value, sp_call *call);
    uint64_t detail; /* a flag, or a role */
    bool reads_none; /* otherwise None is as if it were not given */
};

typedef bool (*item_reader)(PyObject *item, sp_call *call);

static bool read_each(PyObject *list, item_reader read, sp_call *call) {
    PyObject *items = PySequence_Tuple(list); /* no other thread can change this */
    bool is_read = items != NULL;
    for (Py_ssize_t i = 0, count = items ? PyTuple_Size(items) : 0; is_read && i < count; i++)
        is_read = read(PyTuple_GetItem(items, i), call);
    Py_XDECREF(items);
    return is_read;
}

/* ---- Options ---- */

static bool add_op(PyObject *op, sp_call *call) {
    sp_options *options = call->options;
    int64_t code;
    if (!PyUnicode_Check(op))
        return sp_wrong_type("op", "a string, an Op or a CustomOp by itself", op);
    if (options->num_ops == STREAMPOL_MAX_OPS)
        return SP_RAISE(ValueError, "a call takes 1 to %d ops", STREAMPOL_MAX_OPS);
    if (!sp_take_int(sp_look_up(sp_hooks.op_codes, op), &code))
        return false;
    options->ops[options->num_ops++] = (streampol_op)code;
    return true;
}

static bool read_op(const parameter *self, PyObject *op, sp_call *call) {
    (void)self;
    sp_options *options = call->options;
    options->has_op = true;
    if (!PyUnicode_Check(op) && PyObject_TypeCheck(op, (PyTypeObject *)sp_hooks.custom_op_type)) {
        options->custom = Py_NewRef(op);
        return sp_take_address(PyObject_GetAttr(op, sp_names._address), (void **)&options->native_custom);
    }
    options->num_ops = 0;
    options->several = sp_is_list(op);
    return options->several ? read_each(op, add_op, call) : add_op(op, call);
}

static bool read_integer(const char *name, const char *expected, PyObject *value, int bits, int64_t *number) {
    if (!PyIndex_Check(value) || PyBool_Check(value))
        return sp_wrong_type(name, expected, value);
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow || (bits == 32 && *number != (int32_t)*number))
        return SP_RAISE(ValueError, "%s is %S, which is out of range for any array", name, value);
    return *number != -1 || !PyErr_Occurred();
}

PyObject *sp_read_count(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *count;
    const char *name;
    int64_t number = 0;
    if (!PyArg_ParseTuple(arguments, "Os", &count, &name) ||
        !read_integer(name, "an integer", count, 64, &number))
        return NULL;
    return PyLong_FromLongLong(number);
}

static bool add_axis(PyObject *axis, sp_call *call) {
    sp_options *options = call->options;
    int64_t number = 0;
    if (options->reduce.num_axes == STREAMPOL_MAX_DIMS)
        return SP_RAISE(ValueError, "axis names more axes than an array may have, which is %d",
                        STREAMPOL_MAX_DIMS);
    if (!read_integer("axis", "an integer or a tuple of integers", axis, 32, &number))
        return false;
    options->axes[options->reduce.num_axes++] = (int32_t)number;
    return true;
}

static bool read_axis(const parameter *self, PyObject *axis, sp_call *call) {
    (void)self;
    call->options->reduce.axes = call->options->axes;
    return sp_is_list(axis) || PyRange_Check(axis) ? read_each(axis, add_axis, call) : add_axis(axis, call);
}

static bool read_num_items(const parameter *self, PyObject *count, sp_call *call) {
    call->options->reduce.num_items = &call->options->num_items;
    return read_integer(self->name, "an integer", count, 64, &call->options->num_items);
}

static bool read_num_keys(const parameter *self, PyObject *count, sp_call *call) {
    call->options->reduce.num_keys = &call->options->num_keys;
    return read_integer(self->name, "an integer", count, 64, &call->options->num_keys);
}

static bool set_flag(PyObject *value, uint64_t flag, uint64_t *flags) {
    const int truth = PyObject_IsTrue(value);
    *flags |= truth > 0 ? flag : 0;
    return truth >= 0;
}

static bool read_flag(const parameter *self, PyObject *value, sp_call *call) {
    return set_flag(value, self->detail, &call->options->reduce.flags);
}

static bool read_output_flag(const parameter *self, PyObject *value, sp_call *call) {
    return set_flag(value, self->detail, &call->options->output.flags);
}

static bool read_log(const parameter *self, PyObject *is_log, sp_call *call) {
    (void)self;
    const int truth = PyObject_IsTrue(is_log);
    call->options->ops[0] = STREAMPOL_OP_LOGSUMEXP;
    call->options->reduce.flags |= truth > 0 ? STREAMPOL_REDUCE_LOG_SOFTMAX : STREAMPOL_REDUCE_SOFTMAX;
    return truth >= 0;
}

static bool read_is_recorded(const parameter *self, PyObject *is_recorded, sp_call *call) {
    (void)self;
    call->is_recorded = call->is_unwatched = is_recorded == Py_True;
    return true;
}

static bool read_ddof(const parameter *self, PyObject *ddof, sp_call *call) {
    const int is_real =
        PyLong_Check(ddof) || PyFloat_Check(ddof) ? 1 : PyObject_IsInstance(ddof, sp_hooks.real_type);
    if (is_real <= 0)
        return is_real == 0 && sp_wrong_type(self->name, "a real number", ddof);
    call->options->reduce.ddof = PyFloat_AsDouble(ddof);
    return !PyErr_Occurred();
}

static bool read_context(const parameter *self, PyObject *bytes, sp_call *call) {
    (void)self;
    sp_options *options = call->options;
    options->context = Py_NewRef(bytes);
    options->reduce.context_size = (size_t)PyBytes_Size(bytes);
    options->reduce.context = PyBytes_AsString(bytes);
    return options->reduce.context != NULL;
}

static bool read_h_init(const parameter *self, PyObject *h_init, sp_call *call) {
    (void)self;
    return sp_read_h_init(h_init, call);
}

static bool read_fill(const parameter *self, PyObject *fill, sp_call *call) {
    (void)self;
    return sp_read_fills(fill, call);
}

/* Where no op is named, as in `quantile(x, q)`, q names it. */
static bool read_q(const parameter *self, PyObject *q, sp_call *call) {
    (void)self;
    if (!call->options->has_op)
        call->options->ops[0] = STREAMPOL_OP_QUANTILE;
    return (q == Py_None && call->options->has_op) || sp_read_q(q, call);
}

static bool read_method(const parameter *self, PyObject *method, sp_call *call) {
    (void)self;
    return sp_read_method(method, call);
}

static bool keep_dtype(const parameter *self, PyObject *dtype, sp_call *call) {
    (void)self;
    call->options->dtype = Py_NewRef(dtype);
    return true;
}

static bool keep_stream(const parameter *self, PyObject *stream, sp_call *call) {
    (void)self;
    call->request = Py_NewRef(stream);
    return true;
}

/* ---- Arrays ---- */

static bool add_input(PyObject *array, sp_call *call) {
    return sp_call_add(call, array, SP_INPUT) != NULL;
}

static bool read_inputs(const parameter *self, PyObject *inputs, sp_call *call) {
    (void)self;
    if (!sp_is_list(inputs))
        return (!(call->options->reduce.flags & STREAMPOL_REDUCE_EACH) ||
                sp_wrong_type("with each=True, the input", "a list of arrays", inputs)) &&
               add_input(inputs, call);
    call->options->reduce.flags |= STREAMPOL_REDUCE_LIST;
    return read_each(inputs, add_input, call) &&
           (call->count > 0 || SP_RAISE(ValueError, "the list of input arrays is empty"));
}

/* Inputs that are no list to reduce: for a caller with work of its own, or one that asks where they are. */
static bool read_arrays(const parameter *self, PyObject *arrays, sp_call *call) {
    (void)self;
    return read_each(arrays, add_input, call);
}

static bool read_array(const parameter *self, PyObject *array, sp_call *call) {
    if (sp_is_list(array) || PyRange_Check(array))
        return sp_wrong_type(self->name, "an array on the input's device", array);
    return sp_call_add(call, array, (sp_role)self->detail) || sp_name_type_error(self->name, "");
}

/* One that JAX has traced may come with no sort, which is where the number of groups is otherwise found. */
static bool read_sort(PyObject *groups, PyObject *sort, sp_call *call) {
    if (sort != Py_None)
        return sp_call_add(call, sort, SP_ROLE(sorted_keys));
    call->options->reduce.num_keys = &call->options->num_keys;
    call->options->num_keys = PyObject_Length(groups);
    return call->options->num_keys >= 0;
}

/* A Groups stands for its keys, and unless it is an index, for their sort. */
static bool read_labels(const parameter *self, PyObject *keys, sp_call *call) {
    if (!PyObject_TypeCheck(keys, (PyTypeObject *)sp_hooks.groups_type))
        return read_array(self, keys, call);
    const sp_role role = (sp_role)self->detail;
    PyObject *parts = PyObject_GetAttr(keys, role == SP_ROLE(keys) ? sp_names._parts : sp_names._index_parts);
    const bool is_read = parts && sp_call_add(call, PyTuple_GetItem(parts, 0), role) &&
                         (role != SP_ROLE(keys) || read_sort(keys, PyTuple_GetItem(parts, 1), call));
    Py_XDECREF(parts);
    return is_read;
}

static bool add_output(PyObject *array, sp_call *call) {
    return sp_call_add(call, array, SP_OUTPUT) || sp_name_type_error("an output", " is never converted");
}

static bool read_outputs(const parameter *self, PyObject *outputs, sp_call *call) {
    (void)self;
    const size_t before = call->count;
    if (!call->options->several)
        return add_output(outputs, call);
    if (!sp_is_list(outputs))
        return sp_wrong_type("for a tuple of ops, d_out", "a tuple of outputs", outputs);
    return read_each(outputs, add_output, call) && (call->count - before == call->options->num_ops ||
                                                    SP_RAISE(ValueError, "there are %zu ops, but %zu outputs",
                                                             call->options->num_ops, call->count - before));
}

/* ---- The table ---- */

/* In the order in which they are read. h_init needs `exact`, and the arrays need all before them. */
static const parameter parameters[] = {
    {.name = "op", .read = read_op, .reads_none = true},
    {.name = "axis", .read = read_axis},
    {.name = "exact", .read = read_flag, .detail = STREAMPOL_REDUCE_EXACT},
    {.name = "skip_nan", .read = read_flag, .detail = STREAMPOL_REDUCE_SKIP_NAN},
    {.name = "each", .read = read_flag, .detail = STREAMPOL_REDUCE_EACH},
    {.name = "log", .read = read_log, .reads_none = true}, /* makes it a softmax */
    {.name = "is_recorded", .read = read_is_recorded},
    {.name = "ddof", .read = read_ddof, .reads_none = true},
    {.name = "context", .read = read_context},
    {.name = "h_init", .read = read_h_init},
    {.name = "fill", .read = read_fill},
    {.name = "q", .read = read_q, .reads_none = true},
    {.name = "method", .read = read_method, .reads_none = true},
    {.name = "dtype", .read = keep_dtype},
    {.name = "keepdims", .read = read_output_flag, .detail = STREAMPOL_OUTPUT_KEEP_DIMS},
    {.name = "stream", .read = keep_stream},
    {.name = "x", .read = read_inputs, .reads_none = true},
    {.name = "d_in", .read = read_inputs, .reads_none = true},
    {.name = "u", .read = read_inputs, .reads_none = true},
    {.name = "arrays", .read = read_arrays},
    {.name = "v", .read = read_array, .detail = SP_ROLE(weights), .reads_none = true},
    {.name = "weights", .read = read_array, .detail = SP_ROLE(weights)},
    {.name = "where", .read = read_array, .detail = SP_ROLE(where)},
    {.name = "index", .read = read_labels, .detail = SP_ROLE(index)},
    {.name = "offsets", .read = read_array, .detail = SP_ROLE(offsets)},
    {.name = "keys", .read = read_labels, .detail = SP_ROLE(keys)},
    {.name = "sorted_keys", .read = read_array, .detail = SP_ROLE(sorted_keys)},
    {.name = "d_out", .read = read_outputs, .reads_none = true},
    /* Reading a tracer's symbol would fix its value, so the arrays get to reveal the tracer first. */
    {.name = "num_items", .read = read_num_items},
    {.name = "num_keys", .read = read_num_keys},
};

enum { NUM_PARAMETERS = sizeof parameters / sizeof *parameters };
_Static_assert(sizeof parameters <= SP_MOST_PARAMETERS * sizeof *parameters, "sp_arguments has room for all");

static PyObject *rows; /* by name */

bool sp_index_parameters(void) {
    rows = PyDict_New();
    bool is_made = rows != NULL;
    for (int row = 0; is_made && row < NUM_PARAMETERS; row++) {
        PyObject *number = PyLong_FromLong(row);
        is_made = number && PyDict_SetItemString(rows, parameters[row].name, number) == 0;
        Py_XDECREF(number);
    }
    return is_made;
}

int sp_parameter_row(PyObject *name) {
    PyObject *row = PyDict_GetItem(rows, name);
    return row ? (int)PyLong_AsLong(row) : -1;
}

const char *sp_role_name(sp_role role) {
    const parameter *row = &parameters[NUM_PARAMETERS - 1];
    while (row->detail != role)
        row--;
    return row->name;
}

sp_call *sp_read_call(const sp_arguments *arguments) {
    sp_call *call = sp_call_new(sp_options_new());
    bool is_read = call != NULL;
    for (int row = 0; is_read && row < NUM_PARAMETERS; row++) {
        PyObject *value = arguments->values[row];
        if (value && (value != Py_None || parameters[row].reads_none))
            is_read = parameters[row].read(&parameters[row], value, call);
    }
    if (is_read && sp_call_settle(call))
        return call;
    Py_XDECREF((PyObject *)call);
    return NULL;
}
