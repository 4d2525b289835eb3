/* The outputs that a reduction needs, for a caller who allocates them. */
#include <inttypes.h>
#include <string.h>

#include "backend/custom_op.h"
#include "base/error.h"
#include "base/sized.h"
#include "call/shape.h"

static streampol_status read_wanted(const streampol_output_options *given, streampol_output_options *wanted) {
    SP_TRY(sp_sized_read("streampol_output_options", given, wanted, sizeof *wanted));
    if (wanted->flags & ~(uint64_t)STREAMPOL_OUTPUT_KEEP_DIMS)
        return SP_FAIL(STREAMPOL_ERROR_VALUE,
                       "output flags 0x%" PRIx64 " need a newer streampol than this one", wanted->flags);
    return STREAMPOL_OK;
}

/* `*dtype` is the type that was asked for, or all zero. */
static streampol_status choose_type(const sp_call *call, int result, streampol_dtype *dtype) {
    sp_type type;
    if (dtype->bits == 0)
        SP_TRY(sp_call_default_type(call, result, &type));
    else
        SP_TRY(sp_type_from_dtype(*dtype, sp_call_role(call, result).text, &type));
    *dtype = sp_types[type].dtype;
    return sp_call_check_output_type(call, result, type);
}

static streampol_status choose_custom_type(const sp_call *call, streampol_dtype item,
                                           streampol_dtype *dtype) {
    if (dtype->bits == 0)
        *dtype = call->custom->value_type;
    if (dtype->bits == 0 && call->custom->has[SP_ROLE_LOAD])
        return SP_FAIL(STREAMPOL_ERROR_TYPE, "an op that loads its items needs a type for its output");
    if (dtype->bits == 0)
        *dtype = item;
    const streampol_array none = {
        .device = call->in.device, .ndim = 1, .dtype = *dtype, .shape = &(int64_t){0}};
    sp_view view;
    return sp_view_read_any(&none, "the output", &view);
}

static streampol_status choose_shape(sp_call *call, const streampol_array *first,
                                     const streampol_output_options *wanted, int64_t *extents, int *ndim) {
    const bool keeps_dims = wanted->flags & STREAMPOL_OUTPUT_KEEP_DIMS;
    sp_shape shape;
    SP_TRY(sp_shape_read(call, &shape));
    if (shape.groups == SP_OPEN_GROUPS && !sp_call_is_softmax(call))
        SP_TRY(sp_shape_count_groups(call, &shape));
    *ndim = sp_shape_of_result(call, &shape, keeps_dims, extents);
    /* The call's view of these no longer has the caller's axes. A list counts as one. */
    if (keeps_dims && !sp_call_is_each(call) && (call->is_list || call->options.num_items)) {
        *ndim = call->is_list ? 1 : first->ndim;
        for (int axis = 0; axis < *ndim; axis++)
            extents[axis] = 1;
    }
    if (sp_call_has_axis_of_q(call)) {
        if (*ndim == STREAMPOL_MAX_DIMS)
            return SP_FAIL(STREAMPOL_ERROR_VALUE, "the result has no dimension left for a sequence of q");
        memmove(extents + 1, extents, (size_t)(*ndim)++ * sizeof *extents);
        extents[0] = call->q.count;
    }
    return STREAMPOL_OK;
}

streampol_status streampol_reduce_get_outputs(const streampol_array *ins, size_t num_ins,
                                              const streampol_op *ops, size_t num_ops,
                                              streampol_custom_op *custom,
                                              const streampol_reduce_options *options,
                                              const streampol_output_options *output_options, int64_t *shape,
                                              streampol_array *outs) {
    SP_REQUIRE(ins);
    SP_REQUIRE(shape);
    SP_REQUIRE(outs);
    if (!custom)
        SP_REQUIRE(ops);
    sp_call call;
    streampol_output_options wanted;
    SP_TRY(sp_call_read_inputs(&(sp_arguments){ins, num_ins, NULL, ops, num_ops, options, custom}, &call));
    SP_TRY(read_wanted(output_options, &wanted));

    streampol_dtype dtypes[STREAMPOL_MAX_OPS];
    for (int i = 0; i < call.num_results; i++) {
        dtypes[i] = wanted.dtypes ? wanted.dtypes[i] : (streampol_dtype){0};
        SP_TRY(custom ? choose_custom_type(&call, ins->dtype, &dtypes[i])
                      : choose_type(&call, i, &dtypes[i]));
    }
    int64_t extents[STREAMPOL_MAX_DIMS];
    int ndim;
    SP_TRY(choose_shape(&call, ins, &wanted, extents, &ndim));

    memcpy(shape, extents, (size_t)ndim * sizeof *shape);
    for (int i = 0; i < call.num_results; i++)
        outs[i] =
            (streampol_array){.device = call.in.device, .ndim = ndim, .dtype = dtypes[i], .shape = shape};
    return STREAMPOL_OK;
}
