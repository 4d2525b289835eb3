/* The stream of a call that needs no waits, by the rules of _calls/choice.py. */
#ifndef STREAMPOL_PYTHON_DIRECT_STREAMS_H
#define STREAMPOL_PYTHON_DIRECT_STREAMS_H

#include "operands.h"

typedef struct sp_chosen_stream {
    streampol_stream *native; /* NULL: a host call that finishes before it returns */
    PyObject *owner;          /* NULL, or a new reference to a Stream */
} sp_chosen_stream;

/* `request` is the `stream=` argument. */
bool sp_choose_stream(const sp_operands *operands, PyObject *request, sp_chosen_stream *stream);

/* See connect_streams in _direct.pyi. */
PyObject *sp_connect_streams(PyObject *module, PyObject *arguments);

#endif
