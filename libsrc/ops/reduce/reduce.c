/* The public reductions. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sized.h"
#include "ops/reduce/plan.h"
#include "ops/reduce/run.h"

static streampol_status plan_and_run(const sp_arguments *arguments, streampol_stream *stream) {
    streampol_plan plan;
    SP_TRY(sp_plan_fill(arguments, &plan));
    streampol_status status = sp_plan_run(&plan, stream);
    free(plan.memory);
    return status;
}

streampol_status streampol_reduce_into(const streampol_array *in, const streampol_array *out, streampol_op op,
                                       const streampol_reduce_options *options, streampol_stream *stream) {
    SP_REQUIRE(in);
    SP_REQUIRE(out);
    return plan_and_run(&(sp_arguments){in, 1, out, &op, 1, options, NULL}, stream);
}

streampol_status streampol_reduce_many_into(const streampol_array *ins, size_t num_ins,
                                            const streampol_array *outs, const streampol_op *ops,
                                            size_t num_ops, const streampol_reduce_options *options,
                                            streampol_stream *stream) {
    SP_REQUIRE(ins);
    SP_REQUIRE(outs);
    SP_REQUIRE(ops);
    return plan_and_run(&(sp_arguments){ins, num_ins, outs, ops, num_ops, options, NULL}, stream);
}

streampol_status streampol_reduce_custom_into(const streampol_array *in, const streampol_array *out,
                                              streampol_custom_op *op,
                                              const streampol_reduce_options *options,
                                              streampol_stream *stream) {
    SP_REQUIRE(in);
    SP_REQUIRE(out);
    SP_REQUIRE(op);
    return plan_and_run(&(sp_arguments){in, 1, out, NULL, 1, options, op}, stream);
}

streampol_status streampol_reduce_get_scratch_size(const streampol_array *ins, size_t num_ins,
                                                   const streampol_array *outs, const streampol_op *ops,
                                                   size_t num_ops, streampol_custom_op *custom,
                                                   const streampol_reduce_options *options, size_t *size) {
    SP_REQUIRE(ins);
    SP_REQUIRE(outs);
    SP_REQUIRE(size);
    if (!custom)
        SP_REQUIRE(ops);
    streampol_reduce_options unlent;
    SP_TRY(sp_sized_read("streampol_reduce_options", options, &unlent, sizeof unlent));
    unlent.size = sizeof unlent;
    unlent.scratch = NULL;
    unlent.scratch_size = 0;
    streampol_plan plan;
    size_t bytes;
    SP_TRY(sp_plan_fill(&(sp_arguments){ins, num_ins, outs, ops, num_ops, &unlent, custom}, &plan));
    const streampol_status status = sp_plan_measure_scratch(&plan, &bytes);
    free(plan.memory);
    if (status == STREAMPOL_OK)
        *size = bytes;
    return status;
}

static streampol_status create_plan(const sp_arguments *arguments, streampol_plan **plan) {
    streampol_plan *made = calloc(1, sizeof *made);
    if (!made)
        return SP_FAIL_MEMORY("a plan");
    streampol_status status = sp_plan_fill(arguments, made);
    if (status == STREAMPOL_OK)
        *plan = made;
    else
        free(made);
    return status;
}

streampol_status streampol_plan_create(const streampol_array *in, const streampol_array *out, streampol_op op,
                                       const streampol_reduce_options *options, streampol_plan **plan) {
    SP_REQUIRE(in);
    SP_REQUIRE(out);
    SP_REQUIRE(plan);
    return create_plan(&(sp_arguments){in, 1, out, &op, 1, options, NULL}, plan);
}

streampol_status streampol_plan_create_many(const streampol_array *ins, size_t num_ins,
                                            const streampol_array *outs, const streampol_op *ops,
                                            size_t num_ops, const streampol_reduce_options *options,
                                            streampol_plan **plan) {
    SP_REQUIRE(ins);
    SP_REQUIRE(outs);
    SP_REQUIRE(ops);
    SP_REQUIRE(plan);
    return create_plan(&(sp_arguments){ins, num_ins, outs, ops, num_ops, options, NULL}, plan);
}

streampol_status streampol_plan_create_custom(const streampol_array *in, const streampol_array *out,
                                              streampol_custom_op *op,
                                              const streampol_reduce_options *options,
                                              streampol_plan **plan) {
    SP_REQUIRE(in);
    SP_REQUIRE(out);
    SP_REQUIRE(op);
    SP_REQUIRE(plan);
    return create_plan(&(sp_arguments){in, 1, out, NULL, 1, options, op}, plan);
}

streampol_status streampol_plan_run(const streampol_plan *plan, streampol_stream *stream) {
    SP_REQUIRE(plan);
    return sp_plan_run(plan, stream);
}

void streampol_plan_destroy(streampol_plan *plan) {
    if (plan)
        free(plan->memory);
    free(plan);
}
