#include "packed.h"

bool sp_pack(const sp_call *call, sp_packed *packed) {
    packed->arrays = call->count <= SP_FEW_ARRAYS ? packed->few_arrays
                                                  : PyMem_Malloc(call->count * sizeof *packed->arrays);
    if (!packed->arrays)
        return PyErr_NoMemory() != NULL;
    packed->num_ins = 0;
    packed->outs = packed->arrays + call->count;
    packed->options = call->options->reduce;
    for (size_t i = 0; i < call->count; i++) {
        const sp_role role = call->uses[i].role;
        packed->arrays[i] = sp_operand_view(call->uses[i].operand);
        if (role == SP_INPUT)
            packed->num_ins++;
        else if (role == SP_OUTPUT)
            packed->outs--;
        else
            *(const streampol_array **)((char *)&packed->options + role) = &packed->arrays[i];
    }
    return true;
}

void sp_packed_free(sp_packed *packed) {
    if (packed->arrays != packed->few_arrays)
        PyMem_Free(packed->arrays);
}

streampol_status sp_packed_get_outputs(const sp_call *call, const sp_packed *packed,
                                       const streampol_dtype *dtypes, int64_t *shape, streampol_array *outs) {
    const sp_options *options = call->options;
    streampol_output_options wanted = options->output;
    wanted.dtypes = dtypes;
    return streampol_reduce_get_outputs(packed->arrays, packed->num_ins, options->ops, options->num_ops,
                                        options->native_custom, &packed->options, &wanted, shape, outs);
}

streampol_status sp_packed_get_scratch_size(const sp_call *call, const sp_packed *packed, size_t *size) {
    const sp_options *options = call->options;
    return streampol_reduce_get_scratch_size(packed->arrays, packed->num_ins, packed->outs, options->ops,
                                             options->num_ops, options->native_custom, &packed->options,
                                             size);
}

static streampol_status reduce_custom(const sp_call *call, const sp_packed *packed, streampol_plan **plan) {
    streampol_custom_op *op = call->options->native_custom;
    if (packed->num_ins > 1) { /* the two below cannot be given a list, so this one words the refusal */
        int64_t shape[STREAMPOL_MAX_DIMS];
        streampol_array out;
        return sp_packed_get_outputs(call, packed, NULL, shape, &out);
    }
    return plan ? streampol_plan_create_custom(packed->arrays, packed->outs, op, &packed->options, plan)
                : streampol_reduce_custom_into(packed->arrays, packed->outs, op, &packed->options,
                                               call->native_stream);
}

streampol_status sp_packed_reduce(const sp_call *call, const sp_packed *packed, streampol_plan **plan) {
    const sp_options *options = call->options;
    if (options->custom)
        return reduce_custom(call, packed, plan);
    return plan ? streampol_plan_create_many(packed->arrays, packed->num_ins, packed->outs, options->ops,
                                             options->num_ops, &packed->options, plan)
                : streampol_reduce_many_into(packed->arrays, packed->num_ins, packed->outs, options->ops,
                                             options->num_ops, &packed->options, call->native_stream);
}
