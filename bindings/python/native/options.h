/* What a reduction does, apart from its arrays. Constant once it is read, so a plan's runs share one. */
#ifndef STREAMPOL_PYTHON_NATIVE_OPTIONS_H
#define STREAMPOL_PYTHON_NATIVE_OPTIONS_H

#include "common.h"

typedef struct sp_fills {
    _Alignas(16) char items[STREAMPOL_MAX_OPS][16];
    streampol_array arrays[STREAMPOL_MAX_OPS];
    const streampol_array *pointers[STREAMPOL_MAX_OPS];
} sp_fills;

typedef struct sp_options {
    PyObject base;
    PyObject *custom;           /* NULL, or the CustomOp that takes the place of one op */
    PyObject *context;          /* NULL, or the bytes to which `reduce` points */
    PyObject *dtype;            /* NULL, or the argument as it was given */
    PyObject *h_init_with_grad; /* NULL, or a copy of h_init through which its gradient passes */
    streampol_custom_op *native_custom;
    bool several; /* `op` is a tuple, and so are the outputs */
    bool has_op;  /* `op` was given */
    bool h_init_is_wide;
    size_t num_ops;
    streampol_op ops[STREAMPOL_MAX_OPS];
    streampol_reduce_options reduce; /* without the arrays that it names */
    streampol_output_options output; /* without the types */

    /* What those two point to. */
    int64_t num_items, num_keys;
    int32_t axes[STREAMPOL_MAX_DIMS];
    sp_fills *fills;   /* NULL, or to be freed */
    streampol_array q; /* its data is NULL, or to be freed */
    int64_t q_length;
    streampol_array h_init;
    _Alignas(16) char h_init_item[STREAMPOL_MAX_STRUCT_BYTES];
} sp_options;

bool sp_add_options_type(PyObject *module);

/* One sum of everything. */
sp_options *sp_options_new(void);

/* Refuses a type of result that h_init does not fit, where the library cannot see the cause. */
bool sp_options_allow_result(const sp_options *options, streampol_dtype result);

#endif
