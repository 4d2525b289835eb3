/* One call into the library: its options, its arrays and its stream. */
#ifndef STREAMPOL_PYTHON_NATIVE_CALL_H
#define STREAMPOL_PYTHON_NATIVE_CALL_H

#include "operand.h"
#include "options.h"

/* What an array is to the call. The roles after these two are the offsets of its pointer in
 * streampol_reduce_options. */
typedef uint16_t sp_role;
enum { SP_INPUT, SP_OUTPUT };
#define SP_ROLE(field) ((sp_role)offsetof(streampol_reduce_options, field))

typedef struct sp_use {
    PyObject *array; /* as the user gave it */
    sp_operand *operand;
    sp_role role;
} sp_use;

/* The rules for a call's stream, of which the first that applies decides. */
typedef enum sp_rule {
    SP_RULE_NONE,     /* host arrays and no `stream=`: the call finishes before it returns */
    SP_RULE_ARGUMENT, /* `stream=` */
    SP_RULE_LIBRARY,  /* the current stream of the first array's library, the legacy default stream too */
    SP_RULE_CURRENT   /* the innermost scope's, else the policy's: the C library decides which */
} sp_rule;

enum { SP_FEW_ARRAYS = 8 };

typedef struct sp_call {
    PyObject base;
    sp_options *options;
    PyObject *request; /* `stream=`, or NULL */

    /* The inputs come first, and the outputs last. */
    sp_use *uses;
    size_t count, capacity;
    bool requires_grad; /* one of the arrays does */
    bool is_unwatched;  /* it is known that none of PyTorch's tracers runs */
    bool is_recorded;   /* it is the work of an op that PyTorch has seen, with its gradient */
    bool has_new_outputs;
    int device;
    PyObject *reader, *reader_type; /* the last that was used */

    sp_rule rule;
    PyObject *stream; /* a Stream, or NULL */
    streampol_stream *native_stream;

    PyObject *plan; /* NULL, or the owner of `native_plan`, which holds for just these arrays */
    const streampol_plan *native_plan;
    sp_use few_uses[SP_FEW_ARRAYS];
} sp_call;

extern PyTypeObject *sp_call_type;

/* Takes over the reference to `options`, which may be NULL. */
sp_call *sp_call_new(sp_options *options);

void sp_call_destroy(sp_call *call);

/* A reader that is written in C. It takes (array, call, writable). */
typedef PyObject *(*sp_reader)(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

/* Asks the reader for the type of `array`. An Operand is its own answer. */
sp_operand *sp_call_read(sp_call *call, PyObject *array, bool writable);

/* The same for an option, such as h_init, whose unit might not be that of the input. */
sp_operand *sp_call_read_numbers(sp_call *call, PyObject *array);

/* Reads `array`, which is then ordered and kept alive with the others. Borrowed. */
sp_operand *sp_call_add(sp_call *call, PyObject *array, sp_role role);

/* Sets `device` and the stream. It may be repeated after more arrays are added. */
bool sp_call_settle(sp_call *call);

/* Sets the stream to the one that the call takes if its arrays are on `device`. */
bool sp_call_choose_stream(sp_call *call, int device);

/* The last array so far, or NULL. A reader may copy from it what is the same for a whole library. */
static inline const sp_operand *sp_call_last(const sp_call *call) {
    return call->count > 0 ? call->uses[call->count - 1].operand : NULL;
}

#endif
